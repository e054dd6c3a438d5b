package resume

import (
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// nameWitnesses gives some to each pending create that has none, before a run changes anything. A run in the wrong
// account may drop resources from the state, or add others.
func (p *Pass) nameWitnesses(snapshot *deploy.Snapshot) {
	for _, op := range snapshot.PendingOperations {
		create, note := op.Resource, intent.Of(op.Resource.Outputs)
		if op.Type != pkgresource.OperationTypeCreating || search.IsOnlyInState(create) || note.Passed || note.Witnesses != nil {
			continue
		}
		note.Witnesses = append([]uint32{}, p.roster.For(create)...)
		create.Outputs, p.Amended = note.Into(create.Outputs), true
	}
}

// dismiss keeps a resource that is gone or going from being a later create's witness.
func (p *Pass) dismiss(old *search.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.roster.Remove(old)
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
	present := append([]uint32{}, p.holdings().Witnesses()...)
	for _, r := range records {
		if !r.isSettled && p.cloud.Sees(p.pass.ctx, r.create) == nil {
			p.pass.mu.Lock()
			r.witnesses = &present
			p.pass.mu.Unlock()
		}
	}
}
