package resume

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/autonaming"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// Options say what a pass may do.
type Options struct {
	Kind   apitype.UpdateKind
	DryRun bool
	// Heals is false for a pass that only takes notes, and otherwise goes on as upstream does.
	Heals bool
	// TakesMatches counts a match as the stack's own.
	TakesMatches bool
	// Wait is how long a cloud is given to show a resource, before that is taken to be absent.
	Wait time.Duration
	// Answers are what a person said after the preview, by the pending create's number.
	Answers map[int]Answer
}

// Answer is a person's word on a pending create: its resource's id, or with no id that there is none.
type Answer struct{ ID resource.ID }

// Outcome is what a pass leaves for a person.
type Outcome struct {
	// Stops are the creates that the program asks for again, and that cannot be made without the risk of a second copy.
	Stops []search.Open
	// Matches would be repeated, although a resource is there that may be theirs.
	Matches []search.Open
	// Unusable are resources that are now in the state, and that the next update replaces.
	Unusable []resource.URN
	// Unseen have a pending update or delete, and a provider that finds neither them nor the stack's other resources.
	Unseen []resource.URN
	// Leftovers stay pending, though the run has gone past them.
	Leftovers []search.Open
}

// record is a pending create that the pass began with. What follows note is guarded by the pass's mutex.
type record struct {
	create *search.State
	note   intent.Note
	// isSuperseded says that a later run has made another for its URN.
	isSuperseded bool

	// urn is the one under which the program would ask for it now.
	urn     resource.URN
	finding search.Finding
	// wanted are the inputs with which the program now asks for its URN, and asker is the provider that it names.
	wanted resource.PropertyMap
	asker  *provider
	// made is what this pass created in its place, without being sure that there is no other.
	made *search.State
	// witnesses, if set, replace those of its note.
	witnesses *[]uint32
	// isSettled says that it is to be dropped.
	isSettled bool
}

// Pass is one pass of the engine.
type Pass struct {
	Options
	// Amended says that the snapshot has changed, and must be stored before the engine acts on it.
	Amended bool

	ctx     context.Context
	cancel  context.CancelFunc
	started time.Time
	records []*record
	doubts  map[doubtKey]doubt
	// had are the resources that the pass began with, if anything is pending.
	had       []*search.State
	autonamer autonaming.Autonamer
	// isWhole says that the program's every resource is in reach, and refreshes that a person asked for a refresh.
	isWhole, refreshes bool

	// unanswered has the URNs whose provider died in their create.
	unanswered sync.Map

	mu sync.Mutex
	// resources are those that are known to exist, if anything is pending.
	resources []*search.State
	roster    search.Roster
	providers []*provider
	plans     map[resource.URN]*plan
	notes     map[resource.URN]intent.Note
	handles   map[resource.URN][]string
	outcome   Outcome
	hasFailed bool
	// isDeleting says that the engine has begun on what the program no longer has, and so that the program has ended.
	isDeleting bool
}

// Begin prepares a pass over a snapshot, which it may amend. That is nil for a stack that was never updated.
func Begin(ctx context.Context, snapshot *deploy.Snapshot, options Options) *Pass {
	p := &Pass{
		Options: options, started: time.Now(), roster: search.Roster{},
		plans: map[resource.URN]*plan{}, notes: map[resource.URN]intent.Note{}, handles: map[resource.URN][]string{},
	}
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if snapshot == nil {
		return p
	}
	if options.Heals {
		p.markDoubts(snapshot)
	}
	existing := slices.DeleteFunc(slices.Clone(snapshot.Resources), func(state *search.State) bool {
		return p.doubts[keyOf(state)] == deleting
	})
	if p.roster = search.NewRoster(existing); !options.Heals || len(snapshot.PendingOperations)+len(p.doubts) == 0 {
		return p
	}
	for _, state := range existing {
		p.had = append(p.had, state.Copy())
	}
	p.resources = slices.Clone(p.had)
	if p.nameWitnesses(snapshot); p.Kind == apitype.UpdateUpdate {
		p.findRecords(snapshot)
	}
	return p
}

