package bridge

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/env"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/routes"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/password"
)

// override is a project's rules that PULUMI_BACKEND_URL has won over, or the mistake in them.
type override struct {
	rules *routes.Map
	err   error
}

// Overrides notes that the command's backend is not the project's choice.
func (in *Invocation) Overrides(rules *routes.Map, err error) {
	in.override.Store(&override{rules, err})
}

// HasOverridden reports whether Overrides was called.
func (in *Invocation) HasOverridden() bool { return in.override.Load() != nil }

// WarnOfOverride says so if the project gives the stack another backend than this.
func (s *Stack) WarnOfOverride() {
	o := s.backend.Invocation.override.Load()
	if o == nil {
		return
	}
	const prefix = "PULUMI_BACKEND_URL is set, and wins. Without it: "
	route, err := routes.Route{}, o.err
	if err == nil {
		route, err = o.rules.Route(s.Layout)
	}
	place := func(url string) string { return strings.TrimRight(strings.Split(password.Strip(url), "?")[0], "/") }
	if err != nil {
		s.backend.warnOnce(prefix + err.Error())
	} else if given := env.BackendURL.Value(); given != route.Backend && (place(route.Backend) != place(s.backend.URL) || !strings.HasPrefix(given, "file:")) {
		s.backend.warnOnce(fmt.Sprintf("%s%s puts %s in %s.", prefix, o.rules.Where(route.Rule), s.FullName(), place(route.Backend)))
	}
}
