package resume

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// host is upstream's, with each provider wrapped.
type host struct {
	plugin.Host
	pass *Pass
	sink diag.Sink
}

func (p *Pass) wrap(newHost engine.HostFactory) engine.HostFactory {
	return func(ctx context.Context, sink, status diag.Sink, debug plugin.DebugContext) (plugin.Host, error) {
		inner, err := newHost(ctx, sink, status, debug)
		if err != nil {
			return nil, err
		}
		return &host{Host: inner, pass: p, sink: sink}, nil
	}
}

func (h *host) Provider(ctx *plugin.Context, descriptor workspace.PluginDescriptor, e env.Env) (plugin.Provider, error) {
	inner, err := h.Host.Provider(ctx, descriptor, e)
	if inner == nil || err != nil {
		return inner, err
	}
	return &provider{Provider: inner, pass: h.pass, sink: h.sink, context: ctx}, nil
}

func (h *host) SignalCancellation() error {
	h.pass.cancel()
	return h.Host.SignalCancellation()
}

// ReleaseContext is the last moment at which a context's providers run.
func (h *host) ReleaseContext(ctx *plugin.Context) error {
	h.pass.lookLast(func(one *provider) bool { return one.context == ctx })
	return h.Host.ReleaseContext(ctx)
}

// provider is one plugin. It passes on every call that has nothing to do with an interrupted run.
type provider struct {
	plugin.Provider
	pass    *Pass
	sink    diag.Sink
	context *plugin.Context

	// account is where the environment points it.
	account string
	// These are set by Configure, if the pass is healing and the configuration is known.
	urn    resource.URN
	id     resource.ID
	config resource.PropertyMap
	cloud  *search.Cloud

	served sync.Map
	// searched has the records that it has looked for.
	searched  sync.Map
	witnessed sync.Once
}

func (p *provider) Configure(ctx context.Context, req plugin.ConfigureRequest) (plugin.ConfigureResponse, error) {
	response, err := p.Provider.Configure(ctx, req)
	if err != nil || req.URN == nil || req.ID == nil {
		return response, err
	}
	config := resource.ToResourcePropertyMap(req.Inputs)
	if p.account = search.Account(tokens.Package(req.URN.Type().Name()), config); p.pass.IsHealing() && !config.ContainsUnknowns() {
		p.pass.mu.Lock()
		defer p.pass.mu.Unlock()
		p.urn, p.id, p.config, p.cloud = *req.URN, *req.ID, config, search.New(p.Provider, config, search.NewHoldings(p.pass.had, p.serves))
		p.pass.providers = append(p.pass.providers, p)
	}
	return response, nil
}

func (p *provider) Close() error {
	p.pass.mu.Lock()
	p.pass.providers = slices.DeleteFunc(p.pass.providers, func(other *provider) bool { return other == p })
	p.pass.mu.Unlock()
	return p.Provider.Close()
}

func (p *Pass) known() []*search.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.resources)
}

func (p *provider) holdings() search.Holdings { return search.NewHoldings(p.pass.known(), p.serves) }

// say shows a line beside a resource in the engine's display.
func (p *provider) say(severity diag.Severity, urn resource.URN, format string, args ...any) {
	p.sink.Logf(severity, diag.RawMessage(urn, terminal.Text(fmt.Sprintf(format, args...))))
}
