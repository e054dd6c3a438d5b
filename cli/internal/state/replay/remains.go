package replay

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
)

// FromRemains builds the most complete state that a damaged log allows. The first intact records are replayed.
// Those after a loss cannot be, since the lost ones may have renumbered what they refer to, so they count only for
// what they say by name: this resource exists, that operation had begun.
func FromRemains(base *checkpoint.Checkpoint, stored [][]byte, intact int) (Result, error) {
	replayer, err := New(base)
	if err != nil {
		return Result{}, err
	}
	r := remains{begun: map[int64]apitype.OperationV2{}}
	var late []Record
	for i, data := range stored {
		var record Record
		readable := json.Unmarshal(data, &record) == nil
		if i < intact && (!readable || replayer.Add(record) != nil) {
			intact = i
		}
		if readable && i >= intact {
			late = append(late, record)
		} else if readable && record.Operation != nil {
			r.begun[record.OperationID] = *record.Operation
		}
	}
	prefix, err := replayer.Finish()
	if err != nil || len(late) == 0 {
		return prefix, err
	}

	r.DeploymentV3 = prefix.Deployment
	features := prefix.Features
	for _, record := range late {
		r.add(record)
		if record.RequiresByteString {
			features = append(features, byteStringFeature)
		}
	}
	r.reinstate()
	r.reorder()
	result, err := FromParsed(&checkpoint.Checkpoint{Features: features}, &apitype.CheckpointV3{Latest: r.DeploymentV3}).Finish()
	if err == nil {
		result.Deployment.PendingOperations = r.PendingOperations // A replay carries over only creates.
	}
	return result, err
}

type remains struct {
	*apitype.DeploymentV3
	begun map[int64]apitype.OperationV2
}

func (r *remains) add(record Record) {
	if record.Kind == apitype.JournalEntryKindBegin && record.Operation != nil {
		r.begun[record.OperationID] = *record.Operation
		r.PendingOperations = append(r.PendingOperations, *record.Operation)
		return
	}
	operation, hasBegun := r.begun[record.OperationID]
	delete(r.begun, record.OperationID)
	if at := slices.IndexFunc(r.PendingOperations, func(pending apitype.OperationV2) bool {
		return hasBegun && pending.Type == operation.Type && isSame(pending.Resource, operation.Resource)
	}); at >= 0 {
		r.PendingOperations = slices.Delete(r.PendingOperations, at, at+1)
	}
	switch {
	case record.Kind == apitype.JournalEntryKindFailure:
	case hasBegun && operation.Type == apitype.OperationTypeDeleting:
		r.Resources = slices.DeleteFunc(r.Resources, func(old apitype.ResourceV3) bool { return isSame(old, operation.Resource) })
	case record.State != nil && record.Shares == "":
		r.put(*record.State, record.DeleteOld != nil || record.DeleteNew != nil)
	}
}

func isSame(a, b apitype.ResourceV3) bool { return a.URN == b.URN && a.ID == b.ID }

// put records that a resource exists. Another of the same name is to be deleted only if the engine said so. Otherwise it
// is this one under an earlier id, or was deleted first.
func (r *remains) put(state apitype.ResourceV3, replaces bool) {
	names := append(slices.Clone(state.Aliases), state.URN)
	state.Aliases = nil
	r.Resources = slices.DeleteFunc(r.Resources, func(old apitype.ResourceV3) bool {
		return slices.Contains(names, old.URN) && (old.ID == state.ID || old.PendingReplacement || !replaces && !old.Delete)
	})
	for i, old := range r.Resources {
		r.Resources[i].Delete = old.Delete || slices.Contains(names, old.URN)
	}
	r.Resources = append(r.Resources, state)
}

// reinstate completes the pending creates that make nothing in a cloud: components, and providers that are in use.
func (r *remains) reinstate() {
	providerIDs := map[resource.URN]resource.ID{}
	for _, state := range r.Resources {
		if reference, err := providers.ParseReference(state.Provider); err == nil {
			providerIDs[reference.URN()] = reference.ID()
		}
	}
	r.PendingOperations = slices.DeleteFunc(r.PendingOperations, func(pending apitype.OperationV2) bool {
		state := pending.Resource
		state.ID = providerIDs[state.URN]
		completes := pending.Type == apitype.OperationTypeCreating && (!state.Custom || state.ID != "")
		if completes {
			r.put(state, true) // The old provider may still have resources.
		}
		return completes
	})
}

// reorder puts each resource after all that it refers to, and drops references to what was lost. A resource whose
// provider was lost cannot stand in a state, and becomes a pending create that keeps its id.
func (r *remains) reorder() {
	byURN := map[resource.URN][]int{}
	for i, state := range r.Resources {
		byURN[state.URN] = append(byURN[state.URN], i)
	}
	var ordered []apitype.ResourceV3
	visited, placed, usable := make([]bool, len(r.Resources)), map[resource.URN]bool{}, map[string]bool{"": true}
	var place func(int)
	isLost := func(urn resource.URN) bool {
		for _, i := range byURN[urn] {
			place(i)
		}
		return !placed[urn]
	}
	place = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		state := r.Resources[i]
		if reference, err := providers.ParseReference(state.Provider); err == nil {
			isLost(reference.URN())
		}
		for _, single := range []*resource.URN{&state.Parent, &state.DeletedWith} {
			if isLost(*single) {
				*single = ""
			}
		}
		state.Dependencies = slices.DeleteFunc(state.Dependencies, isLost)
		state.ReplaceWith = slices.DeleteFunc(state.ReplaceWith, isLost)
		for key, urns := range state.PropertyDependencies {
			state.PropertyDependencies[key] = slices.DeleteFunc(urns, isLost)
		}
		if !usable[state.Provider] {
			r.PendingOperations = append(r.PendingOperations, apitype.OperationV2{Resource: state, Type: apitype.OperationTypeCreating})
			return
		}
		if reference, err := providers.NewReference(state.URN, state.ID); providers.IsProviderType(state.Type) && err == nil {
			usable[reference.String()] = true
		}
		ordered, placed[state.URN] = append(ordered, state), true
	}
	for i := range r.Resources {
		place(i)
	}
	r.Resources = ordered
	slices.SortStableFunc(r.PendingOperations, func(a, b apitype.OperationV2) int { return cmp.Compare(a.Resource.URN, b.Resource.URN) })
}
