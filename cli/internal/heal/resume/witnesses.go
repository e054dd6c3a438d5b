package resume

import (
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// nameWitnesses notes, before a run changes anything, the resources that show where each pending create was made. A run
// in the wrong account may drop those from the state, or add others.
func (p *Pass) nameWitnesses(snapshot *deploy.Snapshot) {
	byProvider := map[string][]string{}
	for _, op := range snapshot.PendingOperations {
		create, note := op.Resource, intent.Of(op.Resource.Outputs)
		if op.Type != pkgresource.OperationTypeCreating || search.IsOnlyInState(create) || note.Passed || len(note.Witnesses) > 0 {
			continue
		}
		if _, isKnown := byProvider[create.Provider]; !isKnown {
			byProvider[create.Provider] = search.NewHoldings(p.had, func(reference string) bool { return reference == create.Provider }).Witnesses()
		}
		if note.Witnesses = byProvider[create.Provider]; len(note.Witnesses) > 0 {
			create.Outputs, p.Amended = note.Into(create.Outputs), true
		}
	}
}

// callWitnesses reads them before the provider's first create or delete, which could change the answer. Whoever needs
// that asks again. A leftover of long ago costs no call.
func (p *provider) callWitnesses() {
	if p.cloud == nil {
		return
	}
	p.witnessed.Do(func() {
		if len(p.pass.doubts) > 0 {
			_ = p.cloud.Sees(p.pass.ctx, &search.State{})
		}
		for _, r := range p.pass.records {
			if !r.note.Passed && p.serves(r.create.Provider) {
				_ = p.cloud.Sees(p.pass.ctx, r.create)
			}
		}
	})
}

// renewWitnesses lets the stack's present resources stand for those that a run in the right account has deleted.
func (p *provider) renewWitnesses(records []*record) {
	present := p.holdings().Witnesses()
	for _, r := range records {
		if !r.isSettled && p.cloud.Sees(p.pass.ctx, r.create) == nil {
			p.pass.mu.Lock()
			r.witnesses = &present
			p.pass.mu.Unlock()
		}
	}
}
