package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestTwoSignalsWhileAProviderHangsStillCommit(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.S3, deployed)
	s.Program = sceneProgram(4)
	s.Provider.Delay(testbed.Before(testbed.Cancel), 7*time.Second)
	process, _ := s.startUntil(testbed.After(testbed.Create, "r3"), ours, "up")
	require.NoError(t, process.Signal(syscall.SIGINT))
	s.awaitOutput(process, "cancelling")
	require.NoError(t, process.Signal(syscall.SIGINT))

	assert.NotContains(t, process.Wait().Output(), "rescue")
	state := s.checkpoint()
	assert.False(t, state.IsGuarded())
	assert.Equal(t, []string{"r0", "r1", "r2"}, state.Names())
	assert.Equal(t, []string{"r3"}, state.Pending(apitype.OperationTypeCreating))
	assert.Empty(t, s.keys(s.LockPrefix()))
}

func TestAClosedTerminalStopsARunInGoodOrder(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(4)
	process, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), ours, "up")
	for range 2 {
		require.NoError(t, process.Signal(syscall.SIGHUP))
		s.awaitOutput(process, "cancelling")
	}
	gate.Open()
	assert.Positive(t, process.Wait().ExitCode)
	s.assertAtRest("r0", "r1", "r2")

	underNohup := ours
	underNohup.Wrapper = []string{"nohup"}
	process, gate = s.startUntil(testbed.Before(testbed.Create, "r3"), underNohup, "up")
	require.NoError(t, process.Signal(syscall.SIGHUP))
	gate.Open()
	require.NoError(t, process.Wait().Err())
	s.assertAtRest("r0", "r1", "r2", "r3")
}

func TestCancelStopsADestroy(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.S3, deployed)
	process, gate := s.startUntil(testbed.Before(testbed.Delete), ours, "destroy", "--parallel", "1")
	s.cancel()
	time.Sleep(3 * time.Second)
	gate.Open()
	assert.Positive(t, process.Wait().ExitCode)
	require.Len(t, s.Provider.Names(), 1)
	s.assertAtRest(s.Provider.Names()...)
}

func TestJobsRunInTheOrderInWhichTheyQueued(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.S3, deployed)
	s.Program = sceneProgram(3)
	first, gate := s.startUntil(testbed.Before(testbed.Create), ours, "up")
	var jobs []*testbed.Process
	for place := 1; place <= 5; place++ {
		jobs = append(jobs, s.start(waiting(), "up", "--message", fmt.Sprint("job ", place)))
		s.awaitOutput(jobs[place-1], map[bool]string{true: "next in line", false: fmt.Sprintf("number %d in line", place)}[place == 1])
	}
	assert.Contains(t, s.fail(upstream, "stack", "rm", "--yes", "--force").Stderr, lockedMessage+" 1 lock(s)")
	jobs[1].Kill()
	gate.Open()
	require.NoError(t, first.Wait().Err())
	for _, job := range jobs {
		job.Wait()
	}

	var order []string
	for _, entry := range parseJSON[[]struct{ Message string }](t, s.succeed(ours, "stack", "history", "--json").Stdout) {
		order = append(order, entry.Message)
	}
	assert.Equal(t, []string{"job 5", "job 4", "job 3", "job 1", ""}, order[:len(order)-1], "the oldest is the scene's")
	s.assertAtRest("r0", "r1", "r2")
}

func TestAJobThatQueuedBehindARemovalFindsNoStack(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	remover, gate := s.startUntil(testbed.Before(testbed.Delete), waiting(), "destroy", "--remove")
	job := s.start(waiting(), "up", "--stack", "dev")
	s.awaitOutput(job, "next in line")
	gate.Open()
	require.NoError(t, remover.Wait().Err())
	assert.Equal(t, 6, job.Wait().ExitCode)
	assert.Contains(t, job.Output(), "no stack named 'dev' found")
	assert.Empty(t, s.keys(".pulumi/locks/"))
}

func TestARunThatWasOvertakenAtItsPromptSaysToRunItAgain(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	process, keyboard := s.startOnTerminal(ours, "destroy")
	s.awaitOutput(process, "Do you want to perform this destroy?")
	s.cancel()
	s.Program = sceneProgram(3)
	s.succeed(ours, "up")
	_, err := keyboard.WriteString("yes\r")
	require.NoError(t, err)

	assert.Positive(t, process.Wait().ExitCode)
	assert.Contains(t, process.Output(), "run the command again")
	assert.NotContains(t, process.Output(), "rescue")
	s.assertAtRest("r0", "r1", "r2")
}

