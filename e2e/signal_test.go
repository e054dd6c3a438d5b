package e2e

import (
	"context"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestASignalJustAfterLockingLeavesNoLock(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]struct {
		signal os.Signal
		// isAnswered is false if the store takes the lock file and then stalls.
		isAnswered bool
	}{
		"SIGINT":        {syscall.SIGINT, true},
		"SIGTERM":       {syscall.SIGTERM, true},
		"stalled store": {syscall.SIGINT, false},
	}, func(t *testing.T, c struct {
		signal     os.Signal
		isAnswered bool
	},
	) {
		s, tap := stageTapped(t, deployed)
		locked := testbed.NewGate()
		tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			store.ServeHTTP(w, r) // The reply is sent when this function returns.
			if r.Method == http.MethodPut && writeUnder(s.LockPrefix())(r) {
				_ = locked.Pass(r.Context())
			}
		})
		process := s.start(ours, "destroy")
		s.await(process, locked.Reached())
		require.NoError(t, process.Signal(c.signal))
		if c.isAnswered {
			locked.Open()
		}
		assert.NotZero(t, process.Wait().ExitCode)
		s.assertAtRest("r0", "r1")
	})
}

func TestASignalDuringRecoveryStopsTheCommand(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, unfinished)
	committing := testbed.NewGate()
	tap.before(writeTo(s.CheckpointKey()), func() { _ = committing.Pass(t.Context()) })
	process := s.start(ours, "state", "delete", "--yes", urnOf("r1"))
	s.await(process, committing.Reached())
	require.NoError(t, process.Signal(syscall.SIGINT))
	committing.Open()

	assert.NotZero(t, process.Wait().ExitCode)
	assert.Empty(t, s.keys(s.LockPrefix()))
	assert.Equal(t, []string{"r0", "r1", "r2"}, s.checkpoint().Names())
}

func TestASignalDuringOneLockStopsTheCommandBeforeItsNext(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	editThenRefresh := stateWriters()["refresh --clear-pending-creates"]
	s.rewrite(s.CheckpointKey(), editThenRefresh.spoil[0], editThenRefresh.spoil[1])
	editing := testbed.NewGate()
	tap.before(writeTo(s.CheckpointKey()), func() { _ = editing.Pass(t.Context()) })
	process := s.start(ours, editThenRefresh.args...)
	s.await(process, editing.Reached())
	require.NoError(t, process.Signal(syscall.SIGINT))
	editing.Open()

	assert.NotZero(t, process.Wait().ExitCode)
	assert.Len(t, s.keysWith(".pulumi/history/", ".history."), 2, "only the scene and the edit are versions")
	assert.Empty(t, s.keys(s.LockPrefix()))
}

func TestASignalEndsTheWaitForALock(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, killed)
	s.rewrite(s.keys(s.LockPrefix())[0], `"hostname":"`, `"hostname":"another `)
	before := s.contents("")
	process := s.start(waiting(), "up")
	s.awaitOutput(process, "Waiting up to")
	require.NoError(t, process.Signal(syscall.SIGTERM))
	assert.NotZero(t, process.Wait().ExitCode)
	assert.Equal(t, before, s.contents(""))
}

func TestASignalAtThePromptLeavesNoLock(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	process, _ := s.startOnTerminal(ours, "destroy")
	s.awaitOutput(process, "Do you want to perform this destroy?")
	lock := parseJSON[struct{ PID int }](t, string(s.object(s.keys(s.LockPrefix())[0])))
	require.Positive(t, lock.PID)
	require.NoError(t, syscall.Kill(lock.PID, syscall.SIGTERM))
	assert.NotZero(t, process.Wait().ExitCode)
	s.assertAtRest("r0", "r1")
}

func TestASignalDuringTheHistoryWriteLosesNothing(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	s.Program = sceneProgram(3)
	writing := testbed.NewGate()
	tap.before(s.writeOfTheRunsVersion(3), func() { _ = writing.Pass(t.Context()) })
	process := s.start(ours, "up")
	s.await(process, writing.Reached())
	require.NoError(t, process.Signal(syscall.SIGINT))
	writing.Open()

	process.Wait()
	s.assertAtRest("r0", "r1", "r2")
	assert.Len(t, s.keys(".pulumi/history/"), 5)
	assert.Empty(t, s.keys(s.JournalPrefix()))
}