// findRecords numbers the pending creates, and drops those that can have made nothing.
func (p *Pass) findRecords(snapshot *deploy.Snapshot) {
	last := 0
	snapshot.PendingOperations = slices.DeleteFunc(snapshot.PendingOperations, func(op pkgresource.Operation) bool {
		last = max(last, intent.Of(op.Resource.Outputs).Number)
		isMoot := op.Type == pkgresource.OperationTypeCreating && search.IsOnlyInState(op.Resource)
		p.Amended = p.Amended || isMoot
		return isMoot
	})
	taken := map[int]bool{0: true}
	for _, op := range snapshot.PendingOperations {
		if op.Type != pkgresource.OperationTypeCreating {
			continue
		}
		note := intent.Of(op.Resource.Outputs)
		if taken[note.Number] || note.Resumes != 0 {
			last++
			note.Number, note.Resumes, p.Amended = last, 0, true
			op.Resource.Outputs = note.Into(op.Resource.Outputs)
			if provider := search.RecordedProvider(op.Resource.Provider, snapshot.Resources); provider != nil {
				op.Resource.Outputs[intent.ProviderKey] = resource.NewProperty(provider.Inputs)
			}
		}
		taken[note.Number] = true
		r := &record{create: op.Resource.Copy(), urn: op.Resource.URN, note: note, isSuperseded: search.IsSuperseded(op.Resource, snapshot.Resources)}
		if r.finding.Verdict = search.Unknown; note.ID != "" { // It stands until a search says otherwise.
			r.finding = search.Finding{Verdict: search.Own, Found: &search.Reading{ID: note.ID}, Evidence: []string{"it made " + string(note.ID)}}
		}
		p.records = append(p.records, r)
	}
}

// IsHealing reports that the pass has something pending to deal with.
func (p *Pass) IsHealing() bool { return len(p.records)+len(p.doubts) > 0 }

// isPlanned reports that the program has asked for a create again. The caller has the mutex.
func (p *Pass) isPlanned(r *record) bool { return p.plans[r.urn] != nil && p.plans[r.urn].record == r }

// Engine puts the pass between the engine and its providers.
func (p *Pass) Engine(options *engine.UpdateOptions) {
	if !p.IsHealing() && (p.DryRun || p.Kind != apitype.UpdateUpdate) {
		return
	}
	p.autonamer, p.refreshes = options.Autonamer, options.Refresh || p.Kind == apitype.RefreshUpdate
	p.isWhole = !options.Targets.IsConstrained() && !options.Excludes.IsConstrained() && len(options.TargetSnippets) == 0
	if len(p.doubts) > 0 && !p.refreshes {
		options.RefreshProgram = false // Alone it does nothing, but for keeping the engine from its refresh of the marked.
	}
	options.HostFactory, options.Autonamer = p.wrap(options.HostFactory), namer{p}
}

// Observe learns from the engine's events whether the run has failed.
func (p *Pass) Observe(event engine.Event) {
	if event.Type != engine.DiagEvent {
		return
	}
	if payload, _ := event.Payload().(engine.DiagEventPayload); payload.Severity == diag.Error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.hasFailed = true
	}
}

// Amend returns a deployment with the pending creates as the pass leaves them. It may be called at any time, and with
// isFinal once the engine has returned.
func (p *Pass) Amend(deployment *apitype.DeploymentV3, isFinal bool) *apitype.DeploymentV3 {
	if len(p.records) == 0 {
		return deployment
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	settled, changed := map[int]bool{}, map[int]intent.Note{}
	for _, r := range p.records {
		if settled[r.note.Number] = r.isSettled; !isFinal {
			continue
		}
		note := r.note
		if r.witnesses != nil {
			note.Witnesses = *r.witnesses
		}
		if p.hasGonePast() {
			if note.Passed = true; r.finding.IsOurs() {
				note.ID = r.finding.Found.ID
			}
		}
		changed[note.Number] = note
	}
	amended := *deployment
	amended.PendingOperations = intent.Unsettled(deployment.PendingOperations, settled)
	for i, op := range amended.PendingOperations {
		if note, ok := changed[intent.OfStored(op).Number]; ok {
			amended.PendingOperations[i].Resource.Outputs = note.IntoStored(op.Resource.Outputs)
		}
	}
	return &amended
}

func (p *Pass) hasGonePast() bool { return p.isWhole && !p.hasFailed && p.ctx.Err() == nil }

// hasSeenAll reports that the program has asked for all that it will. A leftover may be why a delete then fails.
func (p *Pass) hasSeenAll() bool { return p.hasGonePast() || p.isWhole && p.isDeleting }

// open hides the inputs that the program has since made secret.
func (r *record) open() search.Open {
	create := r.create.Copy()
	create.Inputs = search.KeepSecret(create.Inputs, r.wanted, nil)
	return search.Open{Create: create, Finding: r.finding}
}

// End returns what is left for a person, once the engine has returned.
func (p *Pass) End() Outcome {
	defer p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	outcome := p.outcome
	for _, r := range p.records {
		switch isListed := slices.ContainsFunc(outcome.Stops, func(o search.Open) bool { return o.Number() == r.note.Number }); {
		case r.isSettled || isListed:
		case len(outcome.Stops) > 0 && !p.DryRun && p.blocks(r) && len(r.finding.Evidence) > 0:
			outcome.Stops = append(outcome.Stops, r.open()) // The run ended before it got this far.
		case !p.hasSeenAll() || len(outcome.Stops) > 0:
		case !p.DryRun || !p.isPlanned(r):
			outcome.Leftovers = append(outcome.Leftovers, r.open())
		}
	}
	return outcome
}
