// Package seam declares all that the patches to upstream call, apart from the commands in statecmd. It is public only
// because upstream is another module, and is not a library. It must never import backend/diy.
package seam

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/spf13/cobra"
	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/command"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/asbucket"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/connect"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
)

const (
	// IssueTracker is where users report a crash of this CLI.
	IssueTracker = "https://github.com/pulumi-journaling/pulumi-journaling/issues"
	// ChecksForUpdates is false because upstream's check would have users install a CLI that has no journal.
	ChecksForUpdates = false
	// ImportHelp ends the help of `pulumi stack import`.
	ImportHelp = "\n\nIt also reads a DIY backend's own files: a backup, a .bak or a history checkpoint, plain or\n" +
		"compressed with gzip or zstd. To go back to an earlier state of this stack, prefer\n" +
		"`pulumi state restore`, which first shows what would change."
)

var errNotLocked = errors.New("the stack was about to be changed without its lock; please report this at " + IssueTracker)

type (
	invocationKey  struct{}
	overwritingKey struct{}
)

// Upstream asks the default mux which URLs are DIY backends, before it opens one.
func init() { connect.RegisterSchemes() }

// Open connects to the store at a backend's URL. All of upstream's own requests go through the bucket that it
// returns, with the URL's prefix applied, so they get the same deadlines and honest errors as the journal's.
func Open(ctx context.Context, mux *blob.URLMux, url string) (*Backend, *blob.Bucket, error) {
	route, _ := ctx.Value(routingKey{}).(routing)
	connection, err := route.connectFor(ctx, mux, url)
	if err != nil {
		return nil, nil, err
	}
	b := &Backend{config: bridge.Config{Store: connection.Store, URL: url, Given: route.url, Invocation: invocationIn(ctx)}}
	upstreams := &upstreamsStore{Store: connection.Store, backend: b, makesNoBackend: route.url != "" && route.use != team.Create}
	if route.use >= team.Look {
		b.config.Invocation, upstreams.Store = bridge.NewInvocation(command.Traits{OnlyLooks: true}, bridge.ThisProcess{}), connection.Store.Optional()
	}
	if route.use == team.Glance {
		upstreams.Store = connection.Store.Once()
	}
	if connection.Folder != "" {
		b.folder = filepath.Join(connection.Folder, connection.Prefix)
	}
	return b, asbucket.New(upstreams, connection.Signer), nil
}

func invocationIn(ctx context.Context) *bridge.Invocation {
	if invocation, ok := ctx.Value(invocationKey{}).(*bridge.Invocation); ok {
		return invocation
	}
	return bridge.NewInvocation(command.Traits{}, bridge.ThisProcess{})
}

// Of returns the fork's half of a backend, or nil if that is not a DIY backend.
func Of(b backend.Backend) *Backend {
	if diy, ok := b.(interface{ Seam() *Backend }); ok {
		return diy.Seam()
	}
	return nil
}

// Describe says whether a backend journals. It is empty for Pulumi Cloud.
func Describe(b backend.Backend) string {
	if fork := Of(b); fork != nil {
		return fork.bridge.Describe()
	}
	return ""
}

// WithCommand notes which command is about to run, and has it give up at its end any lock that it still holds.
func WithCommand(ctx context.Context, cmd *cobra.Command, args []string) context.Context {
	invocation := bridge.NewInvocation(command.Of(cmd, args), bridge.ThisProcess{})
	invocation.Command = command.AsTyped(cmd)
	if flag := cmd.Flag("stack"); flag != nil {
		invocation.Stack = flag.Value.String()
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			defer invocation.End()
			return run(cmd, args)
		}
	} else if run := cmd.Run; run != nil {
		cmd.Run = func(cmd *cobra.Command, args []string) {
			defer invocation.End()
			run(cmd, args)
		}
	}
	return context.WithValue(ctx, invocationKey{}, invocation)
}

// Overwriting marks the lock of a write that replaces the whole state with next.
func Overwriting(ctx context.Context, next *apitype.UntypedDeployment) context.Context {
	return context.WithValue(ctx, overwritingKey{}, next)
}

// AsExport reads an export or a checkpoint for `pulumi stack import`, and writes it out as upstream's reader expects it.
func AsExport(source io.Reader) (io.Reader, error) {
	export, err := checkpoint.ReadImport(source, func(message string) { cmdutil.Diag().Warningf(diag.RawMessage("", message)) })
	return bytes.NewReader(export), err
}
