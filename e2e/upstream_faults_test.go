package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// These tests expect the faults of upstream's CLI that ours works around. See docs/dev/upstream-faults.md.

func TestUpstreamStillDropsAPendingCreateThatItIsToldToImport(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Opaque)
	s.recoverJournal()
	const flag = "--import-pending-creates"
	s.succeed(upstream, "refresh", flag, "urn:pulumi:dev::project::testbed:kinds:Opaque::r1", flag, s.idOf("r1"))
	require.NotContains(t, s.pendingCreates(), "r1")
	assert.NotContains(t, kindIDs(s.checkpoint()), s.idOf("r1"), testbed.FixedUpstream)
}

func TestUpstreamStillStumblesOnOneDamagedCheckpoint(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(upstream, "stack", "ls")
	s.put(".pulumi/stacks/project/other.json", nil)
	assert.Error(t, s.run(upstream, "stack", "ls").Err(), testbed.FixedUpstream)
	assert.Error(t, s.run(upstream, "stack", "rm", "--yes", "--force", "--stack", "other").Err(), testbed.FixedUpstream)
}

func TestUpstreamStillCreatesABackendToLookAtIt(t *testing.T) {
	t.Parallel()
	s := newProject(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{})
	s.succeed(upstream, "stack", "ls")
	assert.NotEmpty(t, s.keys(".pulumi/"), testbed.FixedUpstream)
}

func TestUpstreamStillNumbersNoVersion(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(upstream, "up")
	history := parseJSON[[]struct{ Version int }](t, s.succeed(upstream, "stack", "history", "--json").Stdout)
	assert.Zero(t, history[0].Version, testbed.FixedUpstream)
}

// watched stages a deployed stack on S3. see gets each request's method and path, and may refuse it.
func watched(t *testing.T, see func(request string) (refuse bool)) *stack {
	return stageOn(t, newBackend(t, servers.S3, servers.Options{Intercept: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if see(r.Method + " " + r.URL.Path) {
				servers.WriteS3Error(w, http.StatusForbidden, "AccessDenied")
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}}), deployed)
}

func TestUpstreamStillCreatesAStackOverOneThatItCouldNotCheck(t *testing.T) {
	t.Parallel()
	var locked, refused atomic.Bool
	s := watched(t, func(request string) bool {
		if strings.HasPrefix(request, "PUT ") && strings.Contains(request, "/locks/") {
			locked.Store(true)
		}
		return locked.Load() && strings.HasPrefix(request, "HEAD ") && strings.HasSuffix(request, "/dev.json") && !refused.Swap(true)
	})
	s.run(upstream, "stack", "init", s.FullName())
	require.True(t, refused.Load())
	assert.Empty(t, s.checkpoint().Names(), testbed.FixedUpstream)
}

func TestUpstreamStillReadsTheStateThatItEditsBeforeItLocks(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var order []string
	s := watched(t, func(request string) bool {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasPrefix(request, "GET ") && strings.HasSuffix(request, "/dev.json") {
			order = append(order, "read")
		} else if strings.HasPrefix(request, "PUT ") && strings.Contains(request, "/locks/") {
			order = append(order, "lock")
		}
		return false
	})
	s.succeed(upstream, "state", "protect", "--yes", urnOf("r0"))
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, []string{"read", "lock"}, slices.Compact(order), testbed.FixedUpstream)
}

func TestUpstreamStillPrintsAPostgreSQLPassword(t *testing.T) {
	t.Parallel()
	s := newProject(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{})
	assert.Contains(t, s.succeed(upstream, "logout", "postgres://user:hunter2@127.0.0.1:1/db").Output(), "hunter2", testbed.FixedUpstream)
}
