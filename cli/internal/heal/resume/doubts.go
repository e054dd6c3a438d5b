package resume

import (
	"context"
	"errors"
	"slices"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

// doubt is why the state of a resource cannot be believed.
type doubt int

const (
	updating doubt = iota + 1
	deleting
)

type doubtKey struct {
	urn resource.URN
	id  resource.ID
}

func keyOf(state *search.State) doubtKey { return doubtKey{state.URN, state.ID} }

// markDoubts has the engine refresh the resources of pending updates and deletes before it plans, since the program
// may have been reverted. The engine drops those operations, so the marks also carry the doubt past a run that fails
// or has other targets.
func (p *Pass) markDoubts(snapshot *deploy.Snapshot) {
	p.doubts = map[doubtKey]doubt{}
	for _, op := range snapshot.PendingOperations {
		subject := search.SubjectOf(op, snapshot.Resources)
		if subject == nil {
			continue
		}
		subject.RefreshBeforeUpdate, p.Amended = true, true
		if op.Type == pkgresource.OperationTypeUpdating {
			search.MarkUnfinished(subject, search.InterruptedUpdate)
		} else {
			search.MarkUnfinished(subject, search.InterruptedDelete)
		}
	}
	for _, state := range snapshot.Resources {
		switch {
		case slices.Contains(state.InitErrors, search.InterruptedDelete):
			p.doubts[keyOf(state)] = deleting
		case slices.Contains(state.InitErrors, search.InterruptedUpdate):
			p.doubts[keyOf(state)] = updating
		}
	}
}

// Read is the engine's refresh. For a resource in doubt, it drops the doubt only on proof.
func (p *provider) Read(ctx context.Context, req plugin.ReadRequest) (plugin.ReadResponse, error) {
	response, err := p.Provider.Read(ctx, req)
	doubt := p.pass.doubts[doubtKey{req.URN, req.ID}]
	if doubt == 0 || p.cloud == nil {
		return response, err
	}
	unhealthy, isUnhealthy := errors.AsType[*plugin.InitError](err)
	isThere := response.ID != "" && response.Outputs != nil
	old := &search.State{
		URN: req.URN, Type: req.URN.Type(), ID: req.ID,
		Inputs: resource.ToResourcePropertyMap(req.Inputs), Outputs: resource.ToResourcePropertyMap(req.State),
	}
	switch {
	case err != nil && !isUnhealthy && p.pass.refreshes:
		return response, err
	case err != nil && !isUnhealthy: // The state's credentials may have expired. The program brings new ones.
		return unchanged(req, doubt)
	}

	var found *search.Reading
	if isThere {
		found = &search.Reading{ID: response.ID, Outputs: resource.ToResourcePropertyMap(*response.Outputs)}
	}
	if !p.pass.refreshes && (!isThere || found.IsTwinOf(old)) { // A person who asks for a refresh believes the provider.
		about := old
		if doubt == updating {
			about = &search.State{} // No update removes a resource, so it counts as a witness too.
		}
		if blind := p.cloud.Sees(p.pass.ctx, about); blind != nil {
			return plugin.ReadResponse{}, p.pass.stopUnseen(req.URN, blind)
		}
	}
	if !isThere {
		return response, err
	}
	if doubt == deleting && found.IsGoing(old.Inputs) {
		if p.pass.Kind != apitype.UpdateUpdate {
			return unchanged(req, doubt)
		}
		if !p.pass.DryRun {
			if found, err = p.cloud.Await(p.pass.ctx, old, found, goingTimeout); found != nil || err != nil {
				return unchanged(req, doubt)
			}
		}
		return plugin.ReadResponse{}, nil
	}
	if response.Inputs == nil {
		response.Inputs = new(resource.FromResourcePropertyMap(search.InputsShown(old.Inputs, found)))
	}
	if doubt == deleting {
		return response, err
	}
	// A refresh does not show all: not a field that the update added, nor whether the resource became ready.
	reasons := []string{search.InterruptedUpdate}
	if isUnhealthy {
		reasons = append(reasons, unhealthy.Reasons...)
	}
	response.Status = resource.StatusPartialFailure
	return response, &plugin.InitError{Reasons: reasons}
}

// stopUnseen fails a step, since an update or a delete in the wrong account could succeed, and so end the doubt.
func (p *Pass) stopUnseen(urn resource.URN, blind error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outcome.Unseen = append(p.outcome.Unseen, urn)
	return blind
}

// Delete looks before it repeats an interrupted delete, since some providers fail on what is gone. The engine does not
// refresh first if the only doubts are about resources that have been replaced.
func (p *provider) Delete(ctx context.Context, req plugin.DeleteRequest) (plugin.DeleteResponse, error) {
	doubt := p.pass.doubts[doubtKey{req.URN, req.ID}]
	if p.callWitnesses(); p.cloud == nil || doubt != deleting {
		return p.Provider.Delete(ctx, req)
	}
	old := &search.State{
		URN: req.URN, Type: req.URN.Type(), ID: req.ID,
		Inputs: resource.ToResourcePropertyMap(req.Inputs), Outputs: resource.ToResourcePropertyMap(req.Outputs),
	}
	if found, err := p.cloud.Refresh(p.pass.ctx, old); found != nil || err != nil {
		return p.Provider.Delete(ctx, req)
	}
	if blind := p.cloud.Sees(p.pass.ctx, old); blind != nil {
		return plugin.DeleteResponse{}, p.pass.stopUnseen(req.URN, blind)
	}
	return plugin.DeleteResponse{}, nil
}

// goingTimeout is how many seconds an update waits for a delete that the cloud is still working on.
const goingTimeout = 600

// unchanged answers with the state as it is, and keeps the doubt. The engine then updates or deletes the resource with
// the program's own provider, which fails if it is not there.
func unchanged(req plugin.ReadRequest, doubt doubt) (plugin.ReadResponse, error) {
	reason := search.InterruptedUpdate
	if doubt == deleting {
		reason = search.InterruptedDelete
	}
	return plugin.ReadResponse{
		ReadResult: plugin.ReadResult{ID: req.ID, Inputs: &req.Inputs, Outputs: &req.State, RefreshBeforeUpdate: true},
		Status:     resource.StatusPartialFailure,
	}, &plugin.InitError{Reasons: []string{reason}}
}
