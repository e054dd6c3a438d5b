package e2e

import (
	"context"
	"flag"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var isSoak = flag.Bool("soak", false, "give outages and slow links their real lengths")

func shortOrSoak[T any](short, soak T) T {
	if *isSoak {
		return soak
	}
	return short
}

// briefOutage is twice as long as a refusal is retried by a run that has not begun.
const briefOutage = 2 * time.Second

// lasting is an outage's real length in the soak, and brief otherwise.
func lasting(seconds time.Duration) time.Duration {
	return shortOrSoak(briefOutage, seconds*time.Second)
}

var (
	forbidden   = faultproxy.Refuse(403)
	rateLimited = faultproxy.Refuse(429)
	unavailable = faultproxy.Refuse(503)
)

// sideBySide runs many of the subtests at once. They mostly sleep, so they take none of the places that -parallel counts.
// Too many would starve each other, until the machine is the fault.
func sideBySide(t *testing.T, tests map[string]func(*testing.T)) {
	var running errgroup.Group
	running.SetLimit(shortOrSoak(8, 60))
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		running.Go(func() error {
			t.Run(name, tests[name])
			return nil
		})
	}
	_ = running.Wait()
}

// remoteStack is a stack whose store is behind a fault proxy.
type remoteStack struct {
	*stack
	proxy *faultproxy.Proxy
	// tap is behind the proxy, on S3 alone.
	tap       *tap
	rescueDir string
}

func stageRemote(t *testing.T, kind servers.Kind, which scene) *remoteStack {
	t.Helper()
	s := &remoteStack{proxy: &faultproxy.Proxy{}, rescueDir: t.TempDir()}
	options := servers.Options{Proxy: s.proxy}
	if kind == servers.S3 {
		s.tap = &tap{}
		options.Intercept = s.tap.intercept
	}
	backend := newBackend(t, kind, options)
	// Before the backend closes: a dead connection may hold one of PostgreSQL's locks.
	t.Cleanup(s.proxy.Close)
	s.stack = stageOn(t, backend, which)
	return s
}

// start is stack.start with time for the soak's faults, and with a known folder for rescue files.
func (s *remoteStack) start(cli testbed.CLI, args ...string) *testbed.Process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), shortOrSoak(patience, 5*patience))
	s.t.Cleanup(cancel)
	process, err := s.Start(ctx, cli.With("PULUMI_DIY_BACKEND_RESCUE_DIR="+s.rescueDir), args...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		if result := process.Wait(); s.t.Failed() {
			s.t.Log(result)
		}
	})
	return process
}

// startUntilCreated starts an update, and returns when the named resource exists and its reply is held.
func (s *remoteStack) startUntilCreated(name string, cli testbed.CLI, flags ...string) (*testbed.Process, *testbed.Gate) {
	s.t.Helper()
	gate := s.Provider.Hold(testbed.After(testbed.Create, name))
	process := s.start(cli, append([]string{"up"}, flags...)...)
	s.await(process, gate.Reached())
	return process, gate
}

// prepare returns a function that begins the fault, for a hook to call, and one that tells if it has been met.
func (s *remoteStack) prepare(fault faultproxy.Fault) (begin func(), isMet func() bool) {
	var met atomic.Value
	begin = func() { met.Store(s.proxy.Begin(fault)) }
	return begin, func() bool {
		channel, _ := met.Load().(<-chan struct{})
		select {
		case <-channel:
			return true
		default:
			return false
		}
	}
}

// onceLocked runs act ahead of the first thing that is sent after a lock has been written.
func (s *remoteStack) onceLocked(act func()) {
	var looking sync.Mutex
	isDone := false
	s.proxy.BeforeSend(func() {
		looking.Lock()
		defer looking.Unlock()
		if isDone {
			return
		}
		if locks, err := s.backend.Keys(s.t.Context(), s.LockPrefix()); err == nil && len(locks) > 0 {
			// The store's answer to that write may still be on its way, on another connection.
			time.Sleep(200 * time.Millisecond)
			act()
			isDone = true
		}
	})
}

// endAfter ends the fault when it has lasted for that long since it was met, so that a slow start cannot miss it.
func (s *remoteStack) endAfter(process *testbed.Process, met <-chan struct{}, length time.Duration) {
	s.t.Helper()
	s.await(process, met)
	sleepUnlessEnded(process, length)
	s.proxy.End()
}

func sleepUnlessEnded(process *testbed.Process, length time.Duration) {
	select {
	case <-time.After(length):
	case <-process.Done():
	}
}

// stateAfterRecovery is what the store yields once a run has ended in any way.
func (s *remoteStack) stateAfterRecovery() testbed.State {
	s.t.Helper()
	s.proxy.End()
	require.Eventually(s.t, func() bool { return s.proxy.Connections() == 0 }, patience, 10*time.Millisecond,
		"late requests are still arriving")
	s.remove(s.keys(s.LockPrefix())...)
	if s.checkpoint().IsGuarded() {
		s.recoverJournal()
	}
	return s.checkpoint()
}

func (s *remoteStack) rescueFiles() []string {
	s.t.Helper()
	files, err := filepath.Glob(filepath.Join(s.rescueDir, "*.rescue.json"))
	require.NoError(s.t, err)
	return files
}
