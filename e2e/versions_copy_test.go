package e2e

import (
	"flag"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var allCopyPairs = flag.Bool("all-copy-pairs", false, "copy between every pair of stores, and not only a few")

type copyReport struct {
	Stacks []struct {
		State, Unfinished bool
		Versions, Objects int
		Problem           string
	}
}

// at is the same project, logged in to another backend.
func (s *stack) at(backend servers.Backend) *stack {
	inner := *s.Stack
	inner.Location = backend
	return &stack{Stack: &inner, t: s.t, backend: backend}
}

func copyArgs(to servers.Backend, flags ...string) []string {
	return append([]string{"state", "copy", "--all", "--yes", "--json", "--to", to.URL()}, flags...)
}

func (s *stack) copyTo(to servers.Backend, flags ...string) copyReport {
	s.t.Helper()
	report := parseJSON[copyReport](s.t, s.succeed(ours.Bare().With(to.Env()...), copyArgs(to, flags...)...).Stdout)
	require.Len(s.t, report.Stacks, 1)
	return report
}

// assertIsCopyOf checks all but the objects that a copy makes for itself.
func (s *stack) assertIsCopyOf(source *stack) {
	s.t.Helper()
	assert.Equal(s.t, source.checkpoint(), s.checkpoint())
	for key, data := range source.contents(".pulumi/") {
		if (strings.Contains(key, "/history/") || strings.Contains(key, "/backups/") || strings.HasSuffix(key, "-tags")) &&
			!strings.HasSuffix(key, ".idx") && !strings.HasSuffix(key, ".attrs") {
			assert.Equal(s.t, data, string(s.object(key)), key)
		}
	}
	assert.Empty(s.t, s.keys(s.LockPrefix()))
}

func TestAStackIsCopiedBetweenStores(t *testing.T) {
	t.Parallel()
	pairs := map[servers.Kind][]servers.Kind{servers.Files: {servers.S3}, servers.GCS: {servers.Postgres}}
	if *allCopyPairs {
		kinds := []servers.Kind{servers.Files, servers.S3, servers.GCS, servers.Azure, servers.Rapid, servers.Postgres}
		for _, kind := range kinds {
			pairs[kind] = kinds
		}
	}
	for from, targets := range pairs {
		t.Run(string(from), func(t *testing.T) {
			t.Parallel()
			s := stage(t, from, deployed)
			s.succeed(ours, "state", "protect", "--yes", urnOf("r0"))
			s.succeed(ours, "stack", "tag", "set", "team", "storage")
			for _, to := range targets {
				target := s.at(newBackend(t, to, servers.Options{}))
				assert.Equal(t, 2, s.copyTo(target.backend).Stacks[0].Versions, to)
				target.assertIsCopyOf(s)
				assert.JSONEq(t, string(s.object(".pulumi/history/project/dev/dev-versions.idx")),
					strings.Replace(string(target.object(".pulumi/history/project/dev/dev-versions.idx")), "{",
						`{"consumedJournal":"`+consumedOf(s)+`",`, 1), to)
			}
		})
	}
}

func consumedOf(s *stack) string {
	return parseJSON[struct{ ConsumedJournal string }](s.t, string(s.object(s.CheckpointKey()))).ConsumedJournal
}

func TestACopyTakesWhatIsNewAndSparesWhatHasMovedOn(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	backend, tap := newTappedBackend(t)
	target := s.at(backend)
	s.succeed(ours, "up")
	s.copyTo(backend, "--dry-run")
	assert.Empty(t, target.keys(""))

	s.Program = sceneProgram(5)
	running, gate := s.startUntil(testbed.Before(testbed.Create, "r4"), ours, "up")
	assert.True(t, s.copyTo(backend).Stacks[0].Unfinished)
	assert.Subset(t, target.checkpoint().Names(), []string{"r0", "r1", "r2"})
	assert.Contains(t, target.checkpoint().Pending("creating"), "r4")
	gate.Open()
	require.NoError(t, running.Wait().Err())

	assert.Equal(t, 3, s.copyTo(backend).Stacks[0].Objects)
	target.assertIsCopyOf(s)
	tap.take()
	s.copyTo(backend)
	assert.Empty(t, tap.takeWrites())

	// Upstream's edit makes no version, so only the state shows it.
	target.succeed(upstream, "state", "protect", "--yes", urnOf("r0"))
	tap.take()
	assert.Contains(t, s.fail(ours.With(backend.Env()...), copyArgs(backend)...).Stdout, "has moved on")
	assert.Empty(t, tap.takeWrites())

	target.succeed(ours, "state", "protect", "--yes", urnOf("r1"))
	target.copyTo(s.backend)
	assert.Equal(t, []int{5, 4, 3, 2, 1}, numbersOf(s.log()), "the way back is open, since the first backend has not moved")

	target.succeed(ours, "state", "unprotect", "--yes", urnOf("r1"))
	assert.Contains(t, s.fail(ours.With(backend.Env()...), copyArgs(backend)...).Stdout, "remove the stack at the target")
	target.succeed(ours, "stack", "rename", "aside")
	assert.Contains(t, s.fail(ours.With(backend.Env()...), copyArgs(backend)...).Stdout, "two owners")
	target.succeed(ours, "stack", "rm", "--yes", "--force", "--preserve-config", "--stack", "aside")
	s.copyTo(backend)
	assert.Equal(t, s.checkpoint(), target.checkpoint())
}

// killAtWrite kills a command while a matching request is on its way, and loses that request.
func (s *stack) killAtWrite(tap *tap, match func(*http.Request) bool, cli testbed.CLI, args ...string) {
	s.t.Helper()
	gate := testbed.NewGate()
	tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if !match(r) {
			store.ServeHTTP(w, r)
			return
		}
		_ = gate.Pass(s.t.Context())
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	process := s.start(cli, args...)
	s.await(process, gate.Reached())
	process.Kill()
	process.Wait()
	tap.set(nil)
	gate.Open()
}

func TestACopyOrARestoreThatIsKilledLosesNothing(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(ours, "state", "protect", "--yes", urnOf("r0"))
	s.succeed(ours, "state", "delete", "--yes", urnOf("r1"))
	backend, tap := newTappedBackend(t)
	target := s.at(backend)
	first := s.keysWith(".pulumi/history/", ".history.")[0]
	for _, key := range []string{first, s.CheckpointKey()} {
		s.killAtWrite(tap, writeTo(key), ours.With(backend.Env()...), copyArgs(backend)...)
		assert.False(t, slices.Contains(target.keys(""), s.CheckpointKey()))
		target.remove(target.keys(target.LockPrefix())...)
	}
	s.copyTo(backend)
	target.assertIsCopyOf(s)

	restore := []string{"state", "restore", "--version", "1", "--yes"}
	for _, step := range []struct {
		at    func(*http.Request) bool
		names []string
	}{{writeTo(s.CheckpointKey()), []string{"r0"}}, {writeUnder(".pulumi/history/"), []string{"r0", "r1"}}} {
		target.killAtWrite(tap, step.at, ours, restore...)
		assert.Equal(t, step.names, target.checkpoint().Names())
		target.remove(target.keys(target.LockPrefix())...)
	}
	assert.Contains(t, target.succeed(ours, restore...).Stdout, "as version 5")
	target.succeed(ours, "state", "verify", "--secrets")
}
