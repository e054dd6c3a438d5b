package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func (s *stack) git(args ...string) {
	s.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=ci", "-c", "user.email=ci@example.com"}, args...)...)
	cmd.Dir, cmd.Env = s.Dir, testbed.Environ(s.t.TempDir())
	output, err := cmd.CombinedOutput()
	require.NoError(s.t, err, string(output))
}

func TestAQueuedJobDoesNotDeployAnOlderCommit(t *testing.T) {
	t.Parallel()
	s, older := stage(t, servers.Files, deployed), filepath.Join(t.TempDir(), "older")
	s.git("init", "-b", "main")
	s.git("add", ".")
	s.git("commit", "-m", "older")
	s.git("clone", "--depth=1", "file://"+s.Dir, older)
	s.git("commit", "--allow-empty", "-m", "newer")

	s.Program = sceneProgram(3)
	newer, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), ours, "up")
	s.Program = sceneProgram(2)
	queued := s.start(waiting(), "up", "--cwd", older)
	s.awaitUnlessEnded(queued, func() bool { return strings.Contains(queued.Output(), "next in line") })
	gate.Open()
	require.NoError(t, newer.Wait().Err())
	assert.Equal(t, 25, queued.Wait().ExitCode)
	assert.Regexp(t, `has commit \w{40}, and version 2 of \S+ deployed the newer \w{40}`, queued.Output())
	s.assertAtRest("r0", "r1", "r2")

	// Neither a refresh nor an edit at the older commit is a deployment.
	const setting = "PULUMI_DIY_BACKEND_OLDER_COMMITS="
	s.succeed(ours.With(setting+"refuse"), "refresh", "--cwd", older)
	s.succeed(ours, "state", "protect", "--cwd", older, "--yes", urnOf("r0"))
	assert.Equal(t, 25, s.fail(ours.With(setting+"refuse"), "up", "--cwd", older).ExitCode)
	assert.Contains(t, s.fail(ours.With(setting+"never"), "up").Stderr, "use refuse-if-queued, refuse or allow")
	s.succeed(waiting(), "up", "--cwd", older)
	s.assertAtRest("r0", "r1")
}

func TestAHoldStopsEveryoneButItsHolder(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.S3, deployed)
	elsewhere := "PULUMI_HOME=" + t.TempDir()
	colleague := waiting().With(elsewhere)
	assert.Contains(t, s.fail(ours, "state", "lock").Stderr, "--reason")

	s.Program = sceneProgram(3)
	running, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), colleague, "up")
	queued := s.start(colleague, "up")
	s.awaitUnlessEnded(queued, func() bool { return strings.Contains(queued.Output(), "next in line") })
	held := s.succeed(ours, "state", "lock", "--reason", "moving\x1b[2J the database", "--json")
	assert.Contains(t, held.Stderr, "a run that began earlier goes on")
	assert.Regexp(t, lockedMessage+`(?s).*held by \S+@\S+ since \S+: moving\\x1b\[2J the database`, queued.Wait().Stderr)
	assert.NotContains(t, queued.Output(), "cancel")
	gate.Open()
	require.NoError(t, running.Wait().Err())

	s.succeed(colleague, "cancel", "--yes")
	assert.Contains(t, s.fail(upstream, "up").Stderr, lockedMessage)
	for _, args := range [][]string{
		{"destroy"}, {"stack", "rm", "--yes", "--force"}, {"state", "lock", "--reason", "mine"}, {"state", "unlock"}, s.journalArgs("recover", "--take-over"),
	} {
		assert.Contains(t, s.fail(colleague, args...).Stderr, "the database", args)
	}
	status := s.fail(colleague, s.journalArgs("status")...)
	assert.Equal(t, 19, status.ExitCode)
	assert.Contains(t, status.Stdout, ": held\n")
	assert.NotContains(t, status.Stdout, "pulumi ")

	s.Program = sceneProgram(4)
	s.killAt(testbed.Before(testbed.Create, "r3"), ours, "up")
	s.paste(ours, s.status("interrupted").Next[0])
	s.succeed(ours, "state", "lock", "--reason", "still moving the database")
	pass, err := os.ReadFile(parseJSON[struct{ PassFile string }](t, held.Stdout).PassFile)
	require.NoError(t, err)
	s.succeed(continuing().With(elsewhere, "PULUMI_DIY_BACKEND_HOLD_PASS="+string(pass)), "up")
	s.succeed(ours, "stack", "rename", "renamed")
	assert.Empty(t, s.keys(s.LockPrefix()))
	s.Name = "renamed"
	s.fail(colleague, "refresh")
	s.succeed(ours, "state", "unlock")
	s.succeed(colleague, "refresh")
}

func TestALockFileWithAReasonIsAHoldWhoeverWroteIt(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.put(s.LockPrefix()+"freeze.json", []byte(`{"username": "ops", "reason": "end of the year"}`))
	assert.Equal(t, 19, s.fail(ours, s.journalArgs("status")...).ExitCode)
	s.cancel()
	assert.Contains(t, s.fail(waiting(), "up").Stderr, "end of the year")
	s.succeed(ours, "state", "unlock", "--yes")
	s.succeed(ours, "up")
}
