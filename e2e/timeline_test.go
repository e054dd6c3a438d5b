package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func assertFitsATerminal(t *testing.T, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		assert.LessOrEqual(t, len([]rune(strings.TrimRight(line, "\r\n"))), 80, line)
	}
}

func TestAVersionShowsWhereItsTimeWent(t *testing.T) {
	t.Parallel()
	s := newStack(t, servers.Files)
	long := strings.Repeat("a-long-name-", 10)
	s.Program.Resources = []testbed.Resource{{Name: "apart"}, {Name: "database"}, {Name: long, DependsOn: []string{"database"}}}
	apart := s.Provider.Hold(testbed.After(testbed.Create, "apart"))
	process, database := s.startUntil(testbed.Before(testbed.Create, "database"), ours, "up")
	s.await(process, apart.Reached())
	apart.Open()
	s.awaitUnlessEnded(process, func() bool { return len(process.Seen()) == 1 })
	database.Open()
	require.NoError(t, process.Wait().Err())

	_, timeline, found := strings.Cut(s.succeed(ours, "state", "log", "--version", "1").Stdout, "The slowest steps:")
	require.True(t, found)
	assert.Regexp(t, `Thing apart +\| *=+ *\|`, timeline)
	assert.Regexp(t, `Thing database +\| *#+ *\|`, timeline)
	assert.Regexp(t, `Thing a-long\S*\.\.\S+-name- \| *#+ *\|`, timeline)
	assert.Contains(t, timeline, "set the run's length: 2 steps")
	assert.Contains(t, timeline, "Storage took")
	assertFitsATerminal(t, timeline)
	assertFitsATerminal(t, s.succeed(ours, "state", "log").Stdout)

	version := parseJSON[struct {
		Steps []struct {
			URN            string
			StartMs, EndMs int
			Critical       bool
		}
		Timing struct{ TotalMs, ChainSteps int }
	}](t, s.succeed(ours, "state", "log", "--version", "1", "--json").Stdout)
	last := version.Steps[len(version.Steps)-1]
	assert.Equal(t, []any{urnOf(long), true, 2}, []any{last.URN, last.Critical, version.Timing.ChainSteps})
	assert.IsNonDecreasing(t, []int{1, last.StartMs, last.EndMs, version.Timing.TotalMs})
}

func TestFollowingALiveRunWithReadOnlyCredentials(t *testing.T) {
	t.Parallel()
	type ending struct {
		end      func(*stack, *testbed.Process)
		says     string
		exitCode int
	}
	subtests(t, map[string]ending{
		"succeeds": {func(*stack, *testbed.Process) {}, "The update succeeded, as version 2. Changes: +3", 0},
		"fails": {func(s *stack, _ *testbed.Process) {
			s.Provider.Fail(testbed.Before(testbed.Create, "r4"), errors.New("out of quota"))
		}, "The update failed, as version 2", 1},
		"is killed": {func(_ *stack, run *testbed.Process) { run.Kill(); run.Wait() }, "pulumi state journal recover --take-over", 21},
	}, func(t *testing.T, c ending) {
		s := stageOnMinIO(t, deployed)
		reader := ours.Bare().With(s.assume(role{mayList("*"), onObjects("Allow", "Get", "*")}.policy())...)
		follow := s.journalArgs("show", "--follow")
		assert.Contains(t, s.succeed(reader, follow...).Stdout, "no unfinished update")

		s.Program = sceneProgram(5)
		s.Program.Resources[4].DependsOn = []string{"r3"}
		run, gate := s.startUntil(testbed.Before(testbed.Create, "r3"), ours, "up")
		follower := s.start(reader, follow...)
		s.awaitUnlessEnded(follower, func() bool { return strings.Contains(follower.Output(), "begun   Thing r3") })
		c.end(s, run)
		gate.Open()

		result := follower.Wait()
		assert.Equal(t, c.exitCode, result.ExitCode)
		assert.Contains(t, result.Stdout, c.says)
		assert.Equal(t, 1, strings.Count(result.Stdout, "done    Thing r2"))
		if c.exitCode == 0 {
			assert.Contains(t, result.Stdout, "done    Thing r4")
			assertFitsATerminal(t, result.Stdout)
			s.assertAtRest("r0", "r1", "r2", "r3", "r4")
		}
	})
}

func TestWhoeverMeetsTheLockLearnsWhatItsHolderIsDoing(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(4)
	job := ours.With("GITLAB_CI=true", "CI_JOB_URL=https://ci.example.com/jobs/7")
	run, gate := s.startUntil(testbed.Before(testbed.Create, "r3"), job, "up")
	for _, result := range []testbed.Result{
		s.fail(ours, "up"), s.fail(ours.With("PULUMI_DIY_BACKEND_LOCK_TIMEOUT=1s"), "up"), s.fail(ours, s.journalArgs("status")...),
	} {
		assert.Contains(t, result.Output(), "1 done, 1 in flight; the oldest is the create of Thing r3, for ")
		assert.Contains(t, result.Output(), "https://ci.example.com/jobs/7")
	}
	for _, args := range [][]string{{"stack"}, {"stack", "output"}} {
		assert.Contains(t, s.succeed(ours, args...).Stderr, "This is the state from before it")
	}
	gate.Open()
	require.NoError(t, run.Wait().Err())
}
