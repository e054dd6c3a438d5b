// Package seam is all that the patches to upstream call, apart from the commands in statecmd. It is public only
// because upstream is another module, and is not a library. It must never import backend/diy.
package seam

import (
	"context"
	"io"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/spf13/cobra"
	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/connect"
)

const (
	// IssueTracker is where users report a crash of this CLI.
	IssueTracker = "https://github.com/pulumi-journaling/pulumi-journaling/issues"
	// ChecksForUpdates is false because upstream's check would have users install a CLI that has no journal.
	ChecksForUpdates = false
)

// Backend is the fork's half of a DIY backend.
type Backend = bridge.Backend

// Upstream asks the default mux which URLs are DIY backends, before it opens one.
func init() { connect.RegisterSchemes() }

// Open connects to the store at a backend's URL.
func Open(ctx context.Context, mux *blob.URLMux, url string) (*Backend, *blob.Bucket, error) {
	return bridge.Open(ctx, mux, url)
}

// Describe says whether a backend journals. It is empty for Pulumi Cloud.
func Describe(b backend.Backend) string { return bridge.Of(b).Describe() }

// WithCommand notes which command is running.
func WithCommand(ctx context.Context, cmd *cobra.Command, args []string) context.Context {
	return bridge.WithCommand(ctx, cmd, args)
}

// Overwriting marks the lock of a write that replaces the whole state.
func Overwriting(ctx context.Context) context.Context { return bridge.Overwriting(ctx) }

// ReadImport reads an export or a checkpoint for `pulumi stack import`.
func ReadImport(source io.Reader) (apitype.UntypedDeployment, error) {
	return checkpoint.ReadImport(source)
}
