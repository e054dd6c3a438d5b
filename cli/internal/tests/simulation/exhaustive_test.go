package simulation

import (
	"fmt"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
)

// script runs the actors one after another, with faults at given steps. What a fault delays comes after them all.
type script struct {
	faults map[int]fault
	// backwards takes an actor's last request first, so that segments land out of order.
	backwards bool
	step      int
}

func (s *script) next(ready []*request) (*request, fault) {
	chosen := ready[0]
	for _, r := range ready {
		if s.backwards && r.actor == chosen.actor {
			chosen = r
		}
	}
	s.step++
	return chosen, s.faults[s.step-1]
}

func (*script) delay() int { return maxTurns }

// kindsToTry are S3's and Rapid's, which between them have every feature. The random schedules mix them further.
func kindsToTry() []storeKind {
	if testing.Short() {
		return storeKinds[1:2]
	}
	return storeKinds[1:3]
}

func faultsToTry(step int) []fault {
	if testing.Short() {
		return faults[step%len(faults):][:1]
	}
	return faults
}

func TestEveryFaultAtEveryStep(t *testing.T) {
	gzip, zstd := encoding.CompressionGzip, encoding.CompressionZstd
	for name, roles := range map[string][]role{
		"update":         {writer(3), writer(1)},
		"recover":        {quitter(2), recoverer, reader, recoverer},
		"discard":        {quitter(2), discarder, editor},
		"import":         {quitter(1), importer, editor},
		"put back":       {quitter(1), restorer, recoverer},
		"remove":         {quitter(1), remover, editor},
		"compress":       {writer(1).compressing(gzip), editor.compressing(zstd)},
		"compress, undo": {editor.compressing(gzip), editor.compressing(gzip), editor},
	} {
		t.Run(name, func(t *testing.T) {
			runs := 0
			for _, kind := range kindsToTry() {
				s := scenario{kind: kind, attempts: 2, roles: roles}
				for at := range simulate(t, "no fault", 0, s, &script{backwards: true}).steps {
					for _, f := range faultsToTry(at) {
						simulate(t, fmt.Sprintf("step %d %s", at, f), 0, s, &script{faults: map[int]fault{at: f}, backwards: true})
						runs++
					}
				}
			}
			t.Logf("%d schedules", runs)
		})
	}
}

func TestEveryCrashOfTheRecoveryOfEveryCrash(t *testing.T) {
	runs := 0
	for _, kind := range kindsToTry() {
		s := scenario{kind: kind, attempts: 1, roles: []role{writer(2), recoverer}}
		for first, taken := range simulate(t, "no fault", 0, s, &script{}).steps {
			if taken.request.actor.index > 0 {
				break
			}
			once := simulate(t, fmt.Sprint("crash at ", first), 0, s, &script{faults: map[int]fault{first: crash}})
			for second := first + 1; second < len(once.steps); second++ {
				label := fmt.Sprintf("crashes at %d and %d", first, second)
				simulate(t, label, 0, s, &script{faults: map[int]fault{first: crash, second: crash}})
				runs++
			}
		}
	}
	t.Logf("%d schedules", runs)
}