// A CI system sends SIGINT, then SIGTERM, and SIGKILL 2.5 s later. Time is counted in the store's round trips,
// which at 200 ms each must be under twelve.
func TestACancelledJobCommitsBeforeItIsKilled(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	s.Program.Resources = testbed.Resources(14, testbed.Values{"password": testbed.Secret(scenePassword)})
	stuck := s.Provider.Hold(testbed.Before(testbed.Create, "r13"))
	slow := s.Provider.Hold(testbed.After(testbed.Create))
	process := s.start(ours, "up", "--parallel", "16")
	s.awaitCondition(process, func() bool { return slow.Arrivals() == 11 && stuck.Arrivals() == 1 })

	require.NoError(t, process.Signal(syscall.SIGINT))
	s.awaitOutput(process, "cancelling")
	slow.Open()
	s.awaitCondition(process, func() bool { return strings.Count(process.Output(), " created ") == 11 })
	tap.take()
	require.NoError(t, process.Signal(syscall.SIGTERM))

	assert.Positive(t, process.Wait().ExitCode)
	assert.Less(t, len(tap.take()), 12)
	state := s.checkpoint()
	assert.False(t, state.IsGuarded())
	assert.Len(t, state.Names(), 13)
	assert.Equal(t, s.Provider.Names(), state.Names())
	assert.Empty(t, s.keys(s.LockPrefix()))
	assert.Empty(t, s.keys(s.JournalPrefix()))
}

// stall leaves matching requests unanswered until their client gives up.
func (p *tap) stall(ctx context.Context, match func(*http.Request) bool) <-chan struct{} {
	never := testbed.NewGate()
	p.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if !match(r) {
			store.ServeHTTP(w, r)
			return
		}
		waiting, stop := context.WithCancel(r.Context())
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		_ = never.Pass(waiting)
		panic(http.ErrAbortHandler)
	})
	return never.Reached()
}

func TestAWriteThatNeverAnswersIsRetried(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	s.Program = sceneProgram(3)
	stalled := tap.stall(t.Context(), writeTo(s.CheckpointKey()))
	process := s.start(ours, "up")
	s.await(process, stalled)
	tap.set(nil)
	require.NoError(t, process.Wait().Err())
	s.assertAtRest("r0", "r1", "r2")
}

func TestSignalsWorkWhileNoWriteAnswers(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	s.Program = sceneProgram(4)
	s.Program.Resources = append(s.Program.Resources, testbed.Resource{Name: "stuck"})
	stuck := s.Provider.Hold(testbed.Before(testbed.Create, "stuck"))
	process, gate := s.startUntil(testbed.After(testbed.Create, "r2"), ours, "up")
	s.await(process, stuck.Reached())
	stalled := tap.stall(t.Context(), anyWrite)
	gate.Open()
	s.await(process, stalled)
	require.NoError(t, process.Signal(syscall.SIGTERM))
	s.awaitOutput(process, "cancelling")
	require.NoError(t, process.Signal(syscall.SIGTERM))

	result := process.Wait()
	assert.Positive(t, result.ExitCode)
	assert.Equal(t, []string{"r0", "r1", "r2"}, rescued(t, result).Names())

	tap.set(nil)
	s.paste(ours.Bare(), printedCommands(result.Stderr)[0])
	assert.Equal(t, []string{"r0", "r1", "r2"}, s.checkpoint().Names())
	assert.Equal(t, []string{"stuck"}, s.checkpoint().Pending(apitype.OperationTypeCreating))
}

// writeOfTheRunsVersion passes over the version that is made of a scene's state, before the provider has some things.
func (s *stack) writeOfTheRunsVersion(things int) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return writeUnder(".pulumi/history/")(r) && len(s.Provider.Things()) >= things
	}
}
