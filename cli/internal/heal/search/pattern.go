package search

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// logicalName stands in a pattern for the last part of the URN, from which some providers make ids.
const logicalName = "(name in the program)"

// pattern is a way to make an id from inputs, such as /groups/{group}/things/{name}.
type pattern []part

// part is text, or else the input of that name.
type part struct{ text, input string }

// example is a resource whose id is known.
type example struct {
	id     resource.ID
	values map[string]string
}

func valuesOf(state *State) map[string]string {
	values := map[string]string{}
	for _, l := range leaves(state.Inputs) {
		if l.isPartOfID() {
			values[l.name()] = l.value
		}
	}
	if state.URN.IsValid() && state.URN.Name() != "" {
		values[logicalName] = state.URN.Name()
	}
	return values
}

func (p pattern) fill(values map[string]string) (resource.ID, bool) {
	var id strings.Builder
	for _, part := range p {
		if part.input != "" && values[part.input] == "" {
			return "", false
		}
		id.WriteString(part.text + values[part.input])
	}
	return resource.ID(id.String()), true
}

func (p pattern) inputs() (names []string) {
	for _, part := range p {
		if part.input != "" {
			names = append(names, part.input)
		}
	}
	return names
}

func (p pattern) text() (text string) {
	for _, part := range p {
		text += part.text
	}
	return text
}

// words are the runs of letters and digits in a pattern's text.
func (p pattern) words() (words []string) {
	for _, part := range p {
		words = append(words, strings.FieldsFunc(part.text, func(r rune) bool { return !isWordly(r) })...)
	}
	return words
}

func isWordly(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func hasDigit(text string) bool { return strings.ContainsFunc(text, unicode.IsDigit) }

// learn returns the patterns that give every example's id and leave least of it unexplained. There are several if two
// inputs have always had one value.
func learn(examples []example) []pattern {
	if len(examples) == 0 {
		return nil
	}
	var best []pattern
	for _, p := range explain(examples[0]) {
		fits := len(p.inputs()) > 0 && !slices.ContainsFunc(examples, func(e example) bool {
			id, ok := p.fill(e.values)
			return !ok || id != e.id
		})
		switch {
		case !fits:
		case len(best) == 0 || len(p.text()) < len(best[0].text()):
			best = []pattern{p}
		case len(p.text()) == len(best[0].text()):
			best = append(best, p)
		}
	}
	return best
}

// explain lists ways to cut an id into inputs and text. An input never starts or ends within a word.
func explain(e example) (patterns []pattern) {
	const maxPatterns = 256
	id := string(e.id)
	var inputs []string
	for name, value := range e.values {
		if strings.Contains(id, value) {
			inputs = append(inputs, name)
		}
	}
	slices.SortFunc(inputs, func(a, b string) int {
		if longer := len(e.values[b]) - len(e.values[a]); longer != 0 {
			return longer
		}
		return strings.Compare(b, a)
	})
	isEdge := func(i int) bool { return i == 0 || i == len(id) || !isWordly(rune(id[i-1])) || !isWordly(rune(id[i])) }

	var extend func(done pattern, from int)
	extend = func(done pattern, from int) {
		for at := from; at < len(id) && len(patterns) < maxPatterns; at++ {
			for _, name := range inputs {
				if value := e.values[name]; isEdge(at) && strings.HasPrefix(id[at:], value) && isEdge(at+len(value)) {
					extend(append(slices.Clip(done), part{text: id[from:at]}, part{input: name}), at+len(value))
				}
			}
		}
		patterns = append(patterns, append(slices.Clip(done), part{text: id[from:]}))
	}
	extend(nil, 0)
	return patterns
}
