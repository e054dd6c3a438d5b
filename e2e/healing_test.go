package e2e

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// revertedReplacement returns a stack whose r0 was killed in its replacement, and whose program is as it was before.
func revertedReplacement(t *testing.T, cli testbed.CLI) (s *stack, original string) {
	s = newStack(t, servers.Files)
	s.Program.Resources = kindResources(testbed.Generated, 1)
	inputs := s.Program.Resources[0].Inputs
	inputs["replace"] = "blue"
	s.succeed(cli, "up")
	original, inputs["replace"] = s.idOf("r0"), "green"
	s.killAt(testbed.After(testbed.Create), cli, "up")
	s.remove(s.keys(s.LockPrefix())...)
	inputs["replace"] = "blue"
	return s, original
}

func (s *stack) countChanges() *atomic.Int64 {
	var changes atomic.Int64
	s.Provider.On(testbed.Changes, func(context.Context, testbed.Event) error { changes.Add(1); return nil })
	return &changes
}

func TestARevertedReplacementDeletesNothing(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"ours": ours, "upstream's": upstream}, func(t *testing.T, cli testbed.CLI) {
		s, original := revertedReplacement(t, cli)
		changes, plan := s.countChanges(), filepath.Join(t.TempDir(), "plan.json")
		if s.checkpoint().IsGuarded() {
			for _, gate := range []string{"--expect-no-changes", "--save-plan=" + plan} {
				assert.Contains(t, s.fail(ours, "preview", gate).Stderr, "unfinished update")
			}
			assert.Contains(t, s.succeed(ours, "preview").Stderr, "state from before it")
			s.recoverJournal()
		} else {
			s.succeed(upstream, "up")
		}
		s.succeed(ours, "preview", "--expect-no-changes", "--save-plan", plan)
		output := s.succeed(nextJob(), "up", "--plan", plan, "--expect-no-changes").Output()
		assert.Contains(t, output, "keeps 1 pending create")
		assert.Zero(t, changes.Load())
		assert.Equal(t, []string{original}, kindIDs(s.checkpoint()))

		// Later runs have gone past it, so not even a destroy takes it.
		assert.Equal(t, exitPending, s.run(nextJob(), "destroy", "--remove").ExitCode)
		require.Len(t, s.Provider.Things(), 1)
		s.succeed(ours, "state", "pending", "delete", "--yes", "r0", s.idOf("r0"))
		s.succeed(ours, "destroy", "--remove")
		assert.Empty(t, s.Provider.Things())
	})
}

func TestALeftoverCanBeDeletedAfterItsProviderHasLeftTheState(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Generated)
	s.Program.Resources = nil
	commands := keep(printedCommands(s.succeed(nextJob(), "up").Output()), func(command string) bool { return strings.Contains(command, "pending delete") })
	require.Len(t, commands, 2)
	assert.Equal(t, []string{"r1", "r2"}, s.pendingCreates())
	assert.Len(t, s.checkpoint().Resources, 1)
	for _, command := range commands {
		s.paste(ours.With("PULUMI_SKIP_CONFIRMATIONS=true"), command)
	}
	assert.Empty(t, s.Provider.Things())
	assert.Empty(t, s.pendingCreates())
	assert.Len(t, s.checkpoint().Resources, 1)
}

func TestAnAdoptedReplacementWaitsForTheProgram(t *testing.T) {
	t.Parallel()
	s, original := revertedReplacement(t, ours)
	assert.Contains(t, s.succeed(resolving(), "state", "pending", "resolve", "--yes").Stdout, "stays pending with its id")
	s.succeed(ours, "up", "--expect-no-changes")
	assert.Equal(t, []string{original}, kindIDs(s.checkpoint()))

	s.Program.Resources[0].Inputs["replace"] = "green"
	s.succeed(ours, "state", "protect", "--all", "--yes")
	s.Program.Resources[0].Protect = true
	assert.Contains(t, s.fail(ours, "up").Output(), "marked for protection")
	s.Program.Resources[0].Protect = false
	s.succeed(ours, "state", "unprotect", "--all", "--yes")
	assert.Contains(t, s.succeed(ours, "up").Output(), "which an interrupted run made")
	s.assertStateIsCloud(1)
}

