package pending

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// The state holds inputs as the provider's Check left them, and does not say which the program gave. So Check is called
// again, several times, with the input left out. If it fills in random names of the same shape as the recorded one,
// that one was generated too.

// origin is where an input's value came from.
type origin int

const (
	// unsure values are neither proof of whose a resource is, nor sure to be the same in the next run.
	unsure origin = iota
	// fixed values come from the program, or are a constant default.
	fixed
	// generated values were drawn at random for one run.
	generated
)

const (
	// firstDraws nearly always show a name's shape. Before a name is said not to have it, there are maxDraws.
	firstDraws, maxDraws = 3, 12
	// minRandom is how many random characters make a name nobody else's.
	minRandom = 5
	// lengthSlack allows for a random number, which now and then has fewer digits than all the draws.
	lengthSlack = 3
)

// opInput is one input of one operation.
type opInput struct {
	op   int
	name string
}

// hasFixedID reports whether the next run would create under the same id.
func (s *Session) hasFixedID(ctx context.Context, op int) bool {
	stored, _ := s.operation(op)
	scheme := s.records.scheme(stored)
	return len(scheme.ids(stored)) > 0 && !slices.ContainsFunc(scheme.patterns, func(p pattern) bool { return !s.isFixed(ctx, op, p.inputs()) })
}

// isFixed reports whether the next run would give these inputs the same values.
func (s *Session) isFixed(ctx context.Context, op int, inputs []string) bool {
	stored, _ := s.operation(op)
	return !slices.ContainsFunc(leaves(stored.Inputs), func(l leaf) bool {
		return slices.Contains(inputs, l.name()) && s.originOf(ctx, op, l) != fixed
	})
}

func (s *Session) originOf(ctx context.Context, op int, l leaf) origin {
	found, _ := s.origins.get(opInput{op, l.name()}, func() (origin, error) { return s.findOrigin(ctx, op, l), nil })
	return found
}

func (s *Session) findOrigin(ctx context.Context, op int, l leaf) origin {
	stored, state := s.operation(op)
	// Bridged providers list what they filled in.
	defaults := at(state.Inputs, append(slices.Clone(l.path[:len(l.path)-1]), "__defaults"))
	if defaults.IsArray() && !slices.ContainsFunc(defaults.ArrayValue(), func(v resource.PropertyValue) bool { return v.V == l.path[len(l.path)-1] }) {
		return fixed
	}

	var drawn shape
	for len(drawn) < maxDraws {
		checked, err := s.check(ctx, state, without(state.Inputs, l.path))
		if err != nil {
			if _, err := s.check(ctx, state, state.Inputs); err != nil || len(drawn) > 0 || defaults.IsArray() {
				return unsure
			}
			// The input is required, unless that was a passing fault.
			if checked, err = s.check(ctx, state, without(state.Inputs, l.path)); err != nil {
				return fixed
			}
		}
		name, isFilled := scalar(at(checked, l.path))
		if !isFilled || addsInputs(checked, state.Inputs) {
			if defaults.IsArray() {
				return unsure
			}
			return fixed
		}
		if drawn = append(drawn, name); len(drawn) < firstDraws {
			continue
		}
		if random := drawn.randomPart(l.value); len(random) >= minRandom {
			if mayBeWord(random) && !defaults.IsArray() {
				return unsure
			}
			return s.confirmGenerated(stored, l, random)
		}
		// A few draws can mislead as to length and alphabet, but not as to how a name starts.
		if !strings.HasPrefix(l.value, drawn.stem()) {
			break
		}
	}
	isConstant := !slices.ContainsFunc(drawn, func(name string) bool { return name != l.value })
	if !isConstant && (defaults.IsArray() || drawn.resembles(l.value)) {
		return unsure
	}
	return fixed
}

// mayBeWord finds an ending such as "staging", which has the shape of seven random letters and digits.
func mayBeWord(text string) bool {
	return strings.Trim(text, "abcdef") != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < 'a' || r > 'z' })
}

// addsInputs finds a mark that a provider puts beside a name that it drew, as Kubernetes does, and the record lacks.
func addsInputs(checked, recorded resource.PropertyMap) bool {
	for key, value := range checked {
		was, has := recorded[key]
		if isInternal(string(key)) || value.IsNull() {
			continue
		}
		if !has || value.IsObject() && was.IsObject() && addsInputs(value.ObjectValue(), was.ObjectValue()) {
			return true
		}
	}
	return false
}

