package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// patience bounds every command and every wait. It only turns a hang into a failure.
const patience = 3 * time.Minute

// The two CLIs. Ours has journaling on.
var ours, upstream testbed.CLI

// A third of a short command's time goes to collecting what upstream's packages allocate as they start.
var lateCollection = []string{"GOGC=off", "GOMEMLIMIT=512MiB"}

func TestMain(m *testing.M) {
	var oursErr, upstreamErr error
	ours, oursErr = testbed.Ours()
	upstream, upstreamErr = testbed.Upstream()
	if err := errors.Join(oursErr, upstreamErr); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	ours, upstream = ours.With(lateCollection...), upstream.With(lateCollection...)
	// Under nohup, or in a script's background, the CLI would inherit these as ignored. One that is handled is not inherited.
	for _, sent := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sent) {
			signal.Notify(make(chan os.Signal, 1), sent)
		}
	}
	code := m.Run()
	if err := pool.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// pool holds the servers that all tests share.
var pool testbed.Pool

// newBackend returns an empty backend that lasts as long as the test.
func newBackend(t *testing.T, kind servers.Kind, options servers.Options) servers.Backend {
	t.Helper()
	backend, err := pool.NewBackend(t.Context(), kind, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	return backend
}

// stack is a testbed.Stack whose methods fail the test instead of returning errors.
type stack struct {
	*testbed.Stack
	t       *testing.T
	backend servers.Backend
}

// newStack creates organization/project/dev on a new backend.
func newStack(t *testing.T, kind servers.Kind) *stack {
	t.Helper()
	return newStackOn(t, newBackend(t, kind, servers.Options{}), testbed.StackOptions{})
}

// newStackOn creates a stack on the given backend.
func newStackOn(t *testing.T, backend servers.Backend, options testbed.StackOptions) *stack {
	t.Helper()
	s := newProject(t, backend, options)
	require.NoError(t, s.Init(t.Context(), ours))
	return s
}

// newProject is newStackOn without `stack init`.
func newProject(t *testing.T, backend servers.Backend, options testbed.StackOptions) *stack {
	t.Helper()
	inner, err := testbed.NewStack(backend, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, inner.Close()) })
	return &stack{Stack: inner, t: t, backend: backend}
}

// start starts a command; see testbed.Stack.Start for the flags that it adds. A failed test prints its transcript.
func (s *stack) start(cli testbed.CLI, args ...string) *testbed.Process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	process, err := s.Start(ctx, cli, args...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		if result := process.Wait(); s.t.Failed() {
			s.t.Log(result)
		}
	})
	return process
}

// run runs a command that may end in any way.
func (s *stack) run(cli testbed.CLI, args ...string) testbed.Result {
	s.t.Helper()
	return s.start(cli, args...).Wait()
}

// succeed runs a command that must exit with 0.
func (s *stack) succeed(cli testbed.CLI, args ...string) testbed.Result {
	s.t.Helper()
	result := s.run(cli, args...)
	require.NoError(s.t, result.Err())
	return result
}

// fail runs a command that must exit with an error, and not by a panic.
func (s *stack) fail(cli testbed.CLI, args ...string) testbed.Result {
	s.t.Helper()
	result := s.run(cli, args...)
	require.Positive(s.t, result.ExitCode, "the command should have failed:\n%s", result)
	require.NotContains(s.t, result.Stderr, "goroutine ", "the command panicked")
	return result
}

// await returns once the event has happened, which must be before the process ends.
func (s *stack) await(process *testbed.Process, event <-chan struct{}) {
	s.t.Helper()
	select {
	case <-event:
	case <-process.Done():
		require.FailNow(s.t, "the command ended too soon", "%s", process.Wait())
	}
}

// startUntil starts a command, and returns when a matching provider call is held at the gate.
func (s *stack) startUntil(match testbed.Match, cli testbed.CLI, args ...string) (*testbed.Process, *testbed.Gate) {
	s.t.Helper()
	gate := s.Provider.Hold(match)
	process := s.start(cli, args...)
	s.await(process, gate.Reached())
	return process, gate
}

// killAt runs a command and kills it at a matching provider call. The lock stays: see cancel.
func (s *stack) killAt(match testbed.Match, cli testbed.CLI, args ...string) testbed.Result {
	s.t.Helper()
	// The gate never opens, so that a call held before its effect never has one.
	gate := testbed.NewGate()
	defer s.Provider.On(match, func(ctx context.Context, _ testbed.Event) error { return gate.Pass(ctx) })()
	process := s.start(cli, args...)
	s.await(process, gate.Reached())
	process.Kill()
	return process.Wait()
}

// cancel removes the stack's locks.
func (s *stack) cancel() {
	s.t.Helper()
	s.succeed(ours, "cancel", "--yes")
}

// recoverJournal recovers with no project folder, key or provider.
func (s *stack) recoverJournal() testbed.Result {
	s.t.Helper()
	return s.succeed(ours.Bare(), "state", "journal", "recover", "--stack", s.FullName(), "--yes")
}

// export parses `stack export`.
func (s *stack) export(cli testbed.CLI, flags ...string) testbed.State {
	s.t.Helper()
	state, err := testbed.ParseExport([]byte(s.succeed(cli, append([]string{"stack", "export"}, flags...)...).Stdout))
	require.NoError(s.t, err)
	return state
}

// checkpoint reads the state straight from storage.
func (s *stack) checkpoint() testbed.State {
	s.t.Helper()
	state, err := s.Checkpoint(s.t.Context(), s.backend)
	require.NoError(s.t, err)
	return state
}

// keys lists the backend's keys under a prefix.
func (s *stack) keys(prefix string) []string {
	s.t.Helper()
	keys, err := s.backend.Keys(s.t.Context(), prefix)
	require.NoError(s.t, err)
	return keys
}

// object reads one key of the backend.
func (s *stack) object(key string) []byte {
	s.t.Helper()
	data, err := s.backend.Get(s.t.Context(), key)
	require.NoError(s.t, err)
	return data
}
