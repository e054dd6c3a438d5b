package pending

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy/unauthenticatedregistry"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/providers"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	sdkproviders "github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// host is upstream's plugin host and provider registry, with no engine and no program.
type host struct {
	host     plugin.Host
	context  *plugin.Context
	registry *providers.Registry
}

// newHost runs providers where the engine would for the project in root. With no project, it runs them here.
func newHost(ctx context.Context, project *workspace.Project, root string) (*host, error) {
	var folder string
	var err error
	if project == nil {
		project = &workspace.Project{}
		folder, err = os.Getwd()
		root = folder
	} else {
		folder, _, err = (&engine.Projinfo{Proj: project, Root: root}).GetPwdMain()
	}
	if err != nil {
		return nil, err
	}

	// A provider complains of each wrong guess. What matters of that is in the findings.
	quiet := diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})
	ctx = context.WithoutCancel(ctx)
	h := &host{}
	factory := backend.DefaultHostFactory(unauthenticatedregistry.New(quiet, env.Global()))
	if h.host, err = factory(ctx, quiet, quiet, nil); err != nil {
		return nil, fmt.Errorf("starting the plugin host: %w", err)
	}
	h.context, err = plugin.NewContextWithRoot(ctx, quiet, quiet, h.host, folder, root, project.Runtime.Options(), false, nil,
		project.Plugins, project.GetPackageSpecs(), nil, nil)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the plugin host: %w", err), h.host.Close())
	}
	h.registry = providers.NewRegistry(h.context, false, nil)
	return h, nil
}

// Start returns a provider, configured as its resource records.
func (h *host) Start(ctx context.Context, state *pkgresource.State) (plugin.Provider, error) {
	reference, err := sdkproviders.NewReference(state.URN, state.ID)
	if err == nil {
		err = h.registry.Same(ctx, state, false)
	}
	if err != nil {
		return nil, err
	}
	provider, _ := h.registry.GetProvider(reference)
	return provider, nil
}

// Close ends the providers, and any call that was given up on.
func (h *host) Close() error { return errors.Join(h.context.Close(), h.host.Close()) }
