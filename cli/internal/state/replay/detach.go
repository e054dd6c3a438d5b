package replay

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// replaceWithKey holds a resource's ReplaceWith while upstream's replayer has it. That replayer follows aliases in
// property dependencies but not in ReplaceWith, which would leave it dangling. No property has this name, because
// the engine and JSON both take names to be UTF-8.
const replaceWithKey resource.PropertyKey = "\xffreplaceWith"

func stowReplaceWith(state apitype.ResourceV3) apitype.ResourceV3 {
	if len(state.ReplaceWith) > 0 {
		stowed := map[resource.PropertyKey][]resource.URN{replaceWithKey: slices.Clone(state.ReplaceWith)}
		maps.Copy(stowed, state.PropertyDependencies)
		state.ReplaceWith, state.PropertyDependencies = nil, stowed
	}
	return state
}

func restoreReplaceWith(state apitype.ResourceV3) apitype.ResourceV3 {
	if urns, ok := state.PropertyDependencies[replaceWithKey]; ok {
		state.ReplaceWith, state.PropertyDependencies = urns, maps.Clone(state.PropertyDependencies)
		delete(state.PropertyDependencies, replaceWithKey)
	}
	return state
}

// detach copies all that replay rewrites in place, which a serialized entry shares with the engine. It calls own on
// its copy of each state.
func detach(entry apitype.JournalEntry, own func(*apitype.ResourceV3)) apitype.JournalEntry {
	if entry.State != nil {
		entry.State = new(*entry.State)
		own(entry.State)
	}
	if entry.NewSnapshot != nil {
		entry.NewSnapshot = detachDeployment(entry.NewSnapshot, own)
	}
	entry.Snippets = cloneWith(entry.Snippets, detachSnippet)
	entry.States = cloneWith(entry.States, own)
	entry.BaseStatePatches = cloneWith(entry.BaseStatePatches, func(p *apitype.JournalBaseStatePatch) { own(&p.State) })
	entry.NewStatePatches = cloneWith(entry.NewStatePatches, func(p *apitype.JournalNewStatePatch) { own(&p.State) })
	return entry
}

func detachDeployment(shared *apitype.DeploymentV3, own func(*apitype.ResourceV3)) *apitype.DeploymentV3 {
	deployment := *shared
	deployment.Resources = cloneWith(shared.Resources, own)
	deployment.Snippets = cloneWith(shared.Snippets, detachSnippet)
	return &deployment
}

func cloneWith[T any](items []T, detach func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		detach(&items[i])
	}
	return items
}

func detachSnippet(snippet *apitype.SnippetV1) { snippet.References = maps.Clone(snippet.References) }

func detachState(state *apitype.ResourceV3) {
	state.Dependencies = slices.Clone(state.Dependencies)
	state.PropertyDependencies = maps.Clone(state.PropertyDependencies)
	for key, urns := range state.PropertyDependencies {
		state.PropertyDependencies[key] = slices.Clone(urns)
	}
	*state = stowReplaceWith(*state)
}
