package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const (
	exitPending = 23
	policyIs    = "PULUMI_DIY_BACKEND_PENDING_CREATES="
)

// resolving spares a cloud that shows everything at once the usual wait.
func resolving() testbed.CLI { return ours.With("PULUMI_DIY_BACKEND_PENDING_WAIT=1ms") }

// continuing goes past pending creates as upstream does. Nothing can find what one of testbed.ResourceType made.
func continuing() testbed.CLI { return ours.With(policyIs + "continue") }

// nextJob is set up as the docs advise for CI.
func nextJob() testbed.CLI { return resolving().With("PULUMI_DIY_BACKEND_LOCK_TIMEOUT=10m") }

func kindResources(kind testbed.Kind, count int) []testbed.Resource {
	resources := testbed.Resources(count, testbed.Values{"password": testbed.Secret(scenePassword), "group": "blue"})
	for i := range resources {
		resources[i].Kind, resources[i].Inputs["purpose"] = kind, fmt.Sprint("purpose ", i)
		switch kind {
		case testbed.Fixed, testbed.Applied:
			resources[i].Inputs["name"] = fmt.Sprint("site", i)
		case testbed.Dynamic:
			resources[i].Inputs["__provider"] = testbed.Secret("exports.handler = …")
		}
	}
	return resources
}

func kindIDs(state testbed.State) (ids []string) {
	for _, resource := range state.Resources {
		if strings.HasPrefix(string(resource.Type), "testbed:kinds:") {
			ids = append(ids, string(resource.ID))
		}
	}
	return ids
}

// assertStateIsCloud checks that the state has each of the stack's resources and nothing else.
func (s *stack) assertStateIsCloud(count int) {
	s.t.Helper()
	var ids []string
	for _, thing := range keep(s.Provider.Things(), func(thing testbed.Thing) bool { return !thing.IsForeign }) {
		ids = append(ids, thing.ID)
	}
	assert.Len(s.t, ids, count)
	assert.ElementsMatch(s.t, ids, kindIDs(s.checkpoint()))
	assert.False(s.t, testbed.Reveals(s.object(s.CheckpointKey()), scenePassword))
}

func (s *stack) idOf(name string) string {
	s.t.Helper()
	found := keep(s.Provider.Things(), func(thing testbed.Thing) bool { return thing.Name == name })
	require.Len(s.t, found, 1)
	return found[0].ID
}

// crashed returns an unlocked stack that has r0, and whose update was killed with the creates of r1, r2 and r3 pending.
// The provider has made r1 and r2.
func crashed(t *testing.T, cli testbed.CLI, kind testbed.Kind) *stack {
	s := newStack(t, servers.Files)
	s.Program.Resources = kindResources(kind, 4)
	for i := 1; i < 4; i++ {
		s.Program.Resources[i].DependsOn = []string{"r0"}
	}
	gate := testbed.NewGate()
	defer s.Provider.On(func(e testbed.Event) bool {
		return testbed.After(testbed.Create, "r1", "r2")(e) || testbed.Before(testbed.Create, "r3")(e)
	}, func(ctx context.Context, _ testbed.Event) error { return gate.Pass(ctx) })()
	process := s.start(cli, "up", "--parallel", "8")
	s.awaitUnlessEnded(process, func() bool { return gate.Arrivals() == 3 })
	process.Kill()
	process.Wait()
	s.remove(s.keys(s.LockPrefix())...)
	return s
}

type pendingJSON struct {
	Written    bool
	Operations []struct {
		Operation, URN, ID, Verdict, Action string
		Inputs                              map[string]any
		Candidates, Evidence                []string
	}
}

// actions gives "name action" for each operation, sorted.
func (p pendingJSON) actions() (actions []string) {
	for _, op := range p.Operations {
		actions = append(actions, op.URN[strings.LastIndex(op.URN, ":")+1:]+" "+op.Action)
	}
	slices.Sort(actions)
	return actions
}

func (s *stack) pendingCreates() []string {
	return s.checkpoint().Pending(apitype.OperationTypeCreating)
}

// answer runs a command on a terminal, given each prompt and then its answer. The command must succeed.
func (s *stack) answer(args []string, dialogue ...string) {
	s.t.Helper()
	process, keyboard := s.startOnTerminal(resolving(), args...)
	for exchange := range slices.Chunk(dialogue, 2) {
		s.awaitUnlessEnded(process, func() bool { return strings.Contains(process.Output(), exchange[0]) })
		_, _ = keyboard.WriteString(exchange[1]) // If the command has ended, its result says why.
	}
	require.NoError(s.t, process.Wait().Err())
}

