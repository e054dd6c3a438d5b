package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random schedule")
	schedules = flag.Uint64("schedules", 0, "how many random schedules to run (default 2000, or 300 with -short)")
)

func TestMain(m *testing.M) {
	// The live heap is tiny, so the default would spend most of the time collecting.
	debug.SetGCPercent(1000)
	// Upstream's shared zstd encoder makes a channel on first use, which must not belong to one simulation.
	_, _ = checkpoint.Compress([]byte("{}"), encoding.CompressionZstd)
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// dice directs at random, in bursts: a race needs one actor to get far while another stands still.
type dice struct {
	*rand.Rand
	// One request in faultEvery has a fault, and one in switchEvery goes to any actor.
	faultEvery, switchEvery int
	current                 *actor
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (d *dice) next(ready []*request) (*request, fault) {
	// Requests that are overdue land soon, or else their delay would mean nothing.
	burst := slices.DeleteFunc(slices.Clone(ready), func(r *request) bool { return r.actor != d.current && r.reply != nil })
	if len(burst) == 0 || d.IntN(d.switchEvery) == 0 {
		burst = ready
	}
	chosen := pick(d.Rand, burst...)
	if chosen.reply != nil {
		d.current = chosen.actor
	}
	if d.IntN(d.faultEvery) == 0 {
		return chosen, pick(d.Rand, faults...)
	}
	return chosen, noFault
}

func (d *dice) delay() int { return 1 + d.IntN(pick(d.Rand, 10, 40, 120)) }

func randomSchedule(t *testing.T, seed uint64) *world {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 0))
	s := scenario{kind: pick(r, storeKinds...), attempts: pick(r, 1, 2, 3)}
	d := &dice{Rand: r, faultEvery: pick(r, 8, 20, 60), switchEvery: pick(r, 2, 8, 30)}
	updater := func() role { return pick(r, writer, writer, quitter)(r.IntN(4)) }

	if r.IntN(16) == 0 {
		// Processes that disagree on compression. Compressors are slow to start, so these are few and small.
		for range 3 + r.IntN(2) {
			compression := pick(r, encoding.CompressionNone, encoding.CompressionGzip, encoding.CompressionZstd)
			s.roles = append(s.roles, pick(r, editor, editor, editor, writer(1), quitter(1)).compressing(compression))
		}
		s.roles = append(s.roles, pick(r, reader, reader, recoverer, discarder))
		return simulate(t, fmt.Sprint("seed ", seed), seed, s, d)
	}

	s.roles = []role{pick(r, writer, quitter)(1 + r.IntN(4))}
	s.roles[0].options.RetainCheckpoints = r.IntN(4) == 0
	for range 2 + r.IntN(4) {
		s.roles = append(s.roles, pick(r,
			updater(), recoverer, recoverer, recoverer, discarder, discarder, reader, editor, remover, importer, restorer))
	}
	return simulate(t, fmt.Sprint("seed ", seed), seed, s, &staggered{dice: d, headStart: r.IntN(25)})
}

// staggered gives the first actor a head start, so that the others usually meet a journal.
type staggered struct {
	*dice
	headStart int
}

func (s *staggered) next(ready []*request) (*request, fault) {
	if s.headStart--; s.headStart >= 0 && ready[0].actor.index == 0 {
		ready = slices.DeleteFunc(ready, func(r *request) bool { return r.actor.index > 0 })
	}
	return s.dice.next(ready)
}

func TestRandomSchedules(t *testing.T) {
	count := *schedules
	if count == 0 {
		count = 2_000
		if testing.Short() {
			count = 300
		}
	}
	steps := 0
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		steps += len(randomSchedule(t, seed).steps)
	}
	t.Logf("%d schedules, %d steps", count, steps)
}

func TestASeedRepeatsItsSchedule(t *testing.T) {
	for seed := range uint64(30) {
		require.Equal(t, randomSchedule(t, seed).transcript(), randomSchedule(t, seed).transcript(), "seed %d", seed)
	}
}