// confirmGenerated looks for the random part in the rest of the state. A program that ends its names with a commit's
// hash gives them the shape of generated ones, but gives several the same.
func (s *Session) confirmGenerated(pending apitype.ResourceV3, l leaf, random string) origin {
	if live := s.records.live(pending); live != nil && valuesOf(*live)[l.name()] == l.value {
		return fixed
	}
	for urn, text := range s.texts() {
		if urn != pending.URN && strings.Contains(text, random) {
			return unsure
		}
	}
	return generated
}

// gatherTexts joins the id and the short inputs of each resource and operation.
func (r *records) gatherTexts() map[resource.URN]string {
	texts := map[resource.URN]string{}
	add := func(state apitype.ResourceV3) {
		parts := []string{texts[state.URN], string(state.ID)}
		for _, l := range leaves(state.Inputs) {
			parts = append(parts, l.value)
		}
		texts[state.URN] = strings.Join(parts, "\n")
	}
	for _, state := range r.Resources {
		add(state)
	}
	for _, op := range r.PendingOperations {
		add(op.Resource)
	}
	return texts
}

func (s *Session) check(ctx context.Context, state *pkgresource.State, inputs resource.PropertyMap) (resource.PropertyMap, error) {
	request := plugin.CheckRequest{URN: state.URN, NewInputs: resource.FromResourcePropertyMap(inputs), RandomSeed: make([]byte, 32)}
	_, _ = rand.Read(request.RandomSeed) // It never fails.
	if s.options.Autonamer != nil {
		request.Autonaming, _ = s.options.Autonamer.AutonamingForResource(state.URN, request.RandomSeed)
	}
	response, err := ask(ctx, s.cloud, state, func(ctx context.Context, p plugin.Provider) (plugin.CheckResponse, error) {
		return p.Check(ctx, request)
	})
	return resource.ToResourcePropertyMap(response.Properties), err
}

// shape is some names that a provider drew for one resource.
type shape []string

// alphabets are in order of size.
var alphabets = []string{
	"0123456789",
	"0123456789abcdef",
	"0123456789abcdefghijklmnopqrstuvwxyz",
	"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
}

// sameAlphabet reports whether text uses only the least alphabet that the sample does, and the sample's punctuation.
func sameAlphabet(text, sample string) bool {
	letters := strings.Map(func(r rune) rune {
		if isWordly(r) {
			return r
		}
		return -1
	}, sample)
	i := slices.IndexFunc(alphabets, func(alphabet string) bool { return strings.Trim(letters, alphabet) == "" })
	return i >= 0 && strings.Trim(text, alphabets[i]+sample) == ""
}

// randomPart returns the stretch of a name in which the drawn ones vary, or nothing if it does not have their shape.
func (s shape) randomPart(name string) string {
	if slices.ContainsFunc(s, func(drawn string) bool { return len(drawn) != len(name) }) {
		return ""
	}
	start, end := 0, len(name)
	agreeAt := func(i int) bool {
		return !slices.ContainsFunc(s, func(drawn string) bool { return drawn[i] != s[0][i] })
	}
	for start < end && agreeAt(start) {
		start++
	}
	for start < end && agreeAt(end-1) {
		end--
	}
	var sample string
	for _, drawn := range s {
		sample += drawn[start:end]
	}
	if name[:start] != s[0][:start] || name[end:] != s[0][end:] || !sameAlphabet(name[start:end], sample) {
		return ""
	}
	return name[start:end]
}

// stem returns the whole words that all the names start with, and the punctuation after those.
func (s shape) stem() string {
	stem := s[0]
	for _, drawn := range s {
		for !strings.HasPrefix(drawn, stem) {
			stem = stem[:len(stem)-1]
		}
	}
	return strings.TrimRightFunc(stem, isWordly)
}

// resembles is looser than randomPart, and takes in names that hold a time, or words of any length.
func (s shape) resembles(name string) bool {
	if stem := s.stem(); !strings.HasPrefix(name, stem) && !hasDigit(stem) { // With a digit it may hold a date.
		return false
	}
	start, hasOneLength := len(name), true
	for _, drawn := range s {
		start = min(start, len(drawn))
		for drawn[:start] != name[:start] {
			start--
		}
		hasOneLength = hasOneLength && len(drawn) == len(s[0])
	}
	if !hasOneLength {
		return start > 0 || slices.ContainsFunc(s, func(drawn string) bool { return drawn != "" && !strings.HasPrefix(s[0], drawn[:1]) })
	}
	var sample string
	for _, drawn := range s {
		sample += drawn[start:]
	}
	isAsLong := len(name) == len(s[0]) || start > 0 && len(name) < len(s[0]) && len(name) >= len(s[0])-lengthSlack
	return isAsLong && sameAlphabet(name[start:], sample)
}