func TestThePreviewThePlanAndTargetsBindWhatIsResumed(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Generated)
	s.recoverJournal()
	stored, plan := s.contents(""), filepath.Join(t.TempDir(), "plan.json")
	assert.Contains(t, s.succeed(resolving(), "preview", "--save-plan", plan).Stdout, "takes "+s.idOf("r1"))
	process, keyboard := s.startOnTerminal(resolving(), "up", "--yes=false", "--skip-preview=false")
	s.awaitOutput(process, "perform this update")
	_, _ = keyboard.WriteString("no\r") // If the command has ended, its result says why.
	assert.Regexp(t, "(?s)takes "+s.idOf("r1")+".*confirmation declined", process.Wait().Output())
	assert.Equal(t, stored, s.contents(""))

	image := captureImage(s)
	s.succeed(resolving(), "up", "--plan", plan)
	s.assertStateIsCloud(4)
	assert.Empty(t, s.checkpoint().PendingOperations)

	require.NoError(t, s.Restore(t.Context(), image, s.backend))
	s.succeed(resolving(), "up", "--target", "**r1")
	assert.Equal(t, []string{"r0", "r1"}, s.checkpoint().Names())
	assert.Equal(t, []string{"r2", "r3"}, s.pendingCreates())
}

func TestACreateIsResumedUnderItsNewName(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Generated)
	made := s.idOf("r1")
	for i := 1; i < 4; i++ {
		renamed := &s.Program.Resources[i]
		renamed.Name, renamed.Aliases = "new-"+renamed.Name, []string{renamed.Name}
	}
	s.killAt(testbed.After(testbed.Create, "new-r3"), resolving(), "up")
	assert.NotContains(t, s.succeed(nextJob(), "up").Output(), "pending create")
	s.assertStateIsCloud(4)
	assert.Contains(t, kindIDs(s.checkpoint()), made)
	assert.Empty(t, s.checkpoint().PendingOperations)
	s.succeed(upstream, "preview", "--expect-no-changes")
}

func TestNoRunInTheWrongAccountDropsAPendingCreate(t *testing.T) {
	t.Parallel()
	runs := map[string][]string{"destroy": {"destroy"}, "refresh": {"refresh"}, "up": {"up", "--refresh"}}
	subtests(t, runs, func(t *testing.T, command []string) {
		s := crashed(t, ours, testbed.Generated)
		for _, thing := range s.Provider.Things() {
			s.Provider.Remove(thing.ID)
		}
		for _, args := range [][]string{command, command, {"state", "pending", "resolve", "--yes"}, {"up"}} {
			if code := s.run(resolving(), args...).ExitCode; args[0] != "refresh" {
				assert.Equal(t, exitPending, code, args)
			}
			require.Equal(t, []string{"r1", "r2", "r3"}, s.pendingCreates(), args)
		}
	})
}

func TestWhatUpstreamMakesInTheWrongAccountSettlesNothing(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Generated)
	for _, thing := range s.Provider.Things() {
		s.Provider.Remove(thing.ID)
	}
	s.succeed(ours, "state", "journal", "recover", "--yes")
	s.succeed(upstream, "up")
	s.succeed(resolving(), "up")
	s.run(ours, "state", "pending", "resolve", "--yes")
	assert.Equal(t, []string{"r1", "r2", "r3"}, s.pendingCreates())
}

func TestALeftoverIsDeletedOnlyWithAYesAndKeepsItsRecordUntilThen(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Applied)
	s.Program.Resources = s.Program.Resources[:1]
	s.succeed(resolving(), "up")
	things, command := s.Provider.Things(), []string{"state", "pending", "delete", "r1", s.idOf("r1")}

	assert.Contains(t, s.fail(ours, command...).Stderr, "--yes")
	command = append(command, "--yes")
	s.succeed(ours, append(command, "--dry-run")...)
	assert.Contains(t, s.fail(ours, "state", "pending", "delete", "--yes", "r1", s.idOf("r0")).Stderr, "the state has it as")
	assert.Contains(t, s.fail(ours, "state", "pending", "delete", "--yes", "r1", s.idOf("r2")).Stderr, "was not deleted")
	mend := s.Provider.Fail(testbed.Before(testbed.Delete), assert.AnError)
	s.fail(ours, command...)
	mend()
	s.killAt(testbed.Before(testbed.Delete), ours, command...)
	s.cancel()
	assert.Equal(t, things, s.Provider.Things())
	assert.Equal(t, []string{"r1", "r2"}, s.pendingCreates())

	s.succeed(ours, command...)
	assert.Equal(t, []string{"r0", "r2"}, s.Provider.Names())
	assert.Equal(t, []string{"r2"}, s.pendingCreates())
}

func TestAKillWhileHealingHealsToo(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"journaling": resolving(), "not journaling": resolving().WithoutJournal()}, func(t *testing.T, cli testbed.CLI) {
		s := crashed(t, cli, testbed.Composite)
		s.killAt(testbed.After(testbed.Create, "r3"), cli, "up")
		s.cancel()
		s.succeed(cli, "up")
		s.assertStateIsCloud(4)
		assert.Empty(t, s.checkpoint().PendingOperations)
		s.succeed(upstream, "preview", "--expect-no-changes")
	})
}

