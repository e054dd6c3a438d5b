package resume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	"google.golang.org/grpc/codes"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

var (
	errMayExist = errors.New("an interrupted run may have made it already, so it was not made again")
	// errGone is for a resource that was being deleted when it was found.
	errGone   = errors.New("it has gone")
	saysClash = regexp.MustCompile(`(?i)already|in use|conflict|duplicate`)
)

// unusable is how a resource that must be replaced goes into the state.
type unusable struct {
	// inputs are what it really has, if those are why.
	inputs resource.PropertyMap
}

// Create also notes a provider that has died, since its create may have landed all the same.
func (p *provider) Create(ctx context.Context, req plugin.CreateRequest) (plugin.CreateResponse, error) {
	if !req.Preview {
		p.callWitnesses()
	}
	response, err := p.create(ctx, req)
	if failure, ok := errors.AsType[*rpcerror.Error](err); ok && failure.Code() == codes.Unavailable {
		p.pass.unanswered.Store(req.URN, true)
	}
	return response, err
}

// create carries out the plan for a create that was pending.
func (p *provider) create(ctx context.Context, req plugin.CreateRequest) (plugin.CreateResponse, error) {
	p.pass.mu.Lock()
	plan := p.pass.plans[req.URN]
	p.pass.mu.Unlock()
	if plan == nil {
		return p.Provider.Create(ctx, req)
	}
	r := plan.record
	switch {
	case plan.action == stop:
		p.pass.leave(&p.pass.outcome.Stops, r)
		if !req.Preview {
			return plugin.CreateResponse{}, errMayExist
		}
		p.say(diag.Warning, req.URN, "an interrupted run may have made it already")
	case plan.action == take:
		if response, err := p.take(ctx, req, plan); !errors.Is(err, errGone) {
			return response, err
		}
	case req.Preview && r.finding.Verdict == search.Match:
		p.pass.leave(&p.pass.outcome.Matches, r)
		p.say(diag.Warning, req.URN, "repeats an interrupted create, although %s is there and may be another's", r.finding.Found.ID)
	case !r.finding.LeftNothing():
		p.say(diag.Info, req.URN, "repeats an interrupted create")
	}

	response, err := p.Provider.Create(ctx, req)
	if err == nil || req.Preview || response.ID != "" || p.pass.ctx.Err() != nil {
		return response, err
	}
	// The interrupted run's request may have landed since the search.
	if p.search([]*record{r}, search.Patience{}); p.pass.mayTake(r) {
		return p.take(ctx, req, plan)
	}
	if !r.finding.LeftNothing() && (r.finding.IsOccupied || saysClash.MatchString(err.Error())) {
		p.pass.leave(&p.pass.outcome.Stops, r)
	}
	return response, err
}

func (p *Pass) leave(list *[]search.Open, r *record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, r.open())
}

// take brings a found resource to the wanted inputs, and answers for it as its create would have.
func (p *provider) take(ctx context.Context, req plugin.CreateRequest, plan *plan) (response plugin.CreateResponse, err error) {
	create, found, wanted := plan.record.create, plan.record.finding.Found, resource.ToResourcePropertyMap(req.Properties)
	if req.Preview && found.IsGoing(create.Inputs) {
		return response, errGone
	}
	p.say(diag.Info, req.URN, "takes %s, which an interrupted run made", found.ID)
	if req.Preview && (found.IsComing(create.Inputs) || wanted.ContainsUnknowns()) {
		return p.Provider.Create(ctx, req)
	}
	if found, err = p.cloud.Await(p.pass.ctx, create, found, req.Timeout); found == nil {
		return response, cmp.Or(err, errGone)
	}
	needs, err := p.cloud.Assess(p.pass.ctx, create, found, wanted)
	if err != nil {
		return response, err
	}

	outputs := needs.Outputs
	response = plugin.CreateResponse{ID: found.ID, RefreshBeforeUpdate: found.RefreshBeforeUpdate}
	var failure error
	if needs.NeedsUpdate && !needs.NeedsReplacing {
		updated, err := p.Update(ctx, plugin.UpdateRequest{
			URN: req.URN, Name: req.Name, Type: req.Type, ID: found.ID, Timeout: req.Timeout, Preview: req.Preview,
			OldInputs: resource.FromResourcePropertyMap(needs.Inputs), OldOutputs: resource.FromResourcePropertyMap(needs.Outputs),
			NewInputs: req.Properties, ResourceStatusAddress: req.ResourceStatusAddress, ResourceStatusToken: req.ResourceStatusToken,
		})
		switch {
		case err == nil, updated.Status == resource.StatusPartialFailure:
			outputs = search.KeepSecret(resource.ToResourcePropertyMap(updated.Properties), wanted, create.AdditionalSecretOutputs)
			response.Status, response.RefreshBeforeUpdate, failure = updated.Status, updated.RefreshBeforeUpdate, err
		case !search.CannotUpdate(err): // A type with no update is made by one call, or not at all.
			return plugin.CreateResponse{}, fmt.Errorf("finishing %s, which an interrupted run made: %w", found.ID, err)
		}
	}
	response.Properties = resource.FromResourcePropertyMap(outputs)

	why, marked := "the program now wants inputs that it cannot be updated to", &unusable{inputs: needs.Inputs}
	if !needs.NeedsReplacing {
		if req.Preview {
			outputs = needs.Outputs // A preview's update may leave out what it cannot foresee.
		}
		marked = &unusable{}
		if why, err = p.cloud.WhyUnusable(p.pass.ctx, p.holdings(), create, outputs); err != nil {
			return plugin.CreateResponse{}, err
		}
	}
	if why != "" && req.Preview {
		p.say(diag.Warning, req.URN, "%s, so this update will record it and stop, and the next will replace it", why)
		return p.Provider.Create(ctx, req)
	}

	p.pass.mu.Lock()
	defer p.pass.mu.Unlock()
	if plan.isTaken = true; why != "" {
		// As a partial failure it goes into the state, and neither the program nor a dependent sees it.
		plan.unusable, p.pass.outcome.Unusable = marked, append(p.pass.outcome.Unusable, req.URN)
		response.Status, failure = resource.StatusPartialFailure, &plugin.InitError{Reasons: []string{why}}
	}
	return response, failure
}
