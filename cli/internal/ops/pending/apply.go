package pending

import (
	"fmt"
	"maps"
	"slices"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// Apply does the findings' actions to the snapshot that they were found in, or to a like one, and reports whether that
// changed it. A create that upstream's `refresh` had marked as an import, and that is not adopted, becomes a pending
// create again.
func Apply(snapshot *deploy.Snapshot, findings []Finding) (changed bool, err error) {
	wasValid := snapshot.VerifyIntegrity() == nil
	for i, op := range snapshot.PendingOperations {
		if isClaimed(op) {
			snapshot.PendingOperations[i].Type, op.Resource.ID, changed = pkgresource.OperationTypeCreating, "", true
		}
	}
	settled := map[*search.State]bool{}
	for _, f := range findings {
		op := snapshot.PendingOperations[f.op]
		switch {
		case f.Action == Left:
			continue
		case f.Action == Adopted && f.adopted == nil:
			note := intent.Of(op.Resource.Outputs)
			changed, note.ID = changed || note.ID != f.ID, f.ID
			op.Resource.Outputs = note.Into(op.Resource.Outputs)
			continue
		case f.Action == Adopted:
			if provider := providerOf(op.Resource, snapshot.Resources); !slices.Contains(snapshot.Resources, provider) {
				provider.Delete = search.Live(provider, snapshot.Resources) != nil // It has been replaced.
				snapshot.Resources = append(snapshot.Resources, provider)
			}
			place(snapshot, f.adopted.Copy())
		case f.Action == Refreshed:
			applyRefresh(snapshot, op, f.Search.Found)
		}
		settled[op.Resource], changed = true, true
	}
	snapshot.PendingOperations = slices.DeleteFunc(snapshot.PendingOperations, func(op pkgresource.Operation) bool { return settled[op.Resource] })

	if changed && wasValid && snapshot.VerifyIntegrity() != nil {
		if err = snapshot.Toposort(); err == nil {
			err = snapshot.VerifyIntegrity()
		}
	}
	if err != nil {
		return false, fmt.Errorf("the state would not be valid, so nothing was changed: %w", err)
	}
	return changed, nil
}

// place puts an adopted resource last, or where the one was that its run had deleted to make room for it.
func place(snapshot *deploy.Snapshot, state *search.State) {
	pruneReferences(snapshot, state)
	if i := slices.Index(snapshot.Resources, search.Live(state, snapshot.Resources)); i >= 0 && !state.Delete {
		snapshot.Resources[i] = state
	} else {
		snapshot.Resources = append(snapshot.Resources, state)
	}
}

// pruneReferences drops those to resources that have left the state since the create began, as a refresh would.
func pruneReferences(snapshot *deploy.Snapshot, state *pkgresource.State) {
	isGone := func(urn resource.URN) bool {
		return !slices.ContainsFunc(snapshot.Resources, func(other *pkgresource.State) bool { return other.URN == urn })
	}
	state.Dependencies = slices.DeleteFunc(slices.Clone(state.Dependencies), isGone)
	state.ReplaceWith = slices.DeleteFunc(slices.Clone(state.ReplaceWith), isGone)
	state.PropertyDependencies = maps.Clone(state.PropertyDependencies)
	for key, urns := range state.PropertyDependencies {
		state.PropertyDependencies[key] = slices.DeleteFunc(slices.Clone(urns), isGone)
	}
	for _, urn := range []*resource.URN{&state.Parent, &state.DeletedWith} {
		if isGone(*urn) {
			*urn = ""
		}
	}
}

// applyRefresh records what was read of an operation's resource, which is nil if that is gone.
func applyRefresh(snapshot *deploy.Snapshot, op pkgresource.Operation, read *search.Reading) {
	switch state := search.SubjectOf(op, snapshot.Resources); {
	case state == nil: // Another operation on it found it gone.
	case read != nil:
		inputs := search.InputsShown(state.Inputs, read)
		if read.Inputs != nil {
			inputs = search.KeepSecret(read.Inputs, state.Inputs, nil)
		}
		outputs := search.KeepSecret(search.KeepSecret(read.Outputs, state.Outputs, nil), state.Inputs, state.AdditionalSecretOutputs)
		if !inputs.DeepEquals(state.Inputs) || !outputs.DeepEquals(state.Outputs) {
			state.Modified = new(time.Now().UTC())
		}
		state.ID, state.Inputs, state.Outputs = read.ID, inputs, outputs
		state.InitErrors, state.RefreshBeforeUpdate = read.InitErrors, read.RefreshBeforeUpdate
		if op.Type == pkgresource.OperationTypeUpdating {
			search.MarkUnfinished(state, search.InterruptedUpdate)
		}
	case isNeeded(snapshot, state):
		// This is how upstream records one that was deleted to be replaced. Its dependents keep their references.
		state.PendingReplacement = true
	default:
		snapshot.Resources = slices.DeleteFunc(snapshot.Resources, func(other *search.State) bool { return other == state })
	}
}

// isNeeded reports whether a later resource refers to one, and no earlier resource has its URN.
func isNeeded(snapshot *deploy.Snapshot, state *pkgresource.State) bool {
	for _, other := range snapshot.Resources {
		if other != state && other.URN == state.URN {
			return false
		}
		_, references := other.GetAllDependencies()
		if other.ViewOf == state.URN || slices.ContainsFunc(references, func(d pkgresource.StateDependency) bool { return d.URN == state.URN }) {
			return true
		}
	}
	return false
}
