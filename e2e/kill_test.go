package e2e

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// TestKillAudit kills the CLI at seeded points, recovers, audits the state and finishes the update. It reads
//
//	KILL_STORES  the stores, by name (default: all)
//	KILL_COUNT   the kills in all, shared evenly (default: 4 a store)
//	KILL_SEED    the first round's seed; each further round adds one (default: 1)
//
// A seed fixes the operation, the point and the way to recover, but not how the engine schedules its steps.
func TestKillAudit(t *testing.T) {
	t.Parallel()
	kinds := storesToKill(t)
	count := int(numberSetting(t, "KILL_COUNT", uint64(4*len(kinds))))
	require.Positive(t, count, "KILL_COUNT")
	nextSeed := numberSetting(t, "KILL_SEED", 1)

	rehearsals := rehearse(t)
	tally := &killTally{}
	t.Cleanup(func() { tally.print(os.Stdout, kinds) })
	for i, kind := range kinds {
		firstSeed, rounds := nextSeed, uint64((count+len(kinds)-1-i)/len(kinds))
		nextSeed += rounds
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			create := rehearsals[0]
			result, shape := newKiller(t, kind, create.before).interrupt(ours, create.operation, killPoint{})
			require.NoError(t, result.Err())
			for seed := firstSeed; seed < firstSeed+rounds; seed++ {
				t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
					t.Parallel()
					t.Logf("to repeat: make test-kill KILL_STORES=%s KILL_SEED=%d KILL_COUNT=1", kind, seed)
					playRound(t, kind, seed, rehearsals, shape, tally)
				})
			}
		})
	}
}

// rehearsal is an operation, and what an undisturbed run of it showed.
type rehearsal struct {
	operation
	before testbed.Image
	events int
	// after is what the provider holds at the end.
	after []testbed.Thing
}

// rehearse runs each operation once with upstream's CLI.
func rehearse(t *testing.T) []rehearsal {
	start := captureImage(newStack(t, servers.Files))
	var rehearsals []rehearsal
	for i, op := range operations() {
		k := newKiller(t, servers.Files, start)
		result, shape := k.interrupt(upstream.SkippingCheckpoints(), op, killPoint{})
		require.NoError(t, result.Err())
		rehearsals = append(rehearsals, rehearsal{op, start, shape.events, k.Provider.Things()})
		if i == 0 {
			start = captureImage(k.stack)
		}
	}
	return rehearsals
}

func captureImage(s *stack) testbed.Image {
	image, err := s.Capture(s.t.Context(), s.backend)
	require.NoError(s.t, err)
	return image
}

// parallelDiff is on for one seed in three, which no other choice's period divides.
func parallelDiff(seed uint64) string { return fmt.Sprint("PULUMI_PARALLEL_DIFF=", seed%3 == 0) }

// playRound is one kill and all that follows it.
func playRound(t *testing.T, kind servers.Kind, seed uint64, rehearsals []rehearsal, shape runShape, tally *killTally) {
	op := rehearsals[seed%uint64(len(rehearsals))]
	recovery := []string{byCommand, byNextUp}[seed/uint64(len(rehearsals))%2]
	shape.events = op.events

	s, killed := killOnce(t, kind, seed, op, shape, tally)
	stage := stageOf(s, op.before)
	assertNoSecretIsStored(s)
	s.cancel()

	audited := false
	audit := func(ctx context.Context) error {
		state, err := s.Checkpoint(ctx, s.backend)
		if err != nil {
			return err
		}
		audited = true
		assert.Empty(t, testbed.Audit(state, s.Provider.Things(), killed.Seen), "losses after a kill %s", stage)
		// The type has no way to search, so only an operator can settle a pending create.
		for _, thing := range testbed.Untracked(state, s.Provider.Things()) {
			s.Provider.Remove(thing.ID)
		}
		return nil
	}
	finish := op.operation
	if recovery == byCommand {
		s.recoverJournal()
		require.False(t, s.checkpoint().IsGuarded(), "recovery left the guard")
		require.NoError(t, audit(t.Context()))
	} else {
		// The program starts after recovery and before any change. With no resources, it destroys the stack's.
		finish.command, finish.program.OnStart = "up", audit
	}
	s.Program = finish.program
	finished := s.succeed(continuing().With(parallelDiff(seed)), finish.args()...)
	require.True(t, audited)

	final := s.checkpoint()
	assert.False(t, final.IsGuarded())
	final.PendingOperations = nil
	assert.Empty(t, testbed.Audit(final, s.Provider.Things(), finished.Seen), "losses after the update was finished")
	assert.Equal(t, describe(op.after), describe(s.Provider.Things()))
	assert.LessOrEqual(t, len(s.keys(s.JournalPrefix())), 1, "only a fence may stay, of %v", s.keys(s.JournalPrefix()))
	assert.Empty(t, s.keys(s.LockPrefix()))
	assertNoSecretIsStored(s)
	if !t.Failed() {
		tally.add(kind, allKills, op.name, stage, recovery)
	}
}

