// Package googleauth gets tokens for the two stores on Google Cloud Storage, from where upstream gets them.
package googleauth

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"cloud.google.com/go/storage"
	"github.com/pulumi/pulumi/pkg/v3/authhelpers"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/credentials"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/transport"
)

const (
	// The token library takes no deadline for a request, and would wait for ever on a dead connection.
	tokenTimeout = time.Minute
	// expiryMargin is the library's own: any earlier, it would only hand the same token out again.
	expiryMargin = 10 * time.Second
)

// Tokens is a source of access tokens.
type Tokens = credentials.Source[*oauth2.Token]

// Anonymous reports whether a gs:// URL's parameters ask for no credentials.
func Anonymous(query url.Values) bool {
	on, _ := strconv.ParseBool(query.Get("anonymous"))
	return on || query.Get("access_id") == "-"
}

// Find looks for credentials, and asks for no token yet.
func Find(ctx context.Context) (*google.Credentials, error) {
	fresh := transport.Standard()
	fresh.DisableKeepAlives = true
	// Credentials keep their context, to refresh tokens for the commit that follows a cancellation.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: fresh, Timeout: tokenTimeout})
	return authhelpers.ResolveGoogleCredentials(ctx, storage.ScopeReadWrite)
}

// NewTokens looks for credentials when a token is first needed.
func NewTokens() *Tokens {
	return credentials.NewSource("Google Cloud", nil, func(ctx context.Context) (credentials.Provider[*oauth2.Token], error) {
		found, err := Find(ctx)
		if err != nil {
			return nil, err
		}
		return func(context.Context) (*oauth2.Token, time.Time, error) {
			token, err := found.TokenSource.Token()
			if err != nil || token.Expiry.IsZero() {
				return token, time.Time{}, err
			}
			return token, token.Expiry.Add(-expiryMargin), nil
		}, nil
	})
}
