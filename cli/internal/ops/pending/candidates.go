package pending

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const maxCandidates = 8

// candidate is an id that a pending create may have been given.
type candidate struct {
	id resource.ID
	// inputs are those that it was made from.
	inputs []string
	// isPlain says that it holds nothing else but punctuation.
	isPlain bool
}

// candidates lists a recorded id, then those that follow from other resources of the type, then the customary ones.
// Upstream's CLI records an id if it saves the state between a provider's answer and the end of the step.
func (r *records) candidates(state apitype.ResourceV3) []candidate {
	patterns := slices.Clone(r.scheme(state).patterns)
	patterns = append(patterns, pattern{{input: "metadata.namespace"}, {text: "/"}, {input: "metadata.name"}})
	for _, l := range names(state) {
		patterns = append(patterns, pattern{{input: l.name()}})
	}
	var found []candidate
	if state.ID != "" {
		found = append(found, candidate{id: state.ID})
	}
	values := valuesOf(state)
	for _, p := range patterns {
		if id, ok := p.fill(values); ok && !slices.ContainsFunc(found, func(c candidate) bool { return c.id == id }) {
			found = append(found, candidate{id, p.inputs(), len(p.words()) == 0})
		}
	}
	return found[:min(len(found), maxCandidates)]
}

// idScheme is what some examples show of a family's ids.
type idScheme struct {
	examples []example
	patterns []pattern
	// isCertain says that the patterns' text holds nothing that the cloud chooses for each resource.
	isCertain bool
}

func (r *records) scheme(state apitype.ResourceV3) idScheme {
	scheme, _ := r.patterns.get(familyOf(state), func() (idScheme, error) { return r.learnScheme(state, nil), nil })
	return scheme
}

// learnScheme learns from the state, and from any resources that have been found since.
func (r *records) learnScheme(state apitype.ResourceV3, found []example) idScheme {
	own, others := found, []example(nil)
	for _, sibling := range r.byType[state.Type] {
		switch {
		case sibling.External || sibling.ID == "": // One that is only read has few of its inputs.
		case familyOf(*sibling).code != familyOf(state).code:
		case sibling.Provider == state.Provider:
			own = append(own, example{sibling.ID, valuesOf(*sibling)})
		default:
			others = append(others, example{sibling.ID, valuesOf(*sibling)})
		}
	}
	scheme := idScheme{examples: own}
	if len(own) == 0 {
		scheme.examples = others
	}
	scheme.patterns = learn(scheme.examples)
	scheme.isCertain = len(scheme.patterns) > 0
	for _, p := range scheme.patterns {
		// A small number in an id may be a count that an input happens to equal.
		byChance := slices.ContainsFunc(p.inputs(), func(name string) bool {
			value := scheme.examples[0].values[name]
			return len(value) < 6 && strings.Trim(value, "0123456789") == ""
		})
		// Another provider's ids may name another account or region.
		scheme.isCertain = scheme.isCertain && !byChance && (len(p.words()) == 0 || len(own) > 0 && r.hasConstantText(p, state, own))
	}
	return scheme
}

// hasConstantText reports whether a pattern's text would be the same for the next resource. A number at the end may
// be a revision, however many examples have it. With one example, any word with a digit may have been drawn at random.
func (r *records) hasConstantText(p pattern, state apitype.ResourceV3, examples []example) bool {
	tail := p[len(p)-1].text
	if slices.ContainsFunc(examples, func(e example) bool { return e.id != examples[0].id }) {
		return !hasDigit(tail)
	}
	return !strings.ContainsFunc(tail, isWordly) && !slices.ContainsFunc(p.words(), func(word string) bool {
		return hasDigit(word) && !slices.ContainsFunc(r.Resources, func(other apitype.ResourceV3) bool {
			return other.Type != state.Type && other.Provider == state.Provider && strings.Contains(string(other.ID), word) &&
				!strings.Contains(string(other.ID), string(examples[0].id))
		})
	})
}

// ids returns the ids of which a resource with these inputs must have one, or none if that is not known.
func (s idScheme) ids(state apitype.ResourceV3) (ids []resource.ID) {
	if !s.isCertain {
		return nil
	}
	values := valuesOf(state)
	for _, p := range s.patterns {
		id, ok := p.fill(values)
		if !ok || s.isElsewhere(p, state) {
			return nil
		}
		ids = append(ids, id)
	}
	return ids
}

// isElsewhere reports an input, such as a region, that puts the resource where no example is. Its id may then differ in
// a way that the pattern could not learn.
func (s idScheme) isElsewhere(p pattern, state apitype.ResourceV3) bool {
	return slices.ContainsFunc(leaves(state.Inputs), func(l leaf) bool {
		isPlace := isScope(l.key()) && (len(l.path) == 1 || l.name() == "metadata.namespace")
		return isPlace && !slices.Contains(p.inputs(), l.name()) && !slices.ContainsFunc(s.examples, func(e example) bool {
			return e.values[l.name()] == l.value || e.values[l.name()] != "" && len(p.words()) == 0
		})
	})
}
