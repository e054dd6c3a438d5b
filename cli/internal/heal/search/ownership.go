package search

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

func parsePaths(texts []string) (paths []resource.PropertyPath) {
	for _, text := range texts {
		if path, err := resource.ParsePropertyPath(text); err == nil && len(path) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// leavesUnder lists the inputs at or within some paths.
func leavesUnder(inputs resource.PropertyMap, paths []resource.PropertyPath) []leaf {
	return slices.DeleteFunc(leaves(inputs), func(l leaf) bool {
		return !slices.ContainsFunc(paths, func(path resource.PropertyPath) bool { return path.Contains(l.path) })
	})
}

// ProgramInputs returns a create's inputs without those at the paths that the program left to the provider.
func ProgramInputs(inputs resource.PropertyMap, left []string) resource.PropertyMap {
	for _, path := range parsePaths(left) {
		inputs = replaced(inputs, path, resource.NewNullProperty())
	}
	return inputs
}

// generated returns the inputs that the provider drew at random for a create. It was left defaults too, so it is
// asked twice more: a default comes out the same both times.
func (c *Cloud) generated(ctx context.Context, create *State) (found []leaf, _ error) {
	note, family := intent.Of(create.Outputs), familyOf(create.Type)
	left, isRecorded := note.Left, len(note.Left) > 0
	if !isRecorded {
		if left = defaulted(create); family.marked != nil {
			left = family.marked(create)
		}
	}
	suspects := leavesUnder(create.Inputs, parsePaths(left))
	if note.Predictable || len(suspects) == 0 {
		return nil, nil
	}
	var draws [2]resource.PropertyMap
	for i := range draws {
		response, err := ask(ctx, c, create, func(ctx context.Context) (plugin.CheckResponse, error) {
			return c.provider.Check(ctx, plugin.CheckRequest{
				URN: create.URN, NewInputs: resource.FromResourcePropertyMap(ProgramInputs(create.Inputs, left)), RandomSeed: []byte(rand.Text()),
			})
		})
		if err != nil {
			return nil, err
		}
		draws[i] = resource.ToResourcePropertyMap(response.Properties)
	}
	return slices.DeleteFunc(suspects, func(l leaf) bool {
		first, second := text(draws[0], l.path...), text(draws[1], l.path...)
		// A mark does not tell of `pulumi:autonaming`, whose names have another form and may hold nothing random.
		return first == second || !isRecorded && (len(first) != len(l.value) || !strings.HasPrefix(l.value, commonStem(first, second)))
	}), nil
}

// commonStem is what two generated names start with, up to their last punctuation in common.
func commonStem(a, b string) string {
	end := 0
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if !isWordly(rune(a[i])) {
			end = i + 1
		}
	}
	return a[:end]
}

// Handles returns the values by which a new resource can be referred to, and that nobody could know before its create:
// a name that its provider drew, or an id that holds nothing of the program's.
func Handles(made *State, note intent.Note) (handles []string) {
	const minLength = 6
	if IsOnlyInState(made) || familyOf(made.Type).adoptsExisting || note.Predictable {
		return nil
	}
	drawn := leavesUnder(made.Inputs, parsePaths(note.Left))
	isForeseeable := slices.ContainsFunc(secretTexts(resource.NewProperty(made.Inputs), false, nil), func(secret string) bool {
		return strings.Contains(string(made.ID), secret)
	})
	for _, l := range leaves(made.Inputs) {
		isDrawn := slices.ContainsFunc(drawn, func(other leaf) bool { return other.name() == l.name() })
		if isDrawn && nameRank(made, l) > 0 && len(l.value) >= minLength && l.value != made.URN.Name() {
			handles = append(handles, l.value)
		}
		isForeseeable = isForeseeable || l.isPartOfID() && len(explain(example{made.ID, map[string]string{l.name(): l.value}})) > 1
	}
	if id := string(made.ID); len(id) >= minLength && hasDigit(id) && !isForeseeable && id != made.URN.Name() {
		handles = append(handles, id)
	}
	return handles
}

// Beneath returns the paths of a create's inputs that hold a handle of a resource that they depend on.
func Beneath(create *State, handlesOf func(resource.URN) []string) (paths []string) {
	for key, dependencies := range create.PropertyDependencies {
		var handles []string
		for _, urn := range dependencies {
			handles = append(handles, handlesOf(urn)...)
		}
		if len(handles) == 0 {
			continue
		}
		for _, l := range leaves(resource.PropertyMap{key: create.Inputs[key]}) {
			if slices.ContainsFunc(handles, func(handle string) bool { return strings.Contains(l.value, handle) }) {
				paths = append(paths, l.name())
			}
		}
	}
	slices.Sort(paths)
	return paths
}
