package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var (
	dropInSeed      = flag.Uint64("dropin-seed", 1, "the seed of the first sequence that both CLIs play")
	dropInSequences = flag.Uint64("dropin-sequences", 2, "how many sequences they play")
	dropInMoves     = flag.Int("dropin-moves", 14, "how many moves each has")
)

// match plays each move in upstream's world and in ours, and fails at a difference that is not listed.
type match struct {
	t              *testing.T
	random         *rand.Rand
	upstream, ours *world
	// continues is set if ours has been told to treat pending creates as upstream does.
	continues bool
	// liveOn is the stack of the live update, and wasCancelled says that its lock has been removed.
	liveOn       string
	wasCancelled bool
	// pendingAtStart is what was pending when it began.
	pendingAtStart []string
	moves          int
	transcript     []string
	tally          *dropInTally
}

type dropInTally struct {
	sync.Mutex
	counts map[string]int
}

func (t *dropInTally) add(what string, count int) {
	t.Lock()
	defer t.Unlock()
	t.counts[what] += count
}

func newDropInTally(t *testing.T) *dropInTally {
	tally := &dropInTally{counts: map[string]int{}}
	t.Cleanup(func() {
		for _, what := range slices.Sorted(maps.Keys(tally.counts)) {
			t.Logf("%6d %s", tally.counts[what], what)
		}
	})
	return tally
}

func newMatch(t *testing.T, kind servers.Kind, seed uint64, tally *dropInTally) *match {
	m := &match{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), tally: tally,
		upstream: newWorld(t, kind, upstream), ours: newWorld(t, kind, ours),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the sequence was:\n" + strings.Join(m.transcript, "\n"))
		}
	})
	tally.add("sequences", 1)
	return m
}

// playKind draws the details of a kind of move, and plays it.
func (m *match) playKind(name, stack string) {
	if ending := liveEndings[name]; ending != nil {
		m.play(move{name, stack, ending})
		return
	}
	d := dice{Rand: m.random, stack: stack}
	state, _ := m.upstream.stored(stack)
	for _, resource := range state.Resources {
		if resource.Type == testbed.ResourceType {
			d.urns = append(d.urns, string(resource.URN))
		}
	}
	m.play(move{name, stack, moveKinds[name].draw(d)})
}

// playAny favours what a team would do next, so that few moves are spent on a stack that is absent or locked.
func (m *match) playAny() {
	d := dice{Rand: m.random}
	stack := pick(d, "dev", "dev", "dev", "dev", "prod", "prod", "qa")
	_, exists := m.upstream.stored(stack)
	isLocked := len(m.upstream.keys(".pulumi/locks/organization/project/"+stack+"/")) > 0
	var names []string
	switch {
	case m.liveOn != "" && d.IntN(4) == 0:
		stack, names = m.liveOn, []string{"finish", "finish", "kill live"}
	case !exists && d.IntN(3) > 0:
		names = []string{"init", "sdk up"}
	case isLocked && m.liveOn == "" && d.IntN(2) == 0:
		names = []string{"cancel", "cancel", "cancel", "runbook", "sdk runbook"}
	default:
		for _, name := range slices.Sorted(maps.Keys(moveKinds)) {
			if kind := moveKinds[name]; !kind.alone || m.liveOn == "" {
				names = append(names, slices.Repeat([]string{name}, kind.weight)...)
			}
		}
	}
	m.playKind(pick(d, names...), stack)
}

func (m *match) play(next move) {
	before := m.situation(next)
	for _, w := range []*world{m.upstream, m.ours} {
		w.results = nil
		next.play(w)
	}
	m.moves++
	m.transcript = append(m.transcript, fmt.Sprintf("%d: %s on %s", m.moves, next.name, next.stack))
	for _, result := range m.upstream.results {
		m.transcript = append(m.transcript, fmt.Sprintf("    %s [%d]", strings.Join(result.Args[1:], " "), result.ExitCode))
	}
	m.count(before)

	before.upstream, before.ours = m.upstream.results, m.ours.results
	diverged := false
	for _, seen := range m.observe() {
		if seen.upstream == seen.ours {
			continue
		}
		listed := explain(before, &seen)
		if listed == nil {
			assert.Equal(m.t, seen.upstream, seen.ours, "%s differs after move %d, %s on %s, and docs/differences.md does not say so",
				seen.aspect, m.moves, next.name, next.stack)
		}
		for _, name := range listed {
			m.tally.add("differences: "+name, 1)
		}
		diverged = diverged || (seen.aspect == theOutcome || seen.aspect == theState) && seen.upstream != seen.ours
	}
	if diverged {
		// An intended difference would show in all that follows, so ours goes on from where upstream's is.
		m.upstream.kill()
		m.ours.kill()
		m.ours.become(m.upstream)
		m.transcript = append(m.transcript, "    (ours goes on from upstream's state)")
	}
	switch {
	case m.upstream.live == nil:
		m.liveOn, m.wasCancelled = "", false
	case m.liveOn == "":
		m.liveOn, m.pendingAtStart = next.stack, before.pending[next.stack]
	case next.name == "cancel" && next.stack == m.liveOn:
		m.wasCancelled = true
	}
}

