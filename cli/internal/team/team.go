// Package team finds the backend of any stack, by the project's rules if it has any. The packages below it hold what teams
// need between stacks and between jobs: routes, references, and the order of commits.
package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"golang.org/x/sync/semaphore"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/routes"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/password"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Use is what a backend is opened for.
type Use int

const (
	// Work is for a stack that the command names, if it is there.
	Work Use = iota
	// Create also makes the backend.
	Create
	// Look can write nothing.
	Look
	// Glance is Look with no retry and no warning, for what a command can do without.
	Glance
)

// Backend is both halves of one.
type Backend struct {
	Upstream backend.Backend
	*bridge.Backend
}

// Team is the backends that a command can reach. It is safe for concurrent use.
type Team struct {
	// Map is nil if all stacks are in Only.
	Map  *routes.Map
	Only Backend
	Warn func(string)
	// Open opens a backend afresh, and Connect opens only its store.
	Open    func(ctx context.Context, url string, use Use) (Backend, error)
	Connect func(ctx context.Context, url string) (*reliable.Store, error)

	opened sync.Map
}

type opening struct {
	url string
	use Use
}

// ErrNoBackend means that the folder for a stack has yet to be made.
var ErrNoBackend = errors.New("no stack has been created there")

// BackendOf returns the backend in which a stack belongs.
func (t *Team) BackendOf(ctx context.Context, stack keys.Layout, use Use) (Backend, error) {
	if t.Map == nil {
		return t.only(use), nil
	}
	route, err := t.Map.Route(stack)
	if err != nil {
		return Backend{}, err
	}
	if use == Create {
		if err := t.prepare(ctx, stack, route); err != nil {
			return Backend{}, err
		}
	}
	b, err := t.at(ctx, route.Backend, use)
	if err != nil {
		return b, fmt.Errorf("the backend of %s/%s, by %s: %w", stack.Project, stack.Name, t.Map.Where(route.Rule), err)
	}
	return b, nil
}

func (t *Team) only(use Use) Backend {
	if use == Glance {
		return Backend{t.Only.Upstream, t.Only.Quietly()}
	}
	return t.Only
}

func (t *Team) at(ctx context.Context, url string, use Use) (Backend, error) {
	if open, isOpen := t.opened.Load(opening{url, Work}); isOpen && use == Look {
		return open.(func() (Backend, error))()
	}
	if t.isUnmade(url) && use != Create {
		return Backend{}, ErrNoBackend
	}
	open, _ := t.opened.LoadOrStore(opening{url, use}, sync.OnceValues(func() (Backend, error) { return t.Open(ctx, url, use) }))
	return open.(func() (Backend, error))()
}

// Stack returns a stack, which need not exist.
func (t *Team) Stack(ctx context.Context, stack keys.Layout, use Use) (*bridge.Stack, error) {
	b, err := t.BackendOf(ctx, stack, use)
	if err != nil {
		return nil, err
	}
	return b.Stack(stack.Project, stack.Name), nil
}

// Belongs reports whether a stack that was found in a backend is the one that its name stands for.
func (t *Team) Belongs(stack keys.Layout, b Backend) bool {
	if t.Map == nil {
		return true
	}
	route, err := t.Map.Route(stack)
	return err == nil && route.Backend == b.Given
}

// Each visits, side by side, every backend that can be found. It goes on past those that fail, and returns why they did.
// In a project with no rules, that is simply the error of its one backend.
func (t *Team) Each(ctx context.Context, use Use, visit func(Backend) error) (skipped []error, err error) {
	if t.Map == nil {
		return nil, visit(t.only(use))
	}
	var mu sync.Mutex
	var visits sync.WaitGroup
	var started sync.Map
	skip := func(url string, err error) {
		if mu.Lock(); err != nil && !errors.Is(err, ErrNoBackend) && !errors.Is(err, store.ErrNotFound) {
			skipped = append(skipped, fmt.Errorf("the stacks in %s cannot be listed: %w", Shown(url), err))
		}
		mu.Unlock()
	}
	room := semaphore.NewWeighted(backendsAtOnce)
	start := func(known []keys.Layout) {
		for _, url := range t.Map.Backends(known) {
			if _, isStarted := started.LoadOrStore(url, true); !isStarted && room.Acquire(ctx, 1) == nil {
				visits.Go(func() {
					defer room.Release(1)
					b, err := t.at(ctx, url, use)
					if err == nil {
						err = visit(b)
					}
					skip(url, err)
				})
			}
		}
	}
	for _, rule := range t.Map.Rules {
		if folders, canList := rule.Folders(); canList {
			visits.Go(func() {
				found, err := t.discover(ctx, rule, folders, use)
				skip(folders.Parent, err)
				start(found)
			})
		}
	}
	start(t.configured())
	visits.Wait()
	slices.SortFunc(skipped, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return skipped, ctx.Err()
}

// EachToLook is Each for a check that warns of what it cannot see.
func (t *Team) EachToLook(ctx context.Context, visit func(*bridge.Backend) error) error {
	skipped, err := t.Each(ctx, Look, func(b Backend) error { return visit(b.Backend) })
	for _, why := range skipped {
		t.Warn(why.Error())
	}
	return err
}

// backendsAtOnce bounds the connections of a project with a backend for each of many stacks.
const backendsAtOnce = 32

// Shown is a URL without its password or its query, either of which can hold a credential.
func Shown(url string) string {
	address, _, _ := strings.Cut(password.Strip(url), "?")
	return terminal.Text(address)
}
