package resume

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

// action is what becomes of a create that the program asks for again.
type action int

const (
	// take finishes the resource that was found, in place of creating one.
	take action = iota
	// repeat makes the very same create, whose success settles the record.
	repeat
	// create makes it, and leaves the record to the last look.
	create
	// stop makes nothing.
	stop
)

type plan struct {
	action action
	record *record
	// isTaken says that the step's result is the record's own resource.
	isTaken bool
	// unusable is set for one that goes into the state only so that the engine can replace it.
	unusable *unusable
}

// Check gives a create that is pending the name that it had. Only the check for a create has nothing old.
func (p *provider) Check(ctx context.Context, req plugin.CheckRequest) (plugin.CheckResponse, error) {
	isForCreate := req.OldInputs.Len() == 0 && req.OldOutputs.Len() == 0
	if isForCreate && p.cloud != nil {
		if response, isResumed, err := p.checkAgain(ctx, req); isResumed || err != nil {
			return response, err
		}
	}
	response, err := p.Provider.Check(ctx, req)
	if isForCreate && err == nil {
		p.pass.noteCheck(req, response.Properties, p.account)
	}
	return response, err
}

// checkAgain is false if the program does not ask for any of the creates that are pending for the URN.
func (p *provider) checkAgain(ctx context.Context, req plugin.CheckRequest) (_ plugin.CheckResponse, isResumed bool, _ error) {
	records := p.recordsFor(req.URN)
	if len(records) == 0 {
		return plugin.CheckResponse{}, false, nil
	}
	p.searchAll()
	// Several kills leave several. A resource to take comes first, and then any reason to stop.
	slices.SortStableFunc(records, func(a, b *record) int { return p.pass.urgency(b) - p.pass.urgency(a) })

	for _, r := range records {
		response, err := p.checkAs(ctx, req, r)
		if err != nil || len(response.Failures) > 0 {
			return response, true, err
		}
		wanted := resource.ToResourcePropertyMap(response.Properties)
		chosen, err := p.decide(r, wanted)
		p.pass.mu.Lock()
		r.wanted, r.asker, p.pass.plans[req.URN] = wanted, p, chosen
		p.pass.mu.Unlock()
		if chosen != nil || err != nil {
			return response, true, err
		}
	}
	return plugin.CheckResponse{}, false, nil
}

// searchAll looks for all the provider's pending creates at once, since the engine checks resources one by one.
func (p *provider) searchAll() {
	p.pass.mu.Lock()
	records := slices.DeleteFunc(slices.Clone(p.pass.records), func(r *record) bool { return r.isSuperseded || p.pass.isPlanned(r) })
	p.pass.mu.Unlock()
	records = slices.DeleteFunc(records, func(r *record) bool {
		if !p.serves(r.create.Provider) {
			return true
		}
		_, wasSearched := p.searched.LoadOrStore(r, true)
		return wasSearched
	})
	if len(records) > 0 {
		patience := p.pass.patience()
		patience.WillRepeat = true
		p.search(records, patience)
	}
}

func (p *Pass) patience() search.Patience { return search.Patience{Until: p.started.Add(p.Wait)} }

// search gives each record a new finding.
func (p *provider) search(records []*record, patience search.Patience) {
	creates := make([]*search.State, len(records))
	for i, r := range records {
		creates[i] = r.create
	}
	held := p.holdings()
	findings := p.cloud.Search(p.pass.ctx, held, creates, patience)
	for i, r := range records {
		if answer := p.pass.Answers[r.note.Number]; answer.ID != "" && r.made == nil {
			var err error
			if findings[i], err = p.cloud.Given(p.pass.ctx, held, r.create, answer.ID); err != nil {
				findings[i] = search.Finding{Verdict: search.Unknown, Evidence: []string{string(answer.ID) + " cannot be taken: " + err.Error()}}
			}
		}
	}
	p.pass.mu.Lock()
	defer p.pass.mu.Unlock()
	for i, r := range records {
		r.finding = findings[i]
	}
}

func (p *Pass) mayTake(r *record) bool {
	return r.finding.IsOurs() || r.finding.Verdict == search.Match && p.TakesMatches && !r.note.Passed && !p.isSaidAbsent(r)
}

func (p *Pass) isSaidAbsent(r *record) bool {
	answer, isAnswered := p.Answers[r.note.Number]
	return isAnswered && answer.ID == ""
}

// blocks reports that a create could make a second copy. One that runs have gone past is a leftover, and blocks none.
func (p *Pass) blocks(r *record) bool {
	isSafe := r.finding.LeftNothing() || r.finding.Repeatable || r.finding.IsClearHere
	return !isSafe && !p.mayTake(r) && !p.isSaidAbsent(r) && !r.note.Passed && !r.isSuperseded
}

func (p *Pass) urgency(r *record) int {
	switch {
	case p.mayTake(r):
		return 2
	case p.blocks(r):
		return 1
	default:
		return 0
	}
}

// checkAs checks the program's inputs as the interrupted run did. Providers draw a name from the seed, or keep the old.
func (p *provider) checkAs(ctx context.Context, req plugin.CheckRequest, r *record) (plugin.CheckResponse, error) {
	recorded := resource.FromResourcePropertyMap(r.create.Inputs)
	isSameProvider := r.create.Provider == string(p.urn)+"::"+string(p.id)
	if isSameProvider && len(r.note.Left) > 0 && isSame(search.ProgramInputs(r.create.Inputs, r.note.Left), req.NewInputs) {
		return plugin.CheckResponse{Properties: recorded}, nil // The provider has answered this very request.
	}
	if req.OldInputs = recorded; len(r.note.Seed) > 0 {
		req.RandomSeed = r.note.Seed
		if req.Autonaming != nil && p.pass.autonamer != nil {
			req.Autonaming, _ = p.pass.autonamer.AutonamingForResource(req.URN, req.RandomSeed)
		}
	}
	return p.Provider.Check(ctx, req)
}

func isSame(recorded resource.PropertyMap, wanted property.Map) bool {
	return recorded.DeepEqualsIncludeUnknowns(resource.ToResourcePropertyMap(wanted))
}

// decide returns nil if the program asks for another resource than the record's.
func (p *provider) decide(r *record, wanted resource.PropertyMap) (*plan, error) {
	f, isUnchanged := r.finding, r.create.Inputs.DeepEqualsIncludeUnknowns(wanted)
	isNamedAlike := f.IsNamedAlike(r.create, wanted)
	switch {
	case f.Verdict == search.Moot, !isNamedAlike && (f.HasGeneratedName() || !p.pass.mayTake(r)):
		return nil, nil
	case p.pass.mayTake(r) && (isUnchanged || wanted.ContainsUnknowns()):
		return &plan{action: take, record: r}, nil
	case p.pass.mayTake(r):
		needs, err := p.cloud.Assess(p.pass.ctx, r.create, f.Found, wanted)
		if err != nil || needs.NeedsReplacing && (f.HasGeneratedName() || !isNamedAlike) {
			return nil, err // The wanted one can stand beside it.
		}
		return &plan{action: take, record: r}, nil
	case p.pass.blocks(r):
		return &plan{action: stop, record: r}, nil
	case f.Repeatable && !f.IsPresumed && isUnchanged, p.pass.isSaidAbsent(r):
		return &plan{action: repeat, record: r}, nil
	default:
		return &plan{action: create, record: r}, nil
	}
}
