package replay

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// mend is for a deployment that does not normalize or verify. It takes out what `state repair` cannot, and upstream
// could never save again: aliases in conflict, and second records of one resource. All that exists keeps a record.
func (r *Replayer) mend(deployment *apitype.DeploymentV3) *apitype.DeploymentV3 {
	deployment = detachDeployment(deployment, detachState)
	changed := map[resource.URN]bool{}
	for _, step := range r.steps.list {
		changed[step.URN] = changed[step.URN] || step.Operation != refreshOperation
	}
	deployment.Resources = withoutRefusedAliases(deployment.Resources, changed)
	if normal, err := r.stash.normalize(deployment); err == nil {
		deployment = normal
	}
	for i := range deployment.Resources {
		deployment.Resources[i].Aliases = nil
	}
	deployment.Resources = withoutRepeats(deployment.Resources)
	return deployment
}

// withoutRefusedAliases leaves each old name to one resource: one that still has that name, or the one that the run
// went on to change, or else the first.
//
// The engine refuses a second claim to a name, but only after a refresh has recorded the old resource for the second
// claimant too. That record is dropped. Otherwise two resources would have one id, and taking either out of the
// program would delete what the other manages.
func withoutRefusedAliases(resources []apitype.ResourceV3, changed map[resource.URN]bool) []apitype.ResourceV3 {
	owners, ids := map[resource.URN]resource.URN{}, map[resource.URN][]resource.ID{}
	for _, state := range resources {
		ids[state.URN] = append(ids[state.URN], state.ID)
		if !state.Delete && !state.PendingReplacement {
			owners[state.URN] = state.URN
		}
	}
	for _, state := range resources {
		for _, alias := range state.Aliases {
			if owner, claimed := owners[alias]; !claimed || owner != alias && !changed[owner] && changed[state.URN] {
				owners[alias] = state.URN
			}
		}
	}

	var kept []apitype.ResourceV3
	merged := map[resource.URN][]resource.URN{}
	for _, state := range resources {
		refused := func(alias resource.URN) bool { return owners[alias] != state.URN }
		if i := slices.IndexFunc(state.Aliases, refused); i >= 0 && !changed[state.URN] {
			if owner := owners[state.Aliases[i]]; slices.Contains(ids[owner], state.ID) {
				merged[owner] = append(merged[owner], state.URN)
				delete(ids, state.URN)
				continue
			}
		}
		state.Aliases = slices.DeleteFunc(slices.Clone(state.Aliases), refused)
		kept = append(kept, state)
	}
	for i, state := range kept {
		kept[i].Aliases = append(state.Aliases, merged[state.URN]...) // What referred to a dropped record follows.
	}
	return kept
}

// withoutRepeats keeps the first of the live records that have one URN and one id. The engine records a view twice
// in `up --refresh --run-program`.
func withoutRepeats(resources []apitype.ResourceV3) []apitype.ResourceV3 {
	type identity struct {
		urn resource.URN
		id  resource.ID
	}
	seen := map[identity]bool{}
	return slices.DeleteFunc(resources, func(state apitype.ResourceV3) bool {
		if state.Delete {
			return false
		}
		repeat := seen[identity{state.URN, state.ID}]
		seen[identity{state.URN, state.ID}] = true
		return repeat
	})
}
