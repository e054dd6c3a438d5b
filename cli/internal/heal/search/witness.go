package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// maxWitnesses is how many of the stack's resources are read to learn what a provider can find.
const maxWitnesses = 3

var (
	// ErrBlind is why "not found" means nothing from a provider, as when it has the credentials of another account.
	ErrBlind = errors.New("the provider does not find the resources that the stack has either, so check its credentials")

	errWitnessesGone = errors.New("the resources that showed which account it was made in have left the state, so not finding it proves nothing")
)

// witnessName is another for a resource that is made anew under the same id.
func witnessName(state *State) string {
	if state.Created == nil {
		return string(state.ID)
	}
	return fmt.Sprintf("%s@%d", state.ID, state.Created.UnixNano())
}

// witnesses lists a few of the provider's resources, the latest first.
func (h Holdings) witnesses(counts func(*State) bool) (found []*State) {
	for _, state := range slices.Backward(h.all) {
		if len(found) < maxWitnesses && !state.External && !familyOf(state.Type).unreadable && counts(state) {
			found = append(found, state)
		}
	}
	return found
}

// Witnesses names some for a create's note. Any that the stack gets later may be in another account.
func (h Holdings) Witnesses() (names []string) {
	for _, state := range h.witnesses(func(state *State) bool { return !state.Delete && h.serves(state.Provider) }) {
		names = append(names, witnessName(state))
	}
	return names
}

func (c *Cloud) witnessesFor(about *State) (_ []*State, areNamed bool) {
	if named := intent.Of(about.Outputs).Witnesses; len(named) > 0 {
		return c.had.witnesses(func(state *State) bool { return slices.Contains(named, witnessName(state)) }), true
	}
	return c.had.witnesses(func(state *State) bool {
		return c.had.serves(state.Provider) && (state.URN != about.URN || state.ID != about.ID)
	}), false
}

// HasWitness reports that Sees has a resource to go by.
func (c *Cloud) HasWitness(about *State) bool {
	witnesses, _ := c.witnessesFor(about)
	return len(witnesses) > 0
}

// Sees fails unless the provider finds one of the resources that show where a create or another resource is, or there
// never were any. Each is read once, so the answer outlasts a run that goes on to delete it.
func (c *Cloud) Sees(ctx context.Context, about *State) error {
	witnesses, areNamed := c.witnessesFor(about)
	for _, state := range witnesses {
		if isFound, _ := c.witnessed.get(state, func() (bool, error) {
			found, _ := c.Refresh(ctx, state)
			identity := lastingIdentity(state.Outputs)
			return found != nil && (identity == "" || lastingIdentity(found.Outputs) == identity), nil
		}); isFound {
			return nil
		}
	}
	switch {
	case len(witnesses) > 0:
		return cmp.Or(context.Cause(ctx), ErrBlind)
	case areNamed:
		return errWitnessesGone
	default:
		return nil
	}
}
