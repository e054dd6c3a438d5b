package pending

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Apply returns the state with the findings' actions done, or nil if that changes nothing. It uses up the session.
// A create that upstream's `refresh` had marked as an import, and that is not adopted, becomes a pending create again.
func (s *Session) Apply(ctx context.Context, findings []Finding) (_ *apitype.TypedDeployment, err error) {
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Action != Left }) && len(Claimed(s.records.DeploymentV3)) == 0 {
		return nil, nil
	}
	snapshot, wasValid := s.snapshot, s.snapshot.VerifyIntegrity() == nil
	settled := map[int]bool{}
	for _, f := range findings {
		op := snapshot.PendingOperations[f.op]
		switch settled[f.op] = f.Action != Left; f.Action {
		case Adopted:
			settled[f.op] = place(snapshot, op.Resource, f)
		case Refreshed:
			applyRefresh(snapshot, subjectOf(snapshot, op), f.read)
		case Cleared, Left:
		}
	}
	var left []pkgresource.Operation
	for i, op := range snapshot.PendingOperations {
		if isClaimed(s.records.PendingOperations[i]) {
			op.Type, op.Resource.ID = pkgresource.OperationTypeCreating, ""
		}
		if !settled[i] {
			left = append(left, op)
		}
	}
	snapshot.PendingOperations = left

	if snapshot, err = snapshot.NormalizeURNReferences(); err == nil && wasValid && snapshot.VerifyIntegrity() != nil {
		if err = snapshot.Toposort(); err == nil {
			err = snapshot.VerifyIntegrity()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the state would not be valid, so nothing was changed: %w", err)
	}
	var state apitype.TypedDeployment
	state.Deployment, state.Version, state.Features, err = stack.SerializeDeploymentWithMetadata(ctx, snapshot, false)
	return &state, err
}

// adopted is the state that the create would have ended with.
func adopted(pending *pkgresource.State, f Finding) *pkgresource.State {
	state, now := pending.Copy(), time.Now().UTC()
	state.ID, state.Created, state.Modified = f.read.id, &now, &now
	state.InitErrors, state.RefreshBeforeUpdate = f.read.initErrors, f.read.refreshBeforeUpdate
	// Where a person has adopted a resource that differs, the next update must see the difference.
	state.Inputs = maps.Clone(state.Inputs)
	for _, key := range f.differing {
		state.Inputs[resource.PropertyKey(key)] = f.read.value(resource.PropertyPath{key})
	}
	state.Inputs = keepSecret(state.Inputs, pending.Inputs, nil)
	state.Outputs = keepSecret(f.read.outputs, pending.Inputs, pending.AdditionalSecretOutputs)
	return state
}

// keepSecret marks, as the engine does, the properties that the program made secret or that had a secret before.
// It also marks any that shows such a secret, since a Read may give one back elsewhere than a Create would.
func keepSecret(properties, before resource.PropertyMap, also []resource.PropertyKey) resource.PropertyMap {
	all := resource.NewProperty(before)
	secrets := slices.DeleteFunc(secretTexts(all, false, nil), func(text string) bool { return shows(all, text) })
	properties = maps.Clone(properties)
	for key, value := range properties {
		wasSecret := before[key].IsSecret() || slices.Contains(also, key) || before[key].ContainsSecrets() && !value.ContainsSecrets()
		if !value.IsSecret() && (wasSecret || slices.ContainsFunc(secrets, func(text string) bool { return shows(value, text) })) {
			properties[key] = resource.MakeSecret(value)
		}
	}
	return properties
}

// shows reports whether a value holds a string outside any secret.
func shows(value resource.PropertyValue, text string) bool {
	var items []resource.PropertyValue
	if value.IsObject() {
		items = slices.Collect(maps.Values(value.ObjectValue()))
	} else if value.IsArray() {
		items = value.ArrayValue()
	}
	return value.IsString() && value.StringValue() == text ||
		slices.ContainsFunc(items, func(item resource.PropertyValue) bool { return shows(item, text) })
}

// place puts an adopted resource where upstream would have. It is false if another resource has the URN, since only
// the program can say which of the two is to go.
func place(snapshot *deploy.Snapshot, pending *pkgresource.State, f Finding) bool {
	state := adopted(pending, f)
	pruneReferences(snapshot, state)
	i := slices.IndexFunc(snapshot.Resources, func(other *pkgresource.State) bool {
		return !other.Delete && (other.URN == state.URN || slices.Contains(state.Aliases, other.URN))
	})
	if i < 0 {
		state.Aliases = nil
		snapshot.Resources = append(snapshot.Resources, state)
		return true
	}
	old := snapshot.Resources[i]
	if old.URN == state.URN {
		state.Aliases = nil
	}
	switch {
	case old.PendingReplacement: // It was deleted first.
		snapshot.Resources[i] = state
	case old.ID == state.ID && old.Provider == state.Provider && !old.External: // The state has it already.
	default:
		return false
	}
	return true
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

// applyRefresh records what was read of a resource, which is nil if that is gone.
func applyRefresh(snapshot *deploy.Snapshot, state *pkgresource.State, read *reading) {
	switch {
	case state == nil: // Another operation on it found it gone.
	case read != nil:
		inputs, outputs := state.Inputs, keepSecret(keepSecret(read.outputs, state.Outputs, nil), state.Inputs, state.AdditionalSecretOutputs)
		if read.inputs != nil {
			inputs = keepSecret(read.inputs, state.Inputs, nil)
		}
		if !inputs.DeepEquals(state.Inputs) || !outputs.DeepEquals(state.Outputs) {
			state.Modified = new(time.Now().UTC())
		}
		state.ID, state.Inputs, state.Outputs = read.id, inputs, outputs
		state.InitErrors, state.RefreshBeforeUpdate = read.initErrors, read.refreshBeforeUpdate
	case isNeeded(snapshot, state):
		// This is how upstream records one that was deleted to be replaced. Its dependents keep their references.
		state.PendingReplacement = true
	default:
		snapshot.Resources = slices.DeleteFunc(snapshot.Resources, func(other *pkgresource.State) bool { return other == state })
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
