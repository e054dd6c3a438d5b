package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var rescuePath = regexp.MustCompile(`(?m)^  (/.*\.rescue\.json)$`)

// rescued checks the rescue file that a failed run names, and returns its state.
func rescued(t *testing.T, result testbed.Result) testbed.State {
	t.Helper()
	require.Positive(t, result.ExitCode, result)
	match := rescuePath.FindStringSubmatch(result.Stderr)
	require.NotNil(t, match, result)
	assertPrivateAndEncrypted(t, match[1])
	data, err := os.ReadFile(match[1])
	require.NoError(t, err)
	state, err := testbed.ParseExport(data)
	require.NoError(t, err)
	return state
}

func TestRescueWhenTheStoreFails(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(*tap){
		"credentials expire": func(p *tap) { p.refuse(anyWrite, http.StatusForbidden, "ExpiredToken") },
		"outage":             func(p *tap) { p.refuse(anyRequest, http.StatusServiceUnavailable, "ServiceUnavailable") },
		"gateway refuses":    func(p *tap) { p.refuse(anyWrite, http.StatusNotImplemented, "NotImplemented") },
	}, func(t *testing.T, fail func(*tap)) {
		s, tap := stageTapped(t, deployed)
		// r2 and slow are running when the store fails, and r3 waits for r2.
		s.Program = sceneProgram(4)
		s.Program.Resources = append(s.Program.Resources, testbed.Resource{Name: "slow", Inputs: s.Program.Resources[0].Inputs})
		folder := filepath.Join(t.TempDir(), "it's new")
		slow := s.Provider.Hold(testbed.Before(testbed.Create, "slow"))
		impatient := ours.With("PULUMI_DIY_BACKEND_RESCUE_DIR="+folder, "PULUMI_DIY_BACKEND_STORE_TIMEOUT=1s")
		process, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), impatient, "up")
		s.await(process, slow.Reached())
		fail(tap)
		gate.Open()
		s.awaitOutput(process, "failed")
		slow.Open()

		result := process.Wait()
		all := []string{"r0", "r1", "r2", "slow"}
		assert.Equal(t, all, rescued(t, result).Names())
		assert.Equal(t, all, s.Provider.Names())
		assert.Contains(t, result.Stderr, folder)
		assert.NotContains(t, result.Output(), "test-secret-key")

		tap.set(nil)
		commands := printedCommands(result.Stderr)
		require.Len(t, commands, 1)
		s.paste(ours.Bare(), commands[0])
		s.assertAtRest(all...)
		assertPasswordsDecrypt(t, s.export(upstream, "--show-secrets"))
	})
}

func TestAShortOutageIsRiddenOut(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	s.Program = sceneProgram(4)
	process, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), ours, "up")
	tap.refuse(anyRequest, http.StatusServiceUnavailable, "ServiceUnavailable")
	tap.take()
	gate.Open()
	s.awaitCondition(process, func() bool { return len(tap.take()) > 0 })
	time.Sleep(3 * time.Second)
	tap.set(nil)

	require.NoError(t, process.Wait().Err())
	s.assertAtRest("r0", "r1", "r2", "r3")
}

func TestRescueWhenAnotherRunTakesTheStack(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(s *stack, first *testbed.Process){
		"cancel, then up": func(s *stack, _ *testbed.Process) {
			s.cancel()
			s.succeed(ours, "up")
		},
		"takeover of a stalled run": func(s *stack, first *testbed.Process) {
			require.NoError(s.t, first.Signal(syscall.SIGSTOP))
			s.succeed(waiting().With(policyIs+"continue"), "up")
			require.NoError(s.t, first.Signal(syscall.SIGCONT))
		},
		"upstream imports over the guard": func(s *stack, first *testbed.Process) {
			s.cancel()
			export := s.file("export.json", []byte(`{"version":3,"deployment":{}}`))
			s.pause(first, func() { s.succeed(upstream, "stack", "import", "--file", export) })
		},
	}, func(t *testing.T, usurp func(*stack, *testbed.Process)) {
		s := stage(t, servers.S3, deployed)
		s.Program = sceneProgram(4)
		first, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), withShortLease(), "up")
		s.Program = sceneProgram(2)
		s.Program.Resources = append(s.Program.Resources, testbed.Resource{Name: "second"})
		usurp(s, first)
		successor := s.object(s.CheckpointKey())
		gate.Open()

		result := first.Wait()
		assert.Equal(t, []string{"r0", "r1", "r2"}, rescued(t, result).Names())
		assert.Contains(t, result.Stderr, "The other process's state stands")
		assert.NotContains(t, s.Provider.Names(), "r3")
		assert.Equal(t, successor, s.object(s.CheckpointKey()))

		assert.Contains(t, result.Stderr, "create   done     "+urnOf("r2")+"  (id r2-1)")

		file := rescuePath.FindStringSubmatch(result.Stderr)[1]
		s.fail(ours, s.journalArgs("recover", "--rescue-file", file)...)
		assert.Equal(t, successor, s.object(s.CheckpointKey()))

		require.Len(t, printedCommands(result.Stderr), 1)
		assert.Contains(t, s.paste(ours.Bare(), printedCommands(result.Stderr)[0]).Stdout, urnOf("r2")+"  (id r2-1)")
		s.succeed(ours, "state", "pending", "resolve", "--yes")
		assert.Contains(t, s.checkpoint().Names(), "r2")
	})
}

func TestARescueFileCompletesAStateThatNobodyHasChanged(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(*stack){
		"cancel, then recover":    func(s *stack) { s.cancel(); s.recoverJournal() },
		"the checkpoint put back": func(s *stack) { s.put(s.CheckpointKey(), imageOf(s.t, deployed).Objects[s.CheckpointKey()]) },
	}, func(t *testing.T, interfere func(*stack)) {
		s := stage(t, servers.Files, deployed)
		s.Program = sceneProgram(3)
		process, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), ours, "up")
		interfere(s)
		gate.Open()
		result := process.Wait()
		assert.Equal(t, []string{"r0", "r1", "r2"}, rescued(t, result).Names())

		// The file has come from another machine, through an editor.
		file := rescuePath.FindStringSubmatch(result.Stderr)[1]
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.Remove(file))
		moved := s.file("moved.json", append([]byte("\xef\xbb\xbf"), data...))
		require.Len(t, printedCommands(result.Stderr), 1)
		for range 2 {
			s.paste(ours.Bare(), strings.Replace(printedCommands(result.Stderr)[0], file, moved, 1))
			s.assertAtRest("r0", "r1", "r2")
		}
		assertPasswordsDecrypt(t, s.export(upstream, "--show-secrets"))
		assert.Contains(t, s.fail(ours, s.journalArgs("recover", "--rescue-file", s.importable(deployed))...).Stderr, "does not say which run")
	})
}

func TestRescueFindsAnotherFolder(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(3)
	unusable := filepath.Join(s.file("file", nil), "folder")
	process, gate := s.startUntil(testbed.Before(testbed.Create), ours.With("PULUMI_DIY_BACKEND_RESCUE_DIR="+unusable), "up")
	s.put(s.CheckpointKey(), imageOf(t, advanced).Objects[s.CheckpointKey()])
	gate.Open()

	result := process.Wait()
	assert.Equal(t, []string{"r0", "r1", "r2"}, rescued(t, result).Names())
	assert.Contains(t, result.Stderr, "/.pulumi/rescue/project.dev.")
}