func (m *match) count(before situation) {
	m.tally.add("moves", 1)
	if m.liveOn != "" {
		m.tally.add("moves during a live update", 1)
	} else if before.unfinished[before.stack] {
		m.tally.add("moves on a killed update", 1)
	}
	for _, result := range m.upstream.results {
		if result.Args[0] != "script" {
			m.tally.add("commands on each CLI", 1)
			m.tally.add("commands that upstream refused", min(result.ExitCode, 1))
		}
	}
}

func (m *match) situation(next move) situation {
	s := situation{
		move: next, unfinished: map[string]bool{}, pending: map[string][]string{},
		onCancelledRun: m.wasCancelled && next.stack == m.liveOn, continues: m.continues,
	}
	for _, name := range worldStackNames {
		state, _ := m.ours.stored(name)
		s.unfinished[name] = state.IsGuarded()
		state, _ = m.upstream.stored(name)
		for _, operation := range state.PendingOperations {
			s.pending[name] = append(s.pending[name], string(operation.Type))
		}
		if name == m.liveOn {
			s.pending[name] = append(s.pending[name], m.pendingAtStart...)
		}
	}
	return s
}

// observe gives each aspect of the last move, in both worlds.
func (m *match) observe() (seen []observation) {
	both := func(which aspect, describe func(*world) string) {
		seen = append(seen, observation{which, describe(m.upstream), describe(m.ours)})
	}
	both(theOutcome, func(w *world) (text string) {
		for _, result := range w.results {
			text += fmt.Sprintf("exit %d %q\n", result.ExitCode, errorClass(m.t, result))
		}
		return text + fmt.Sprint("live: ", w.live != nil)
	})
	for i := range min(len(m.upstream.results), len(m.ours.results)) {
		if m.upstream.results[i].ExitCode != m.ours.results[i].ExitCode || m.upstream.results[i].Args[1] != m.ours.results[i].Args[1] {
			break // The outcome has to be explained, and covers this.
		}
		both(theStdout, func(w *world) string { return w.printed(w.results[i]) })
		both(theStderr, func(w *world) string { return w.steady(w.results[i].Stderr) })
	}
	for _, name := range worldStackNames {
		both(theState, func(w *world) string { return w.describeStack(name) })
	}
	both(theState, (*world).describeRest)
	return seen
}

// printed is stdout, and what a program got from its references.
func (w *world) printed(result testbed.Result) string {
	stdout := w.steady(result.Stdout)
	if !isEngineCommand(result.Args[1]) {
		return stdout
	}
	referred, err := json.Marshal(result.Referred)
	require.NoError(w.t, err)
	// The engine reports its steps from several goroutines.
	return fmt.Sprintf("%sreferences: %s\n", strings.Join(slices.Compact(slices.Sorted(strings.Lines(stdout))), ""), referred)
}

// end compares the secrets too, and leaves nothing running.
func (m *match) end() {
	if m.liveOn != "" {
		m.playKind("finish", m.liveOn)
	}
	for _, name := range worldStackNames {
		if _, exists := m.upstream.stored(name); exists {
			m.play(move{"export", name, func(w *world) { w.do("stack", "export", "--show-secrets", "--stack", name) }})
		}
	}
}

func TestDropIn(t *testing.T) {
	t.Parallel()
	tally := newDropInTally(t)
	t.Run("runbooks", func(t *testing.T) {
		t.Parallel()
		m := newMatch(t, servers.Files, 0, tally)
		for _, name := range []string{"init", "live", "export", "up", "finish", "kill", "runbook", "kill", "sdk runbook"} {
			m.playKind(name, "dev")
		}
		assert.Equal(t, 2, strings.Count(strings.Join(m.transcript, "\n"), "stack import"))
		m.end()
	})
	for seed := *dropInSeed; seed < *dropInSeed+*dropInSequences; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newMatch(t, []servers.Kind{servers.Files, servers.S3}[seed%2], seed, tally)
			if m.continues = seed/2%2 == 1; m.continues {
				m.ours.cli = m.ours.cli.With("PULUMI_DIY_BACKEND_PENDING_CREATES=continue")
			}
			m.playKind("init", "dev")
			for range *dropInMoves {
				m.playAny()
			}
			m.end()
		})
	}
}
