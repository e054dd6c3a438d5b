package search

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// codeInput holds a dynamic resource's provider. All of those have one type, so it tells their kinds apart.
const codeInput = "__provider"

// kind is the resources whose ids follow one scheme, and that are read in one way.
type kind struct {
	token tokens.Type
	code  string
}

func kindOf(state *State) kind { return kind{state.Type, text(state.Inputs, codeInput)} }

// Holdings are the resources that a stack has, as one provider sees them.
type Holdings struct {
	all    []*State
	byType map[tokens.Type][]*State
	serves func(provider string) bool
}

// NewHoldings takes the resources that are known to exist. serves knows the references that stand for the provider.
func NewHoldings(resources []*State, serves func(provider string) bool) Holdings {
	h := Holdings{byType: map[tokens.Type][]*State{}, serves: serves}
	for _, state := range resources {
		if isInCloud(state) && !IsOnlyInState(state) {
			h.all, h.byType[state.Type] = append(h.all, state), append(h.byType[state.Type], state)
		}
	}
	return h
}

func isInCloud(state *State) bool {
	return state.Provider != "" && state.ID != "" && !state.PendingReplacement && state.ViewOf == ""
}

// siblings are the provider's resources of the same kind. One that is only read has few of its inputs, and is none.
func (h Holdings) siblings(like *State) []*State {
	return slices.DeleteFunc(slices.Clone(h.byType[like.Type]), func(other *State) bool {
		return other.External || kindOf(other) != kindOf(like) || !h.serves(other.Provider)
	})
}

// holder returns the resource that is the same as a found one. Two providers may each have their own with one id.
func (h Holdings) holder(like *State, found *Reading) *State {
	identity := lastingIdentity(found.Outputs)
	for _, other := range h.byType[like.Type] {
		isServed := h.serves(other.Provider) && kindOf(other) == kindOf(like)
		if !other.External && (isServed && other.ID == found.ID || identity != "" && identity == lastingIdentity(other.Outputs)) {
			return other
		}
	}
	return nil
}

// Has reports whether the provider already has an id of a type in the state.
func (h Holdings) Has(like *State, id resource.ID) bool {
	return h.holder(like, &Reading{ID: id}) != nil
}

// IsTwinOf reports that a reading has a resource's id, and yet is another resource.
func (r *Reading) IsTwinOf(state *State) bool {
	identity := lastingIdentity(state.Outputs)
	return identity != "" && lastingIdentity(r.Outputs) != identity
}

func lastingIdentity(outputs resource.PropertyMap) string {
	for _, path := range []resource.PropertyPath{{"metadata", "uid"}, {"arn"}, {"selfLink"}} {
		if identity := text(outputs, path...); identity != "" {
			return identity
		}
	}
	return ""
}