func TestTheLastGoodCopyIsKept(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	good := s.object(s.CheckpointKey())
	bad := strings.Replace(string(good), `"id":"r1-1"`, `"id":"r1-1","deletedWith":"`+urnOf("gone")+`"`, 1)
	s.succeed(ours, "stack", "import", "--force", "--file", s.file("bad.json", []byte(bad)))
	assert.Contains(t, s.run(ours, "up").Stderr, "snapshot integrity error")
	assert.Equal(t, good, s.object(s.CheckpointKey()+".bak"))

	s.succeed(ours, "stack", "rm", "--yes", "--force")
	require.NoError(t, s.Init(t.Context(), ours))
	s.succeed(ours, "stack", "import", "--file", s.file("dev.json.bak", s.object(s.CheckpointKey()+".bak")))
	s.assertAtRest("r0", "r1")
}

func TestAMirrorThatKeepsDeletedFilesHasTheNewerState(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]string{"this release": "", "the first release": `"convertedFrom":"dev.json",`}, func(t *testing.T, mark string) {
		s := stage(t, servers.Files, deployed)
		old := s.object(s.CheckpointKey())
		s.Program = sceneProgram(3)
		s.succeed(ours.With("PULUMI_DIY_BACKEND_GZIP=true"), "up")
		s.put(s.CheckpointKey(), old)
		path := filepath.Join(strings.TrimPrefix(s.backend.URL(), "file://"), s.CheckpointKey())
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
		if mark != "" {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			newer := string(imageOf(t, advanced).Objects[s.CheckpointKey()])
			_, err := packer.Write([]byte(strings.Replace(newer, `"checkpoint":`, mark+`"checkpoint":`, 1)))
			require.NoError(t, errors.Join(err, packer.Close()))
			s.put(s.CheckpointKey()+".gz", packed.Bytes())
		}
		for _, cli := range []testbed.CLI{upstream, ours} {
			assert.Equal(t, []string{"r0", "r1", "r2"}, s.export(cli).Names())
		}
	})
}

func TestCommandsThatOnlyLookCreateNoBackend(t *testing.T) {
	t.Parallel()
	s := newProject(t, newBackend(t, servers.S3, servers.Options{}), testbed.StackOptions{})
	for _, line := range []string{"state journal status --all", "stack ls --all", "whoami", "stack export", "state prune --all --keep 1"} {
		assert.Equal(t, 1, strings.Count(s.run(ours, strings.Fields(line)...).Stderr, "there is no backend at s3://state"), line)
	}
	assert.Empty(t, s.keys(""))
	s.succeed(ours, "login")
	assert.Empty(t, s.succeed(ours, "stack", "ls", "--all").Stderr)
}

func TestNoNameReachesOutsideItsStack(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(3)
	s.succeed(ours, "up")
	before := s.contents("")
	for _, cli := range []testbed.CLI{ours, ours.WithoutJournal()} {
		for _, args := range [][]string{{"stack", "init", ".."}, {"stack", "rename", "."}} {
			assert.Contains(t, s.fail(cli, args...).Stderr, "cannot be a stack's name")
		}
	}
	assert.Contains(t, s.fail(ours.Bare().With("PULUMI_CONFIG_PASSPHRASE="), "stack", "init", "organization/../stacks", "--no-select").Stderr, "cannot be a stack's name")
	assert.Equal(t, before, s.contents(""))

	// The first release made such stacks.
	for _, name := range []string{".", ".."} {
		s.put(".pulumi/stacks/project/"+name+".json", s.object(s.CheckpointKey()))
		s.succeed(ours, "stack", "rm", name, "--yes", "--force", "--remove-backups")
	}
	assert.Equal(t, before, s.contents(""))
}

func TestOurSettingsAreListedAndAnEmptySwitchIsPointedOut(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	listed := s.succeed(ours, "about", "env").Stdout
	for _, name := range []string{"JOURNALING", "LOCK_TIMEOUT", "LOCK_LEASE", "STORE_TIMEOUT", "RESCUE_DIR"} {
		assert.Contains(t, listed, "PULUMI_DIY_BACKEND_"+name)
	}
	empty := ours.With("PULUMI_DIY_BACKEND_JOURNALING=")
	launched := empty.With("PULUMI_JOURNALING_LAUNCHED=1")
	assert.Equal(t, 1, strings.Count(s.succeed(launched, "up").Stderr, "is set and empty"))
	assert.Empty(t, s.succeed(launched, "stack", "output").Stderr)
	assert.Empty(t, s.succeed(empty, "up").Stderr)
}
