package upstreamfaults

import (
	"context"
	"fmt"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/cmd"
	"github.com/pulumi/pulumi/pkg/v3/resource/edit"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/httputil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
)

// schemaClient answers unless its call is cancelled.
type schemaClient struct {
	pulumirpc.ResourceProviderClient
}

func (schemaClient) GetSchema(ctx context.Context, _ *pulumirpc.GetSchemaRequest, _ ...grpc.CallOption) (*pulumirpc.GetSchemaResponse, error) {
	return &pulumirpc.GetSchemaResponse{}, ctx.Err()
}

func TestUpstreamStillIgnoresTheContextOfAProviderCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := plugin.NewProviderWithClient(nil, schemaClient{}, false).GetSchema(ctx, plugin.GetSchemaRequest{})
	assert.NoError(t, err, fixed)
}

type coded struct{}

func (coded) Error() string       { return "coded" }
func (coded) CustomExitCode() int { return 42 }

func TestUpstreamStillLosesTheExitCodeOfAWrappedError(t *testing.T) {
	require.Equal(t, 42, cmd.ExitCodeFor(coded{}))
	assert.NotEqual(t, 42, cmd.ExitCodeFor(fmt.Errorf("wrapped: %w", coded{})), fixed)
}

func TestUpstreamStillPanicsOnRenamingABadURN(t *testing.T) {
	rename := func(s apitype.ResourceV3) error {
		return edit.RenameStack(holding(s), tokens.MustParseStackName("prod"), "",
			edit.RenameStackOptions{OldName: tokens.MustParseStackName("dev")})
	}
	require.NoError(t, rename(state("a")))
	assert.Panics(t, func() { _ = rename(apitype.ResourceV3{URN: "no urn"}) }, fixed)
}

func TestUpstreamStillMissesPasswordsInItsLogFilter(t *testing.T) {
	require.Contains(t, httputil.URLSecrets("postgres://user:hunter2@host/db"), "hunter2")
	assert.NotContains(t, httputil.URLSecrets("postgres://user:hunter%402@host/db"), "hunter%402", fixed)
	assert.NotContains(t, httputil.URLSecrets("postgres://user@host/db?password=hunter2"), "hunter2", fixed)
}
