package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func waiting() testbed.CLI { return ours.With("PULUMI_DIY_BACKEND_LOCK_TIMEOUT=10m") }

func withShortLease() testbed.CLI { return ours.With("PULUMI_DIY_BACKEND_LOCK_LEASE=1s") }

func TestALockFailsAtOnceUntilItIsCancelled(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, killed)
	assert.Contains(t, s.fail(ours, "up").Stderr, s.keys(s.LockPrefix())[0])
	s.cancel()
	s.recoverJournal()
	s.assertRecovered()
}

func TestARunWaitsItsTurn(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.S3, deployed)
	s.Program = sceneProgram(3)
	first, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), ours, "up")
	s.Program = sceneProgram(4)
	second := s.start(waiting(), "up")
	s.awaitOutput(second, "Waiting up to 10m0s for the stack's lock: created by ")

	gate.Open()
	require.NoError(t, first.Wait().Err())
	require.NoError(t, second.Wait().Err())
	s.assertAtRest("r0", "r1", "r2", "r3")
}

func TestAWaitingRunTakesOverFromAKilledOne(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.S3, deployed)
	s.Program = sceneProgram(4)
	s.killAt(testbed.Before(testbed.Check, "r3"), ours, "up")

	s.succeed(waiting(), "up")
	s.assertAtRest("r0", "r1", "r2", "r3")
}

func TestALockWithNoLeaseIsNeverTaken(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]struct{ lock, reason string }{
		"upstream's": {`{"pid":7,"username":"ana","hostname":"ci","timestamp":"2020-01-01T00:00:00Z"}`, "ana@ci (pid 7)"},
		"empty":      {"", "it is empty"},
	}, func(t *testing.T, c struct{ lock, reason string }) {
		s := stage(t, servers.Files, deployed)
		key := s.LockPrefix() + "held.json"
		s.put(key, []byte(c.lock))
		s.put(key+".attrs", nil)

		refusal := s.fail(withShortLease().With("PULUMI_DIY_BACKEND_LOCK_TIMEOUT=3s"), "destroy").Stderr
		for _, text := range []string{lockedMessage + " 1 lock(s)", key, c.reason, "Gave up after waiting 3s"} {
			assert.Contains(t, refusal, text)
		}
		assert.Equal(t, map[string]string{key: c.lock}, s.contents(s.LockPrefix()))
		s.cancel()
		s.assertAtRest("r0", "r1")
	})
}

// pause stops a process for longer than a short lease, so that it must renew before it starts anything.
func (s *stack) pause(process *testbed.Process, meanwhile func()) {
	s.t.Helper()
	require.NoError(s.t, process.Signal(syscall.SIGSTOP))
	meanwhile()
	time.Sleep(1500 * time.Millisecond)
	require.NoError(s.t, process.Signal(syscall.SIGCONT))
}

func TestAHolderThatLosesItsLockStartsNothingNew(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(4)
	process, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), withShortLease(), "up")
	s.cancel()
	s.pause(process, func() {})
	gate.Open()

	assert.Positive(t, process.Wait().ExitCode)
	assert.Contains(t, process.Output(), "lost the stack's lock")
	s.assertAtRest("r0", "r1", "r2")
}
