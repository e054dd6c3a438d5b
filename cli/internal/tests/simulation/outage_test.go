package simulation

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// outage fails every request for a while, from a given step, and then none.
type outage struct {
	*rand.Rand
	from   int
	length time.Duration
	faults []fault

	step int
	ends time.Time
}

func (o *outage) next(ready []*request) (*request, fault) {
	if o.step++; o.step-1 == o.from {
		o.ends = time.Now().Add(o.length)
	}
	if time.Now().Before(o.ends) {
		return pick(o.Rand, ready...), pick(o.Rand, o.faults...)
	}
	return pick(o.Rand, ready...), noFault
}

func (o *outage) delay() int { return 1 + o.IntN(20) }

// shift leaves a journal, recovers it in an update, and then edits the state.
var shift = role{name: "shift", play: func(a *actor) {
	for _, part := range []role{quitter(2), writer(3), editor} {
		a.name = part.name
		part.play(a)
	}
}}

func TestEveryRunCommitsAfterAnOutageThatEnds(t *testing.T) {
	runs := 0
	for _, kind := range kindsToTry() {
		s := scenario{kind: kind, roles: []role{shift}, patient: true}
		steps := len(simulate(t, "no outage", 0, s, &script{}).steps)
		for from := range steps {
			for failure, faults := range map[error][]fault{errInjected: {fail, loseReply, stall}, store.ErrDenied: {fail}} {
				s.failure = failure
				for _, length := range []time.Duration{30 * time.Millisecond, 4 * time.Second} {
					label := fmt.Sprintf("%v for %s from step %d", failure, length, from)
					director := &outage{Rand: rand.New(rand.NewPCG(uint64(from), 0)), from: from, length: length, faults: faults}
					w := simulate(t, label, uint64(from), s, director)
					require.Empty(t, w.actors[0].failures, "%s (%v):\n%s", label, kind, w.transcript())
					require.Subset(t, w.oracle.held(w.oracle.head()), set{"quitter-1": true, "writer-2": true, "editor": true}, label)
					runs++
				}
			}
		}
	}
	t.Logf("%d schedules", runs)
}
