// Package carry takes pending creates from one state of a stack to another, so that no write drops the only record of
// something that may exist.
package carry

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
)

// Creates returns the pending creates of a state, which may be nil.
func Creates(state *apitype.DeploymentV3) (creates []apitype.OperationV2) {
	if state == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(state.PendingOperations), func(op apitype.OperationV2) bool {
		return op.Type != apitype.OperationTypeCreating
	})
}

// Into adds the creates that a state lacks, each with its provider if the state has none of that name. They come from
// origin, and lose their secrets unless that has the same key. It returns those that it added or gave an id.
func Into(state, origin *apitype.DeploymentV3, creates []apitype.OperationV2) (added []apitype.OperationV2) {
	if state.SecretsProviders == nil {
		state.SecretsProviders = origin.SecretsProviders
	}
	readable := func(r apitype.ResourceV3) apitype.ResourceV3 {
		if !keyring.Same(state.SecretsProviders, origin.SecretsProviders) {
			r.Inputs, r.Outputs = withoutSecrets(r.Inputs), withoutSecrets(r.Outputs)
		}
		return r
	}
	// Two creates of one name can both be pending, so each of the state's own stands for only one.
	unmatched := map[int]bool{}
	for i, op := range state.PendingOperations {
		unmatched[i] = op.Type == apitype.OperationTypeCreating
	}
	match := func(is func(apitype.ResourceV3) bool) int {
		for i, op := range state.PendingOperations {
			if unmatched[i] && is(op.Resource) {
				unmatched[i] = false
				return i
			}
		}
		return -1
	}
	for _, op := range creates {
		create := op.Resource
		if match(func(r apitype.ResourceV3) bool {
			return r.URN == create.URN && r.ID == create.ID && (r.ID != "" || reflect.DeepEqual(withoutSecrets(r.Inputs), withoutSecrets(create.Inputs)))
		}) >= 0 {
			continue
		}
		if at := match(func(r apitype.ResourceV3) bool { return r.URN == create.URN && r.ID == "" && create.ID != "" }); at >= 0 {
			known, note := &state.PendingOperations[at].Resource, intent.OfStored(state.PendingOperations[at])
			if known.ID = create.ID; note.Passed {
				note.Passed = false // Runs went past a doubt, and not past this result.
				known.Outputs = note.IntoStored(known.Outputs)
			}
			added = append(added, state.PendingOperations[at])
			continue
		}
		op.Resource = readable(create)
		op.Resource.Provider = bringProvider(state, origin, create.Provider, readable)
		state.PendingOperations, added = append(state.PendingOperations, op), append(added, op)
	}
	return added
}

// bringProvider returns the reference to use. One to a provider that is now configured otherwise is left to dangle,
// since a search through that one would look in the wrong place.
func bringProvider(state, origin *apitype.DeploymentV3, reference string, readable func(apitype.ResourceV3) apitype.ResourceV3) string {
	at := slices.IndexFunc(origin.Resources, func(r apitype.ResourceV3) bool { return referenceTo(r) == reference })
	if at < 0 || slices.ContainsFunc(state.Resources, func(r apitype.ResourceV3) bool { return referenceTo(r) == reference }) {
		return reference
	}
	provider := readable(origin.Resources[at])
	if at = slices.IndexFunc(state.Resources, func(r apitype.ResourceV3) bool { return r.URN == provider.URN && !r.Delete }); at < 0 {
		provider.Parent, provider.DeletedWith, provider.Dependencies, provider.PropertyDependencies, provider.ReplaceWith = "", "", nil, nil, nil
		state.Resources = append(state.Resources, provider)
	} else if reflect.DeepEqual(withoutSecrets(state.Resources[at].Inputs), withoutSecrets(provider.Inputs)) {
		return referenceTo(state.Resources[at])
	}
	return reference
}

func referenceTo(provider apitype.ResourceV3) string {
	return string(provider.URN) + "::" + string(provider.ID)
}

func withoutSecrets(properties map[string]any) map[string]any {
	plain := map[string]any{}
	for key, value := range properties {
		plain[key] = value
		statediff.EachSecret(value, func(map[string]any) { delete(plain, key) })
	}
	return plain
}
