package e2e

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

type stepJSON struct{ Operation, Outcome, URN, ID string }

// replayJSON is what show and recover print.
type replayJSON struct {
	Stack          string
	Journal        *journalJSON
	Steps, Pending []stepJSON
	Recovered      bool
}

type journalJSON struct {
	Epoch, Kind, User, Host, StartedAt         string
	PID, Entries, Resources, PendingOperations int
}

var (
	sceneDone    = stepJSON{"create", "done", urnOf("r2"), "r2-1"}
	scenePending = []stepJSON{{"create", "pending", urnOf("r3"), ""}, {"create", "pending", urnOf("r4"), ""}}
)

// assertRecovered checks for the state that the unfinished scene recovers to.
func (s *stack) assertRecovered() {
	s.t.Helper()
	state := s.checkpoint()
	assert.False(s.t, state.IsGuarded())
	assert.Equal(s.t, []string{"r0", "r1", "r2"}, state.Names())
	assert.Equal(s.t, []string{"r3", "r4"}, state.Pending(apitype.OperationTypeCreating))
}

func TestRecoverDryRunThenForRealThenAgain(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, unfinished)

	dry := parseJSON[replayJSON](t, s.succeed(ours.Bare(), s.journalArgs("recover", "--dry-run", "--json")...).Stdout)
	assert.Empty(t, tap.takeWrites())
	assert.False(t, dry.Recovered)
	assert.Contains(t, dry.Steps, sceneDone)
	assert.ElementsMatch(t, scenePending, dry.Pending)

	done := parseJSON[replayJSON](t, s.succeed(ours.Bare(), s.journalArgs("recover", "--json")...).Stdout)
	dry.Recovered = true
	assert.Equal(t, dry, done)
	s.assertRecovered()
	assert.Contains(t, s.succeed(ours, "stack", "history").Stdout, "Recovered from the journal of an interrupted update")

	after := s.contents("")
	assert.Equal(t, s.FullName()+" has no unfinished update.\n", s.recoverJournal().Stdout)
	assert.Equal(t, after, s.contents(""))
}

func TestRecoverPrintsCommandsThatSettlePendingCreates(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)

	commands := printedCommands(s.recoverJournal().Stdout)
	require.Equal(t, []string{"pulumi state pending resolve --yes --stack " + s.FullName()}, commands)
	// This provider's ids end in a count, so a match needs asking, and nothing shows that r4 is absent.
	result := s.run(resolving(), append(strings.Fields(commands[0])[1:], "--adopt-matches")...)
	assert.Equal(t, exitPending, result.ExitCode)
	s.succeed(ours, "state", "pending", "clear", urnOf("r4"), "--yes")
	s.assertAtRest("r0", "r1", "r2", "r3")

	s.succeed(ours, "up")
	s.assertAtRest("r0", "r1", "r2", "r3", "r4")
}

func TestRecoveryDoesNotDependOnTheSetting(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]string{
		"off":      "PULUMI_DIY_BACKEND_JOURNALING=false",
		"unset":    "PULUMI_DIY_BACKEND_JOURNALING=",
		"disabled": "PULUMI_DISABLE_JOURNALING=true",
	}, func(t *testing.T, setting string) {
		s, tap := stageTapped(t, unfinished)
		s.Program = sceneProgram(3)
		s.Program.Resources[2].Inputs["size"] = 2
		old := s.keys(s.JournalPrefix())[0]

		assert.Contains(t, s.succeed(ours.With(setting), "up").Output(), "Recovered "+s.FullName())
		s.assertRecovered()
		assert.Equal(t, "r2-1", string(s.checkpoint().Resource("r2").ID))
		assert.EqualValues(t, 2, s.checkpoint().Resource("r2").Outputs["size"])
		for _, write := range tap.takeWrites() {
			if strings.Contains(write.path, s.JournalPrefix()) {
				assert.Contains(t, write.path, old[:strings.LastIndex(old, "/")], "a new journal was begun")
			}
		}
	})
}
