package resume

import (
	"slices"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

// lookLast searches once more for each create that is still pending, through providers that are about to end. It settles those
// that left nothing, and learns what to tell of the rest. A preview only learns, and gives the cloud no time.
func (p *Pass) lookLast(isEnding func(*provider) bool) {
	p.mu.Lock()
	running := slices.DeleteFunc(slices.Clone(p.providers), func(one *provider) bool { return !isEnding(one) })
	p.providers = slices.DeleteFunc(p.providers, isEnding)
	open := slices.DeleteFunc(slices.Clone(p.records), func(r *record) bool {
		// A leftover of long ago must not cost every run a search.
		return r.isSettled || r.made == nil && (r.note.Passed || !p.hasSeenAll() || p.isPlanned(r))
	})
	p.mu.Unlock()
	if p.ctx.Err() != nil {
		return
	}
	patience := p.patience()
	if p.DryRun {
		patience = search.Patience{}
	}

	var group sync.WaitGroup
	for _, one := range slices.Backward(running) { // The newest has the present configuration.
		var served []*record
		open = slices.DeleteFunc(open, func(r *record) bool {
			// Another provider would not know what this run has made for the stack's own.
			isServed := r.asker == one || r.made == nil && one.serves(r.create.Provider)
			if isServed {
				served = append(served, r)
			}
			return isServed
		})
		if len(served) > 0 {
			group.Go(func() {
				one.search(served, patience)
				p.settle(served)
				one.renewWitnesses(served)
			})
		}
	}
	group.Wait()
}

// settle drops the records that left nothing. A search that misses what was just made from the same inputs would miss
// a twin of it too, and proves nothing.
func (p *Pass) settle(records []*record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range records {
		isBlind := r.made != nil && r.made.Inputs.DeepEquals(r.create.Inputs) && !r.finding.Saw(r.made.ID)
		if r.isSettled = r.finding.LeftNothing() && !isBlind; r.finding.LeftNothing() && isBlind {
			r.finding = search.Finding{Verdict: search.Unknown, Evidence: []string{"the search does not find the one that was just made either"}}
		}
	}
}