// killOnce tries points until one comes before the run's end: group commit makes the count of requests vary.
func killOnce(
	t *testing.T, kind servers.Kind, seed uint64, op rehearsal, shape runShape, tally *killTally,
) (*stack, testbed.Result) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range 20 {
		point := choosePoint(seed, random, shape)
		k := newKiller(t, kind, op.before)
		result, _ := k.interrupt(ours.With(parallelDiff(seed)), op.operation, point)
		if result.Killed {
			require.Less(t, result.Elapsed, patience, "the command hung")
			t.Logf("killed %s at %s", op.name, point)
			return k.stack, result
		}
		require.NoError(t, result.Err())
		tally.add(kind, missedRuns)
		shape.requestsAfter = max(1, shape.requestsAfter-1)
	}
	require.FailNow(t, "every run ended before its kill")
	return nil, testbed.Result{}
}

// stageOf tells from storage how far a killed run had come.
func stageOf(s *stack, before testbed.Image) string {
	switch {
	case s.checkpoint().IsGuarded():
		return whileGuarded
	case bytes.Equal(s.object(s.CheckpointKey()), before.Objects[s.CheckpointKey()]):
		return beforeGuard
	default:
		return afterCommit
	}
}

func assertNoSecretIsStored(s *stack) {
	s.t.Helper()
	keys, err := testbed.Search(s.t.Context(), s.backend, "", secretText)
	require.NoError(s.t, err)
	assert.Empty(s.t, keys, "these objects reveal a secret")
}

// describe leaves out ids, since a create that was repeated has another.
func describe(things []testbed.Thing) []string {
	var lines []string
	for _, thing := range things {
		inputs := maps.Clone(thing.Inputs)
		maps.DeleteFunc(inputs, func(property string, value any) bool {
			_, isID := value.(string)
			return isID && property != "note"
		})
		lines = append(lines, fmt.Sprint(thing.Name, inputs))
	}
	slices.Sort(lines)
	return lines
}

// The audit would be worthless if it passed a CLI that saves nothing until the end.
func TestKillAuditFailsWhenCheckpointsAreSkipped(t *testing.T) {
	t.Parallel()
	wants := map[string][]string{
		"create":  {"exists, but is neither in state nor pending", "the program saw"},
		"update":  {"the change is neither in state nor pending", "the program saw"},
		"replace": {"exists, but is neither in state nor pending", "the program saw"},
		"destroy": {"is gone, but is in state"},
	}
	for _, op := range rehearse(t) {
		k := newKiller(t, servers.S3, op.before)
		killed, _ := k.interrupt(upstream.SkippingCheckpoints(), op.operation, killPoint{events: op.events - 1})
		require.True(t, killed.Killed)
		losses := strings.Join(testbed.Audit(k.checkpoint(), k.Provider.Things(), killed.Seen), "\n")
		for _, want := range wants[op.name] {
			assert.Contains(t, losses, want, op.name)
		}
	}
}

// The search for secrets would be worthless if it could not read a journal.
func TestKillAuditReadsInsideTheJournal(t *testing.T) {
	t.Parallel()
	empty := captureImage(newStack(t, servers.Files))
	for _, kind := range storesToKill(t) {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newKiller(t, kind, empty).stack
			s.Program = workload(1, 1)
			s.killAt(testbed.Before(testbed.Create, "record"), ours, "up")
			keys, err := testbed.Search(t.Context(), s.backend, s.JournalPrefix(), plainText)
			require.NoError(t, err)
			assert.NotEmpty(t, keys)
			assertNoSecretIsStored(s)
		})
	}
}

func storesToKill(t *testing.T) []servers.Kind {
	var kinds []servers.Kind
	for _, name := range strings.Fields(strings.ReplaceAll(strings.ToLower(os.Getenv("KILL_STORES")), ",", " ")) {
		require.Contains(t, servers.Kinds(), servers.Kind(name), "KILL_STORES")
		kinds = append(kinds, servers.Kind(name))
	}
	if kinds == nil {
		return servers.Kinds()
	}
	return kinds
}

func numberSetting(t *testing.T, name string, fallback uint64) uint64 {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return fallback
	}
	number, err := strconv.ParseUint(text, 10, 63)
	require.NoError(t, err, "%s must be a whole number", name)
	return number
}
