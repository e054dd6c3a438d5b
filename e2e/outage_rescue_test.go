package e2e

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestOutageLosesNoResult(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"the timeout ends the wait,503":        theTimeoutEndsTheWait(unavailable),
		"the timeout ends the wait,black hole": theTimeoutEndsTheWait(faultproxy.BlackHole),
		"still stored,out of patience":         lateResultsAreStored(servers.S3, false),
		"still stored,out of patience,rapid":   lateResultsAreStored(servers.Rapid, false),
		"still stored,signalled":               lateResultsAreStored(servers.S3, true),
		"rescue file,killed":                   aKillLeavesTheRescueFile,
		"rescue file,signalled":                aSignalWritesTheRescueFile,
		"rescue file,committed":                aCommitRemovesTheRescueFile,
	})
}

func impatient() testbed.CLI { return ours.With("PULUMI_DIY_BACKEND_STORE_TIMEOUT=3s") }

// startIntoOutage starts an update of r2 and then r3, and returns when r2's result has run into the fault.
func (s *remoteStack) startIntoOutage(fault faultproxy.Fault, cli testbed.CLI) *testbed.Process {
	s.t.Helper()
	s.Program = sceneProgram(4)
	process, gate := s.startUntilCreated("r2", cli)
	met := s.proxy.Begin(fault)
	gate.Open()
	s.await(process, met)
	return process
}

// isRescued reports whether a rescue file has the named resources with their ids. A file is never seen half written.
func (s *remoteStack) isRescued(names ...string) bool {
	s.t.Helper()
	return slices.ContainsFunc(s.rescueFiles(), func(file string) bool {
		data, err := os.ReadFile(file)
		if os.IsNotExist(err) {
			return false
		}
		require.NoError(s.t, err)
		state, err := testbed.ParseExport(data)
		require.NoError(s.t, err)
		return !slices.ContainsFunc(names, func(name string) bool {
			return state.Resource(name) == nil || string(state.Resource(name).ID) != name+"-1"
		})
	})
}

func theTimeoutEndsTheWait(fault faultproxy.Fault) func(*testing.T) {
	return func(t *testing.T) {
		s := stageRemote(t, servers.S3, deployed)
		// The default would outlast the test's own patience.
		result := s.startIntoOutage(fault, impatient()).Wait()
		require.Positive(t, result.ExitCode)
		assert.Contains(t, result.Output(), "PULUMI_DIY_BACKEND_STORE_TIMEOUT")
		assert.Equal(t, []string{"r0", "r1", "r2"}, s.Provider.Names())
		assert.True(t, s.isRescued("r0", "r1", "r2"))
	}
}

// One create ends in the outage, one after it and one never, so no commit can make up for a dead log.
func lateResultsAreStored(kind servers.Kind, isSignalled bool) func(*testing.T) {
	return func(t *testing.T) {
		s := stageRemote(t, kind, deployed)
		s.Program = sceneProgram(4)
		s.Program.Resources = append(s.Program.Resources, resourcesNamed(1, "late", "endless")...)
		late := s.Provider.Hold(testbed.After(testbed.Create, "late"))
		endless := s.Provider.Hold(testbed.Before(testbed.Create, "endless"))
		cli := impatient()
		if isSignalled {
			cli = ours
		}
		process, gate := s.startUntilCreated("r2", cli)
		s.await(process, late.Reached())
		s.await(process, endless.Reached())
		met := s.proxy.Begin(unavailable)
		gate.Open()
		s.await(process, met)
		if isSignalled {
			require.NoError(t, process.Signal(syscall.SIGINT))
		}
		// Unless it was signalled, the run writes this file well after its patience has ended.
		s.awaitCondition(process, func() bool { return s.isRescued("r2") })
		sleepUnlessEnded(process, shortOrSoak(5*time.Second, 30*time.Second))
		s.proxy.End()

		s.awaitInJournal(process, "r2-1")
		late.Open()
		s.awaitInJournal(process, "late-1")
		process.Kill()
		process.Wait()
		all := []string{"late", "r0", "r1", "r2"}
		assert.Equal(t, all, s.Provider.Names(), "a create began after the run had given up")
		assert.Equal(t, all, s.stateAfterRecovery().Names())
	}
}

func (s *remoteStack) awaitInJournal(process *testbed.Process, id string) {
	s.t.Helper()
	s.awaitCondition(process, func() bool {
		time.Sleep(200 * time.Millisecond) // A search is costly.
		found, err := testbed.Search(s.t.Context(), s.backend, s.JournalPrefix(), `"`+id+`"`)
		require.NoError(s.t, err)
		return len(found) > 0
	})
}

func aKillLeavesTheRescueFile(t *testing.T) {
	s := stageRemote(t, servers.S3, deployed)
	process := s.startIntoOutage(faultproxy.Reset, ours)
	s.awaitCondition(process, func() bool { return s.isRescued("r2") })
	process.Kill()
	require.True(t, process.Wait().Killed, "the run should still have been waiting")
	files := s.rescueFiles()
	require.Len(t, files, 1)
	assertPrivateAndEncrypted(t, files[0])

	assert.Equal(t, []string{"r0", "r1"}, s.stateAfterRecovery().Names())
	s.succeed(ours, "stack", "import", "--file", files[0])
	s.assertAtRest("r0", "r1", "r2")
}

func aSignalWritesTheRescueFile(t *testing.T) {
	s := stageRemote(t, servers.S3, deployed)
	// Nothing is answered, so no error can prompt the file.
	process := s.startIntoOutage(faultproxy.BlackHole, ours)
	require.NoError(t, process.Signal(syscall.SIGTERM))
	// A cancelled CI job is killed sooner than a result that merely waits would be rescued.
	const grace = 9 * time.Second
	signalled := time.Now()
	s.awaitCondition(process, func() bool { return s.isRescued("r2") || time.Since(signalled) > grace })
	t.Logf("killed %v after the signal", time.Since(signalled).Round(time.Millisecond))
	process.Kill()
	process.Wait()
	assert.True(t, s.isRescued("r0", "r1", "r2"))
}

func aCommitRemovesTheRescueFile(t *testing.T) {
	s := stageRemote(t, servers.S3, deployed)
	process := s.startIntoOutage(forbidden, ours)
	s.awaitCondition(process, func() bool { return s.isRescued("r2") })
	s.proxy.End()

	require.NoError(t, process.Wait().Err())
	s.assertAtRest("r0", "r1", "r2", "r3")
	left, err := os.ReadDir(s.rescueDir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
