package pending

import (
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// records is what a state says of the resources around a pending operation. Its secrets stay encrypted.
type records struct {
	*apitype.DeploymentV3
	byType   map[tokens.Type][]*apitype.ResourceV3
	patterns memo[family, idScheme]
}

// family is the resources that one provider keeps of one type. Their ids follow one scheme.
type family struct {
	provider string
	kind     tokens.Type
}

func familyOf(state apitype.ResourceV3) family { return family{state.Provider, state.Type} }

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
