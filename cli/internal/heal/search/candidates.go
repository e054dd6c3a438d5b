package search

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// Candidates lists a pending create's likely ids, the likeliest first. It asks no provider.
func (h Holdings) Candidates(create *State) []resource.ID {
	ids := []resource.ID{intent.Of(create.Outputs).ID, create.ID}
	if family := familyOf(create.Type); family.id != nil {
		ids = append(ids, family.id(create.Inputs))
	} else if scheme := h.scheme(create, nil); len(scheme.examples) == 0 || len(scheme.patterns) > 0 {
		ids = append(ids, scheme.guesses(create)...)
		if found := names(create); len(found) > 0 && len(scheme.patterns) == 0 {
			ids = append(ids, resource.ID(found[0].value))
		}
	}
	return slices.DeleteFunc(distinct(ids), func(id resource.ID) bool { return h.Has(create, id) })
}

func distinct(ids []resource.ID) []resource.ID {
	found := []resource.ID{}
	for _, id := range ids {
		if id != "" && !slices.Contains(found, id) {
			found = append(found, id)
		}
	}
	return found
}

// joinedIDs are the ids of resources that are named within another, or that tie two together: `bus/rule`,
// `role:policy`, `subnet/table`. An optional input can decide which form an id has, so no example rules these out.
func joinedIDs(create *State, name []leaf) (ids []resource.ID) {
	const maxJoined = 16
	var owners []leaf
	for _, l := range leaves(create.Inputs) {
		seemsToRefer := slices.ContainsFunc([]string{"name", "id", "arn"}, func(ending string) bool { return strings.HasSuffix(l.key(), ending) })
		if (refers(create, l) || seemsToRefer) && l.isPartOfID() {
			owners = append(owners, l)
		}
	}
	ends := owners
	if len(name) > 0 {
		ends = name[:1]
	}
	for _, separator := range []string{"/", ":", "|", ","} {
		for _, owner := range owners {
			for _, end := range ends {
				if owner.name() != end.name() {
					ids = append(ids, resource.ID(owner.value+separator+end.value))
				}
			}
		}
	}
	return ids[:min(len(ids), maxJoined)]
}

// idScheme is what some examples show of a kind's ids.
type idScheme struct {
	examples []example
	patterns []pattern
	// follows says that the ids hold nothing that the cloud chooses for each resource.
	follows bool
}

// scheme learns from the state, and from any resources that have been found since.
func (h Holdings) scheme(like *State, found []example) idScheme {
	scheme := idScheme{examples: slices.Clone(found)}
	for _, sibling := range h.siblings(like) {
		scheme.examples = append(scheme.examples, example{sibling.ID, valuesOf(sibling)})
	}
	scheme.patterns = learn(scheme.examples)
	scheme.follows = len(scheme.patterns) > 0 && !slices.ContainsFunc(scheme.patterns, func(p pattern) bool {
		return !scheme.isConstant(p)
	})
	return scheme
}

// isConstant reports whether a pattern's text would be the same for the next resource. A number at the end may be a
// revision, however many examples have it. One example shows nothing of a word with a digit, which may be random.
func (s idScheme) isConstant(p pattern) bool {
	first, tail := s.examples[0], p[len(p)-1].text
	// A small number in an id may be a count that an input happens to equal.
	if slices.ContainsFunc(p.inputs(), func(name string) bool {
		return len(first.values[name]) < 6 && strings.Trim(first.values[name], "0123456789") == ""
	}) {
		return false
	}
	if slices.ContainsFunc(s.examples, func(e example) bool { return e.id != first.id }) {
		return !hasDigit(tail)
	}
	return !strings.ContainsFunc(tail, isWordly) && !slices.ContainsFunc(p.words(), hasDigit)
}

func (s idScheme) guesses(create *State) (ids []resource.ID) {
	for _, p := range s.patterns {
		if id, ok := p.fill(valuesOf(create)); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// certain returns the ids of which a resource with these inputs must have one, or none if that is not known.
func (s idScheme) certain(create *State) []resource.ID {
	ids := s.guesses(create)
	if !s.follows || len(ids) < len(s.patterns) || slices.ContainsFunc(s.patterns, func(p pattern) bool { return s.isElsewhere(p, create) }) {
		return nil
	}
	return ids
}

// isElsewhere reports an input that puts the resource where no example is, such as in another region or on another
// bus. Its id may then have a form that the pattern could not learn.
func (s idScheme) isElsewhere(p pattern, create *State) bool {
	return slices.ContainsFunc(leaves(create.Inputs), func(l leaf) bool {
		isPlace := l.isPartOfID() && (isScope(l.key()) || l.key() != "name" && strings.HasSuffix(l.key(), "name"))
		return isPlace && !slices.Contains(p.inputs(), l.name()) &&
			!slices.ContainsFunc(s.examples, func(e example) bool { return e.values[l.name()] == l.value })
	})
}
