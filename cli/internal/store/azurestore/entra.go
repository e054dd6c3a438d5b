package azurestore

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/credentials"
)

const expiryMargin = time.Minute

// entra gives the SDK tokens from Azure's default chain of credentials. They do not claim continuous access
// evaluation, so a challenge can ask only for other scopes.
type entra struct {
	tokens *credentials.Source[string]
	scopes atomic.Pointer[[]string]
}

func newEntra() *entra {
	e := &entra{}
	e.scopes.Store(&[]string{"https://storage.azure.com/.default"})
	e.tokens = credentials.NewSource("Azure", nil, e.load)
	return e
}

func (e *entra) load(context.Context) (credentials.Provider[string], error) {
	chain, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (string, time.Time, error) {
		token, err := chain.GetToken(ctx, policy.TokenRequestOptions{Scopes: *e.scopes.Load()})
		return token.Token, token.ExpiresOn.Add(-expiryMargin), err
	}, nil
}

// Do waits for the token first. In the SDK, all requests but one would wait for it with their deadlines running.
func (e *entra) Do(request *policy.Request) (*http.Response, error) {
	if _, err := e.tokens.Get(request.Raw().Context()); err != nil {
		return nil, err
	}
	return request.Next()
}

// GetToken gives no expiry, or the SDK would keep a token that Reauthenticate has dropped.
func (e *entra) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if old := e.scopes.Swap(&options.Scopes); !slices.Equal(*old, options.Scopes) {
		e.tokens.Reauthenticate()
	}
	token, err := e.tokens.Get(ctx)
	return azcore.AccessToken{Token: token}, err
}
