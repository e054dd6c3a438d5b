package resume

import (
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// BeginMutation begins a step in a snapshot manager, with a create's note in its pending operation.
func (p *Pass) BeginMutation(manager engine.SnapshotManager, step deploy.Step) (engine.SnapshotMutation, error) {
	if step.Op() == deploy.OpDelete && len(p.records) > 0 {
		p.mu.Lock()
		p.isDeleting = true
		p.mu.Unlock()
		if providers.IsProviderType(step.Type()) {
			p.lookLast(func(one *provider) bool { return one.id == step.Old().ID })
		}
	}
	m := &mutation{pass: p, manager: manager}
	_, isCreate := step.(*deploy.CreateStep)
	if m.isCreate = isCreate && step.New().Custom; m.isCreate && !p.DryRun {
		if m.note = p.noteFor(step.New()); !m.note.IsZero() {
			setOutputs(step.New(), m.note.Into(nil))
		}
	} else if p.DryRun {
		return manager.BeginMutation(step)
	} else if isDelete(step) {
		p.dismiss(step.Old())
	}
	var err error
	m.SnapshotMutation, err = manager.BeginMutation(step)
	return m, err
}

func isDelete(step deploy.Step) bool {
	return step.Op() == deploy.OpDelete || step.Op() == deploy.OpDeleteReplaced
}

// forget takes a resource out of those that are known to exist.
func (p *Pass) forget(old *search.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resources = slices.DeleteFunc(p.resources, func(state *search.State) bool { return keyOf(state) == keyOf(old) })
}

func setOutputs(state *search.State, outputs resource.PropertyMap) {
	state.Lock.Lock()
	defer state.Lock.Unlock()
	state.Outputs = outputs
}

// noteFor gives a resumed create the note of the one before, so that it too can be resumed.
func (p *Pass) noteFor(state *search.State) intent.Note {
	p.mu.Lock()
	defer p.mu.Unlock()
	note := p.notes[state.URN]
	delete(p.notes, state.URN)
	note.Beneath = search.Beneath(state, func(urn resource.URN) []string { return p.handles[urn] })
	note.Witnesses = p.roster.For(state)
	plan := p.plans[state.URN]
	if plan == nil {
		return note
	}
	r := plan.record
	note.Seed, note.Left, note.Predictable, note.Account = r.note.Seed, r.note.Left, r.note.Predictable, r.asker.account
	if r.create.Inputs.DeepEquals(state.Inputs) {
		note.Beneath = r.note.Beneath
	}
	switch plan.action {
	case take:
		note.Resumes, note.ID = r.note.Number, r.finding.Found.ID
	case repeat:
		note.Resumes = r.note.Number
	case create, stop:
	}
	return note
}

type mutation struct {
	engine.SnapshotMutation
	pass     *Pass
	manager  engine.SnapshotManager
	isCreate bool
	note     intent.Note
}

func (m *mutation) End(step deploy.Step, isSuccessful bool) error {
	p := m.pass
	switch {
	case m.isCreate && isSuccessful:
		p.created(step.New(), m.note)
	case m.isCreate:
		if _, isUnanswered := p.unanswered.Load(step.URN()); isUnanswered && p.Heals {
			// The engine takes any error for proof that nothing was made. If this fails, so does the next line.
			_, _ = m.manager.BeginMutation(neverEnded{step, step.New().Copy()})
		}
		setOutputs(step.New(), nil)
	case isSuccessful && isDelete(step):
		p.forget(step.Old())
	case isSuccessful && step.Op() == deploy.OpRefresh && step.New() == nil:
		p.dismiss(step.Old())
	case isSuccessful && step.Op() == deploy.OpImport && p.IsHealing():
		p.mu.Lock()
		p.resources = append(p.resources, step.New().Copy())
		p.mu.Unlock()
	}
	return m.SnapshotMutation.End(step, isSuccessful)
}

// neverEnded is a create that is begun a second time, so that it stays pending when the first is ended.
type neverEnded struct {
	deploy.Step
	state *search.State
}

func (s neverEnded) New() *search.State { return s.state }

// created takes in a create's result, just before that is stored.
func (p *Pass) created(state *search.State, note intent.Note) {
	handles := search.Handles(state, note)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.roster.Add(state); p.IsHealing() {
		p.resources = append(p.resources, state.Copy())
	}
	plan := p.plans[state.URN]
	// Others may have known of a resource that is only said to be the stack's.
	if len(handles) > 0 && (plan == nil || !plan.isTaken || plan.record.finding.Verdict == search.Own && !plan.record.note.Passed) {
		p.handles[state.URN] = handles
	}
	if plan == nil {
		return
	}
	r := plan.record
	isOnlyOne := r.finding.Repeatable && r.finding.IsNamedIn(state.ID) && r.create.Inputs.DeepEquals(state.Inputs)
	r.made, r.isSettled = state.Copy(), plan.isTaken || note.Resumes != 0 || isOnlyOne
	if plan.unusable != nil {
		state.Lock.Lock()
		defer state.Lock.Unlock()
		if state.Taint = plan.unusable.inputs == nil; !state.Taint {
			state.Inputs = plan.unusable.inputs
		}
	}
}

// Persister amends each state that upstream's own snapshot manager saves, as it does with journaling off.
type Persister struct {
	backend.SnapshotPersister
	Pass *Pass

	mu   sync.Mutex
	last *apitype.TypedDeployment
}

// Save stores a state.
func (s *Persister) Save(state apitype.TypedDeployment) error {
	if len(s.Pass.records) == 0 {
		return s.SnapshotPersister.Save(state)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = new(state)
	state.Deployment = s.Pass.Amend(state.Deployment, false)
	return s.SnapshotPersister.Save(state)
}

// Close stores what the last look settled, once the manager is closed.
func (s *Persister) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		return nil
	}
	s.last.Deployment = s.Pass.Amend(s.last.Deployment, true)
	return s.SnapshotPersister.Save(*s.last)
}
