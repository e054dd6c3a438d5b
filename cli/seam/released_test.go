package seam_test

import (
	"context"
	"io"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/spf13/cobra"
	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/seam"
	"github.com/pulumi-journaling/pulumi-journaling/cli/statecmd"
)

// What a release has exported must go on compiling, even when no patch calls it any more.
var (
	_ func(context.Context, *blob.URLMux, string) (*seam.Backend, *blob.Bucket, error) = seam.Open
	_ func(backend.Backend) string                                                     = seam.Describe
	_ func(context.Context, *cobra.Command, []string) context.Context                  = seam.WithCommand
	_ func(context.Context) context.Context                                            = seam.Overwriting
	_ func(io.Reader) (apitype.UntypedDeployment, error)                               = seam.ReadImport
	_ func() []*cobra.Command                                                          = statecmd.Commands
	_ string                                                                           = seam.IssueTracker
	_ bool                                                                             = seam.ChecksForUpdates
)