func TestACreateWhoseProviderDiesStaysPending(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"journaling": resolving(), "not journaling": resolving().WithoutJournal()}, func(t *testing.T, cli testbed.CLI) {
		s := newStack(t, servers.Files)
		s.Program.Resources = kindResources(testbed.Generated, 1)
		revive := s.Provider.Fail(testbed.After(testbed.Create), status.Error(codes.Unavailable, "error reading from server: EOF"))
		s.fail(cli, "up")
		assert.Equal(t, []string{"r0"}, s.pendingCreates())
		revive()
		s.succeed(cli, "up")
		s.assertStateIsCloud(1)
	})
}

func TestOnATerminalUpAsksWhatItCannotTell(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Listed)
	s.succeed(ours, "state", "pending", "adopt", "r2", s.idOf("r2"), "--yes")
	s.answer([]string{"up", "--yes=false", "--skip-preview=false"}, "run make r1", "take\r", "perform this update", "yes\r")
	s.assertStateIsCloud(4)
	assert.Empty(t, s.checkpoint().PendingOperations)
}

func TestARevertedUpdateIsUndoneEvenAfterARunThatFails(t *testing.T) {
	t.Parallel()
	s := newStack(t, servers.Files)
	s.Program.Resources = testbed.Resources(2, testbed.Values{"access": "private"})
	s.succeed(ours, "up")
	s.Program.Resources[0].Inputs["access"] = "public"
	s.killAt(testbed.After(testbed.Update), ours, "up")
	s.Program.Resources[0].Inputs["access"] = "private"
	s.killAt(testbed.Before(testbed.Read), nextJob(), "up")
	s.succeed(nextJob(), "up", "--target", "**r1")
	s.succeed(nextJob(), "up")
	assert.Equal(t, "private", s.Provider.Things()[0].Inputs["access"])
	s.succeed(upstream, "preview", "--expect-no-changes")
}

func TestAnotherStacksFixedNameIsNeverAdopted(t *testing.T) {
	t.Parallel()
	s := newStack(t, servers.Files)
	s.Program.Resources = kindResources(testbed.Fixed, 1)
	s.Program.Resources[0].Inputs["name"] = "r0-7dc859f"
	_, err := s.Provider.AddForeign(testbed.Fixed, s.Program.Resources[0].Inputs)
	require.NoError(t, err)
	s.killAt(testbed.Before(testbed.Create), ours, "up")
	for _, args := range [][]string{{"up"}, {"destroy", "--remove"}, {"destroy", "--remove", "--skip-preview=false"}} {
		assert.Equal(t, exitPending, s.run(nextJob(), args...).ExitCode)
		assert.Len(t, s.Provider.Things(), 1)
		assert.Equal(t, []string{"r0"}, s.pendingCreates())
	}
	s.succeed(ours, "state", "pending", "clear", "r0", "--yes")
	s.succeed(ours, "destroy", "--remove")
	assert.Len(t, s.Provider.Things(), 1)
}

func TestEveryWriteOfStateKeepsPendingCreates(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(*stack){
		"export and import": func(s *stack) {
			s.recoverJournal()
			s.succeed(ours, "stack", "import", "--file", s.file("export.json", []byte(s.succeed(ours, "stack", "export").Stdout)))
		},
		"a move": func(s *stack) {
			s.succeed(ours, "stack", "init", "other", "--no-select")
			s.succeed(ours, "state", "move", "--yes", "--dest", "other", string(s.export(ours).Resource("aside").URN))
			s.Program.Resources = slices.DeleteFunc(s.Program.Resources, func(r testbed.Resource) bool { return r.Name == "aside" })
			s.Provider.Remove(s.idOf("aside"))
		},
		"a discard": func(s *stack) { s.succeed(ours, s.journalArgs("discard", "--yes")...) },
		"upstream's CLI": func(s *stack) {
			s.recoverJournal()
			s.succeed(upstream, "refresh")
		},
	}, func(t *testing.T, write func(*stack)) {
		s := crashed(t, ours, testbed.Generated)
		if strings.HasSuffix(t.Name(), "move") {
			s.Program.Resources = append(s.Program.Resources, testbed.Resource{Name: "aside"})
			s.succeed(ours, "up", "--target", "**aside")
		}
		write(s)
		assert.Subset(t, s.pendingCreates(), []string{"r1", "r2"})
		s.succeed(resolving(), "up")
		s.assertStateIsCloud(4)
		assert.Empty(t, s.checkpoint().PendingOperations)
	})
}