func TestOneCommandSettlesWhatARunLeft(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"journaling": ours, "not journaling": ours.WithoutJournal()}, func(t *testing.T, cli testbed.CLI) {
		s := crashed(t, cli, testbed.Dynamic)
		var changes atomic.Int64
		s.Provider.On(testbed.Changes, func(context.Context, testbed.Event) error { changes.Add(1); return nil })
		stored := s.contents("")

		listed := s.succeed(ours.Bare(), "state", "pending", "list", "--json", "--stack", s.FullName()).Stdout
		assert.NotContains(t, listed, "ciphertext")
		var candidates []string
		for _, op := range parseJSON[pendingJSON](t, listed).Operations {
			assert.Equal(t, "[secret]", op.Inputs["password"])
			candidates = append(candidates, op.Candidates...)
		}
		assert.Subset(t, candidates, []string{s.idOf("r1"), s.idOf("r2")})
		dry := parseJSON[pendingJSON](t, s.succeed(resolving(), "state", "pending", "resolve", "--dry-run", "--json").Stdout)
		assert.Equal(t, []string{"r1 adopt", "r2 adopt", "r3 clear"}, dry.actions())
		assert.False(t, dry.Written)
		assert.Equal(t, stored, s.contents(""))

		assert.Contains(t, s.fail(resolving(), "state", "pending", "resolve").Stderr, "pass --yes")
		status := parseJSON[struct {
			Status         string
			PendingCreates int
			Next           []string
		}](t, s.succeed(ours.Bare(), s.journalArgs("status", "--json")...).Stdout)
		assert.Equal(t, "clean", status.Status)
		assert.Equal(t, 3, status.PendingCreates)
		require.Len(t, status.Next, 1)
		assert.Equal(t, status.Next, printedCommands(s.succeed(continuing(), "preview").Output()))

		assert.Contains(t, s.paste(resolving(), status.Next[0]).Stdout, "2 adopted, 1 cleared")
		assert.Zero(t, changes.Load())
		assert.Empty(t, s.checkpoint().PendingOperations)
		s.Program.Resources = s.Program.Resources[:3]
		s.succeed(upstream, "up", "--expect-no-changes")
		s.assertStateIsCloud(3)
	})
}

func TestContinuingLeavesSparesThatOnlyAPersonHasDeleted(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Generated)
	output := s.succeed(continuing(), "up").Output()
	assert.Contains(t, output, "with 3 pending operations")
	assert.NotContains(t, output, "pulumi refresh")
	assert.Len(t, s.Provider.Things(), 6, "upstream's way makes two of them twice")

	assert.Equal(t, exitPending, s.run(resolving(), strings.Fields(printedCommands(output)[0])[1:]...).ExitCode)
	output = s.succeed(resolving(), "up").Output()
	assert.Len(t, s.Provider.Things(), 6)
	for _, command := range keep(printedCommands(output), func(command string) bool { return strings.Contains(command, "pending delete") }) {
		s.paste(ours.With("PULUMI_SKIP_CONFIRMATIONS=true"), command)
	}
	s.succeed(ours, "up")
	s.assertStateIsCloud(4)
	assert.Empty(t, s.checkpoint().PendingOperations)
}

func TestAJobStopsUntilTheCreatesAreSettled(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Opaque)
	things := s.Provider.Things()
	for _, job := range []struct {
		cli  testbed.CLI
		args []string
	}{
		{nextJob(), []string{"up"}},
		{nextJob().WithoutJournal(), []string{"up", "--skip-preview=false"}},
		{resolving(), []string{"up"}},
		{resolving().With(policyIs + "adopt"), []string{"up"}},
		{resolving(), []string{"destroy", "--remove"}},
		{ours.With(policyIs + "stop"), []string{"destroy", "--skip-preview=false"}},
		{resolving(), []string{"state", "pending", "resolve", "--yes"}},
	} {
		result := s.run(job.cli, job.args...)
		require.Equal(t, exitPending, result.ExitCode, result)
		require.NotEmpty(t, printedCommands(result.Output()))
		assert.Contains(t, printedCommands(result.Output())[0], "pulumi state pending ")
		assert.Equal(t, things, s.Provider.Things())
		assert.Empty(t, s.keys(s.LockPrefix()))
	}

	wrong := s.file("wrong.csv", fmt.Appendf(nil, "r1,%s\nr2,res-none\n", s.idOf("r1")))
	assert.Contains(t, s.fail(ours, "state", "pending", "adopt", "--yes", "--file", wrong).Stderr, "res-none cannot be adopted")
	assert.Equal(t, []string{"r1", "r2", "r3"}, s.pendingCreates())

	urn := strings.Replace(string(s.checkpoint().Resource("r0").URN), "::r0", "::r1", 1)
	s.succeed(ours, "state", "pending", "adopt", "--yes", "--file", s.file("ids.csv", fmt.Appendf(nil, "\ufeffURN;ID\r\n%s;%s\r\n", urn, s.idOf("r1"))))
	s.succeed(ours.WithoutJournal(), "state", "pending", "adopt", "r2", s.idOf("r2"), "--yes")
	s.succeed(ours.Bare(), "state", "pending", "clear", "--all", "--yes", "--stack", s.FullName())
	assert.Contains(t, s.succeed(nextJob(), "up").Stdout, "+ 1 created")
	s.assertStateIsCloud(4)
}

func TestAMatchIsAdoptedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(*stack){
		"by the setting": func(s *stack) {
			result := s.run(nextJob(), "up", "--continue-on-error")
			assert.Equal(s.t, exitPending, result.ExitCode)
			assert.Contains(s.t, result.Output(), "already exists")
			assert.Equal(s.t, []string{"r1", "r2"}, s.pendingCreates())
			s.succeed(nextJob().With(policyIs+"adopt"), "up")
		},
		"by the flag": func(s *stack) {
			result := s.run(resolving(), "state", "pending", "resolve", "--yes", "--json")
			assert.Equal(s.t, exitPending, result.ExitCode)
			assert.Equal(s.t, []string{"r1 leave", "r2 leave", "r3 clear"}, parseJSON[pendingJSON](s.t, result.Stdout).actions())
			s.succeed(resolving(), "state", "pending", "resolve", "--yes", "--adopt-matches")
		},
		"at the prompt": func(s *stack) {
			s.answer([]string{"state", "pending", "resolve"},
				"site1 this stack's own", "adopt\r", "site2 this stack's own", "adopt\r", "Please confirm", "yes\n")
		},
	}, func(t *testing.T, ask func(*stack)) {
		s := crashed(t, ours, testbed.Fixed)
		ask(s)
		assert.Empty(t, s.pendingCreates())
		assert.Subset(t, kindIDs(s.checkpoint()), []string{"site1", "site2"})
	})
}

func TestRefreshAdoptsTheIDsThatItIsGiven(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"journaling": ours, "not journaling": ours.WithoutJournal()}, func(t *testing.T, cli testbed.CLI) {
		s := crashed(t, ours, testbed.Opaque)
		const flag, urn = "--import-pending-creates", "urn:pulumi:dev::project::testbed:kinds:Opaque::"
		refused := s.fail(cli, "refresh", flag, urn+"r1", flag, s.idOf("r1"), flag, urn+"r2", flag, "res-none")
		assert.Contains(t, refused.Stderr, "res-none cannot be adopted")
		assert.Equal(t, []string{"r2", "r3"}, s.pendingCreates())

		s.succeed(cli, "refresh", flag, urn+"r2", flag, s.idOf("r2"), "--clear-pending-creates")
		assert.Empty(t, s.checkpoint().PendingOperations)
		s.assertStateIsCloud(3)
	})
}

func TestThePromptOfRefreshAdopts(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Opaque)
	s.succeed(ours, "state", "pending", "clear", "r2", "r3", "--yes")
	// A prompt for a line asks the terminal twice where its cursor is, and keeps only what is typed before a reply.
	const whereIsTheCursor, cursor = "\x1b[6n", "\x1b[24;80R"
	process, keyboard := s.startOnTerminal(ours, "refresh", "--skip-preview")
	for _, step := range []struct {
		prompt string
		count  int
		answer string
	}{
		{whereIsTheCursor, 1, cursor}, {whereIsTheCursor, 2, "y\r" + cursor}, // Whether it may edit the state.
		{"Options for pending CREATE", 1, "import\r"},
		{whereIsTheCursor, 3, cursor}, {whereIsTheCursor, 4, s.idOf("r1") + "\r" + cursor},
	} {
		s.awaitUnlessEnded(process, func() bool { return strings.Count(process.Output(), step.prompt) >= step.count })
		_, _ = keyboard.WriteString(step.answer)
	}
	require.NoError(t, process.Wait().Err())
	assert.Contains(t, kindIDs(s.checkpoint()), s.idOf("r1"))
	assert.Empty(t, s.checkpoint().PendingOperations)
}

func TestDestroyDeletesWhatAPendingCreateMade(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Composite)
	s.succeed(nextJob(), "destroy", "--skip-preview=false")
	assert.Empty(t, s.Provider.Things())
	assert.Empty(t, s.checkpoint().PendingOperations)
}

func TestDestroyLeavesWhatUpstreamsUpdateHasGonePast(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours, testbed.Generated)
	s.succeed(ours, s.journalArgs("recover", "--take-over")...)
	s.Program.Resources = nil
	s.succeed(upstream, "up")
	left := s.Provider.Things()
	require.NotEmpty(t, left)
	assert.Equal(t, exitPending, s.fail(nextJob(), "destroy").ExitCode)
	assert.Equal(t, left, s.Provider.Things())
}

func TestASignalEndsTheLookUpsAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := crashed(t, upstream, testbed.Generated)
	before := s.contents("")
	process, _ := s.startUntil(testbed.Before(testbed.Read), nextJob(), "up", "--skip-preview=false")
	require.NoError(t, process.Signal(syscall.SIGTERM))
	assert.NotZero(t, process.Wait().ExitCode)
	assert.Equal(t, before, s.contents(""))
}

func TestAStateThatChangesDuringTheLookUpsIsNotOverwritten(t *testing.T) {
	t.Parallel()
	s := crashed(t, ours.WithoutJournal(), testbed.Generated)
	process, gate := s.startUntil(testbed.Before(testbed.Read), resolving().WithoutJournal(), "state", "pending", "resolve", "--yes")
	s.rewrite(s.CheckpointKey(), "purpose 0", "edited by hand")
	edited := s.object(s.CheckpointKey())
	gate.Open()
	assert.Contains(t, process.Wait().Stderr, "it was not overwritten")
	assert.Equal(t, edited, s.object(s.CheckpointKey()))
}
