package search

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// maxWitnesses is how many of the stack's resources are read to learn what a provider can find.
const maxWitnesses = 3

var (
	errBlind         = errors.New("the provider does not find the resources that the stack has either, so check its credentials")
	errWitnessesGone = errors.New("the resources that showed which account it was made in have left the state, so make sure of the credentials before you trust that it is not there")
)

// witnessName is another for a resource that is made anew under the same id. It is short, since every create stores some.
func witnessName(state *State) uint32 {
	name := []byte(state.ID)
	if state.Created != nil {
		name = binary.BigEndian.AppendUint64(name, uint64(state.Created.UnixNano()))
	}
	return crc32.ChecksumIEEE(name)
}

// Roster has, for each provider, the names of the resources that can show its account. The first few serve all of a
// run's creates, so that a search has few to read.
type Roster map[string][]uint32

// NewRoster puts the latest resources first.
func NewRoster(resources []*State) Roster {
	r := Roster{}
	for _, state := range slices.Backward(resources) {
		r.Add(state)
	}
	return r
}

// Add takes in a resource that exists.
func (r Roster) Add(state *State) {
	if isInCloud(state) && !state.External && !state.Delete {
		r[state.Provider] = append(r[state.Provider], witnessName(state))
	}
}

// Remove takes out one that is gone or going.
func (r Roster) Remove(state *State) {
	if i := slices.Index(r[state.Provider], witnessName(state)); i >= 0 {
		r[state.Provider] = slices.Delete(r[state.Provider], i, i+1)
	}
}

// For names a create's witnesses. A default provider's new version goes by the resources of an earlier one.
func (r Roster) For(create *State) []uint32 {
	if IsOnlyInState(create) || familyOf(create.Type).unreadable {
		return nil
	}
	names := r[create.Provider]
	if own, err := providers.ParseReference(create.Provider); len(names) == 0 && err == nil && providers.IsDefaultProvider(own.URN()) {
		for _, reference := range slices.Sorted(maps.Keys(r)) {
			other, err := providers.ParseReference(reference)
			if err == nil && providers.IsDefaultProvider(other.URN()) && other.URN().Type() == own.URN().Type() && other.URN() != own.URN() {
				names = slices.Concat(names, r[reference])
			}
		}
	}
	return append([]uint32(nil), names[:min(len(names), maxWitnesses)]...)
}

// Witnesses names some of the provider's resources, for a run that has shown that they are in a create's account.
func (h Holdings) Witnesses() (names []uint32) {
	for _, state := range h.witnesses(func(state *State) bool { return !state.Delete }) {
		names = append(names, witnessName(state))
	}
	return names
}

// witnesses lists a few of the provider's resources, the latest first.
func (h Holdings) witnesses(counts func(*State) bool) (found []*State) {
	for _, state := range slices.Backward(h.all) {
		if len(found) < maxWitnesses && !state.External && counts(state) && h.serves(state.Provider) && !familyOf(state.Type).unreadable {
			found = append(found, state)
		}
	}
	return found
}

func (c *Cloud) witnessesFor(about *State) (found []*State, areNamed bool) {
	named := intent.Of(about.Outputs).Witnesses
	if named == nil {
		return c.had.witnesses(func(state *State) bool { return state.URN != about.URN || state.ID != about.ID }), false
	}
	found, _ = c.named.get(fmt.Sprint(named), func() ([]*State, error) {
		return slices.DeleteFunc(slices.Clone(c.had.all), func(state *State) bool {
			return state.External || !slices.Contains(named, witnessName(state))
		}), nil
	})
	return found, len(named) > 0
}

// HasWitness reports that Sees has a resource to go by.
func (c *Cloud) HasWitness(about *State) bool {
	witnesses, _ := c.witnessesFor(about)
	return len(witnesses) > 0
}

// Sees fails unless the provider finds one of the resources that show where a create or another resource is. If there
// never were any, the environment is all there is to go by. Each is read once, so the answer outlasts a run that goes on
// to delete it.
func (c *Cloud) Sees(ctx context.Context, about *State) error {
	witnesses, areNamed := c.witnessesFor(about)
	for _, state := range witnesses {
		if isFound, _ := c.witnessed.get(state, func() (bool, error) {
			found, _ := c.Refresh(ctx, state)
			return found != nil && !found.IsTwinOf(state), nil
		}); isFound {
			return nil
		}
	}
	switch err := c.elsewhere(about); {
	case err != nil:
		return err
	case len(witnesses) > 0:
		return cmp.Or(context.Cause(ctx), errBlind)
	case areNamed:
		return errWitnessesGone
	default:
		return nil
	}
}

// elsewhere fails if a create was begun in an environment that named another account than this one does.
func (c *Cloud) elsewhere(create *State) error {
	then := intent.Of(create.Outputs).Account
	if then == "" {
		return nil
	}
	if now := Account(create.Type.Package(), c.config); now != "" && now != then {
		return fmt.Errorf("the interrupted run had %s, and this one has %s, which may be another account", then, now)
	}
	return nil
}
