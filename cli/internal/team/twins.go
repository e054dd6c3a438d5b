package team

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/routes"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/password"
)

// GlanceTimeout bounds each look that a command can do without.
const GlanceTimeout = 3 * time.Second

// refusalOfUpstream is a meta.yaml of a version that no CLI will support.
const refusalOfUpstream = "# This project has a backend for each stack. Use pulumi-journaling, or set PULUMI_BACKEND_URL.\nversion: 9999\n"

// prepare comes before a stack is created. It refuses if the stack is still where it lived before its rule was added.
func (t *Team) prepare(ctx context.Context, stack keys.Layout, route routes.Route) error {
	var earlier []string
	for _, other := range t.Map.Matching(stack) {
		earlier = append(earlier, other.Backend)
	}
	if login, err := workspace.GetStoredCredentials(); err == nil && login.Current != "" && !strings.HasPrefix(login.Current, "http") {
		earlier = append(earlier, login.Current)
	}
	glancing, cancel := context.WithTimeout(ctx, GlanceTimeout)
	defer cancel()
	isAt := func(url string) bool {
		b, err := t.at(glancing, url, Glance)
		if err != nil {
			return false
		}
		_, isThere, _ := b.Stack(stack.Project, stack.Name).Find(glancing)
		return isThere
	}
	for _, url := range earlier {
		if url != route.Backend && isAt(url) && !isAt(route.Backend) {
			return errors.New(advice.NotATwin(stack, t.Map.Where(route.Rule), password.Strip(url), t.Target(route.Backend)))
		}
	}
	if _, file, isHere := bridge.ConfigFile(stack.Project, stack.Name); isHere && exists(file) && !isAt(route.Backend) {
		t.Warn(advice.MayBeATwin(stack, t.Map.Where(route.Rule), filepath.Base(file)))
	}
	if folder, _ := localFolder(route.Backend); t.isUnmade(route.Backend) {
		return os.MkdirAll(folder, 0o777)
	}
	return nil
}

// Target spells a backend's URL for a command that is to write there.
func (t *Team) Target(url string) string {
	if t.isUnmade(url) && !strings.Contains(url, "?") {
		return url + "?create_dir=true"
	}
	return password.Strip(url)
}

// StopUpstream leaves a meta.yaml that upstream's CLI refuses, where that would take backend.url to the letter and make a
// twin of a stack. A role that may not write it could not make the twin either.
func (t *Team) StopUpstream(ctx context.Context) {
	if !t.Map.UpstreamOpens() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, GlanceTimeout)
	defer cancel()
	literal, err := t.Connect(ctx, t.Map.URL)
	if err == nil {
		var found store.Object
		if found, err = literal.Optional().Read(ctx, keys.Meta); string(found.Data) == refusalOfUpstream {
			return
		}
		// What upstream's CLI has already made there must stay within reach.
		if twins, _ := literal.Optional().List(ctx, keys.Stacks, store.Shallow); err == nil && len(twins) > 0 {
			t.Warn("upstream's CLI has made stacks in " + Shown(t.Map.URL) + ", taken to the letter. They may be twins of this project's.")
			return
		}
		err = literal.Optional().Put(ctx, keys.Meta, []byte(refusalOfUpstream))
	}
	if err != nil {
		logging.V(7).Infof("upstream's CLI was not shut out of %s: %v", Shown(t.Map.URL), err)
	}
}
