package pending

import (
	"fmt"
	"maps"
	"slices"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// records is what a state says of the resources around a pending operation. It needs no key.
type records struct {
	*apitype.DeploymentV3
	byType   map[tokens.Type][]*apitype.ResourceV3
	patterns memo[family, idScheme]
}

// family is the resources that one provider keeps of one type. Their ids follow one scheme.
type family struct {
	provider string
	kind     tokens.Type
	// code tells dynamic resources apart, which all have one type.
	code string
}

// codeInput holds a dynamic resource's provider.
const codeInput = "__provider"

func familyOf(state apitype.ResourceV3) family {
	return family{state.Provider, state.Type, fmt.Sprint(state.Inputs[codeInput])}
}

func decryptedFamilyOf(state *pkgresource.State) family {
	return family{state.Provider, state.Type, fmt.Sprint(revealed(state.Inputs[codeInput]).V)}
}

// withPlainCode copies a deployment with each dynamic provider's code decrypted, since no two ciphertexts are equal.
func withPlainCode(stored *apitype.DeploymentV3, decrypted *deploy.Snapshot) *apitype.DeploymentV3 {
	plain := *stored
	plain.Resources, plain.PendingOperations = slices.Clone(stored.Resources), slices.Clone(stored.PendingOperations)
	reveal := func(state *apitype.ResourceV3, from *pkgresource.State) {
		if code := from.Inputs[codeInput]; code.IsSecret() {
			state.Inputs = maps.Clone(state.Inputs)
			state.Inputs[codeInput] = revealed(code).V
		}
	}
	for i, state := range decrypted.Resources {
		reveal(&plain.Resources[i], state)
	}
	for i, op := range decrypted.PendingOperations {
		reveal(&plain.PendingOperations[i].Resource, op.Resource)
	}
	return &plain
}

func newRecords(deployment *apitype.DeploymentV3) *records {
	r := &records{DeploymentV3: deployment, byType: map[tokens.Type][]*apitype.ResourceV3{}}
	for i, state := range deployment.Resources {
		r.byType[state.Type] = append(r.byType[state.Type], &deployment.Resources[i])
	}
	return r
}

// holder returns the resource that has an id. Types share ids freely: a bucket's policy has the bucket's.
func (r *records) holder(like apitype.ResourceV3, id resource.ID) *apitype.ResourceV3 {
	for _, state := range r.byType[like.Type] {
		if state.ID == id && !state.PendingReplacement {
			return state
		}
	}
	return nil
}

// live returns the resource that an operation's URN, or a former URN of it, now stands for.
func (r *records) live(pending apitype.ResourceV3) *apitype.ResourceV3 {
	for i, state := range r.Resources {
		if !state.Delete && (state.URN == pending.URN || slices.Contains(pending.Aliases, state.URN)) {
			return &r.Resources[i]
		}
	}
	return nil
}

// replaces tells a pending replacement from a create that a later run has repeated.
func replaces(pending, live apitype.ResourceV3) bool {
	return live.PendingReplacement || sameTime(pending.Created, live.Created) && sameTime(pending.Modified, live.Modified)
}

// sameTime serves replaces: the engine starts a replacement with a copy of the old resource's times.
func sameTime(a, b *time.Time) bool { return a == b || a != nil && b != nil && a.Equal(*b) }
