package seam

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/connect"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/routes"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/password"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Opener is upstream's way to open a DIY backend.
type Opener func(ctx context.Context, url string) (backend.Backend, error)

// routing tells [Open] that a project's rule has chosen its URL.
type routing struct {
	url string
	use team.Use
	// isHollow is set for the backend that only parses names.
	isHollow bool
}

type routingKey struct{}

// Route returns the backend of a project that says where each stack lives, and nil for any other. url is what upstream has
// chosen: that project's backend.url, unless PULUMI_BACKEND_URL or an argument has won.
func Route(ctx context.Context, url string, project *workspace.Project, open Opener) (backend.Backend, error) {
	rules, err := RulesOf(project)
	switch override := env.BackendURL.Value(); {
	case rules == nil && err == nil:
		return nil, nil
	case override != "" && url == override:
		invocationIn(ctx).Overrides(rules, err)
		return nil, nil
	case err != nil:
		return nil, terminal.Error(err)
	case url != rules.URL:
		return nil, nil
	}
	hollow, err := open(context.WithValue(ctx, routingKey{}, routing{isHollow: true}), "file:///")
	if err != nil {
		return nil, err
	}
	names := Of(hollow).bridge
	t := &team.Team{Map: rules, Only: team.Backend{Upstream: hollow, Backend: names}, Warn: names.Warn}
	t.Open = func(ctx context.Context, url string, use team.Use) (team.Backend, error) {
		opened, err := open(context.WithValue(ctx, routingKey{}, routing{url: url, use: use}), url)
		if err != nil {
			return team.Backend{}, err
		}
		fork := Of(opened)
		fork.bridge.EachBackend = t.EachToLook
		if fork.team = t; use == team.Glance {
			return team.Backend{Upstream: opened, Backend: fork.bridge.Quietly()}, nil
		}
		return team.Backend{Upstream: opened, Backend: fork.bridge}, nil
	}
	t.Connect = func(ctx context.Context, url string) (*reliable.Store, error) {
		address, err := connect.Resolve(ctx, func(ctx context.Context) error {
			_, err := open(ctx, url)
			return err
		})
		if err != nil {
			return nil, err
		}
		connection, err := connect.Open(ctx, address.Mux, address.URL)
		if err != nil {
			return nil, err
		}
		return connection.Store, nil
	}
	return &router{hollow, t}, nil
}

// IsTemplate reports a URL that stands for a project's rules, all of which are for DIY backends. It need not parse.
func IsTemplate(url string) bool { return strings.Contains(url, "${") }

// RulesOf returns nil for a project that does not say where each stack lives, and outside any project.
func RulesOf(project *workspace.Project) (*routes.Map, error) {
	if project == nil {
		return nil, nil
	}
	// A project that was made in memory has no text, and none in the working folder.
	file, _ := workspace.DetectProjectPath()
	return routes.Parse(file, string(project.Name), project.RawValue())
}

// connectFor opens the store of a backend as far as its use needs.
func (r routing) connectFor(ctx context.Context, mux *blob.URLMux, url string) (*connect.Connection, error) {
	switch {
	case r.isHollow:
		hollow := memstore.New()
		return &connect.Connection{Store: reliable.Wrap(hollow, reliable.Options{})}, hollow.Put(ctx, keys.Meta, []byte("version: 1\n"))
	case r.use >= team.Look:
		return connect.OpenExisting(ctx, mux, url)
	}
	return connect.Open(ctx, mux, url)
}

// TeamOf returns all that a backend can reach, or nil for Pulumi Cloud.
func TeamOf(b backend.Backend) *team.Team {
	if r, isRouter := b.(*router); isRouter {
		return r.team
	}
	if fork := Of(b); fork != nil {
		return fork.teamOf(b)
	}
	return nil
}

func (b *Backend) teamOf(own backend.Backend) *team.Team {
	return cmp.Or(b.team, &team.Team{Only: team.Backend{Upstream: own, Backend: b.bridge}, Warn: b.bridge.Warn})
}

// SelectionKey is the URL under which the selected stack is remembered. A project with rules has one for all of its stacks.
func (b *Backend) SelectionKey(url string) string {
	if b != nil && b.team != nil {
		return b.team.Map.URL
	}
	return url
}

// Rule says why a command's stack has the backend that it has. It is empty in a project with no rules.
func Rule(b backend.Backend) string {
	if r, isRouter := b.(*router); isRouter {
		route, err := r.current()
		if err != nil {
			return "none: " + err.Error()
		}
		return r.team.Map.Where(route.Rule)
	}
	if fork := Of(b); fork != nil && fork.bridge.Invocation.HasOverridden() {
		return "PULUMI_BACKEND_URL, over those of the project"
	}
	return ""
}

// RoutedURL is the URL of a command's stack, given the backend of a project with rules.
func RoutedURL(b backend.Backend) (string, error) {
	route, err := b.(*router).current()
	return route.Backend, err
}

// crossing refuses a rename to a name that belongs in another backend.
func (b *Backend) crossing(from, to keys.Layout) error {
	if b.team == nil {
		return nil
	}
	route, err := b.team.Map.Route(to)
	if err == nil && route.Backend != b.config.Given {
		return errors.New(advice.RenameAcross(from, to, password.Strip(b.config.Given), b.team.Target(route.Backend)))
	}
	return err
}
