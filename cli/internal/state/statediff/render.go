package statediff

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Render has upstream's display show the changes, as it does those of `pulumi preview --diff`.
func (d *Diff) Render(color colors.Colorization, properties bool) string {
	var out strings.Builder
	seen := map[resource.URN]engine.StepEventMetadata{}
	for _, change := range d.Changes {
		urn := resource.URN(terminal.Text(change.URN))
		if !urn.IsValid() {
			urn = resource.NewURN("invalid", "invalid", "", "invalid:invalid:URN", string(urn))
		}
		side := func(fields map[string]any) *engine.StepEventStateMetadata {
			if fields == nil {
				return nil
			}
			state := &engine.StepEventStateMetadata{URN: urn, Type: urn.Type(), ID: resource.ID(terminal.Text(change.ID))}
			if properties {
				// Secrets keep their values here, so that a change shows. The display masks them.
				const keepSecrets = true
				stored := &pkgresource.State{Inputs: printable(fields).ObjectValue()}
				state.Inputs = engine.MakeStepEventStateMetadata(stored, keepSecrets).Inputs
			}
			return state
		}
		before, after := change.before, change.after
		if properties {
			before, after = change.toShow()
		}
		step := engine.StepEventMetadata{
			Op: change.Op, URN: urn, Type: urn.Type(), Logical: true, Old: side(before), New: side(after),
		}
		if step.Res = step.New; step.Res == nil {
			step.Res = step.Old
		}
		// A summary hides what is unchanged, which is wanted, and also all that a removed resource had, which is not.
		options := display.Options{Color: color, SummaryDiff: step.New != nil}
		out.WriteString(display.RenderDiffEvent(engine.NewEvent(engine.ResourcePreEventPayload{Metadata: step}), 0, 0, seen, options))
	}
	return out.String()
}

// toShow returns a copy of both sides in which each change stands once, and none is one that the display passes over.
func (c Change) toShow() (before, after map[string]any) {
	data, _ := json.Marshal([]map[string]any{c.before, c.after}) // They came from JSON.
	_ = json.Unmarshal(data, &[]*map[string]any{&before, &after})
	dropEchoes(before["inputs"], after["inputs"], before["outputs"], after["outputs"])
	if isEmpty(before["outputs"]) && isEmpty(after["outputs"]) {
		delete(before, "outputs")
		delete(after, "outputs")
	}
	eachPair(before, after, func(before, after map[string]any, key string) {
		if reflect.DeepEqual(before[key], after[key]) {
			return
		}
		areBothEmpty := isEmpty(before[key]) && isEmpty(after[key])
		for _, side := range []map[string]any{before, after} {
			if _, isSet := side[key]; isSet && areBothEmpty || side[key] == "" {
				side[key] = nameOfEmpty(side[key])
			}
		}
	})
	return before, after
}

// dropEchoes removes the outputs that repeat an input on both sides.
func dropEchoes(oldInput, input, oldOutput, output any) {
	fields := func(value any) map[string]any {
		if object, _ := value.(map[string]any); !IsSecret(object) {
			return object
		}
		return nil
	}
	for _, key := range keysOf(fields(oldInput), fields(input)) {
		was, is := fields(oldInput)[key], fields(input)[key]
		oldEcho, echo := fields(oldOutput)[key], fields(output)[key]
		if reflect.DeepEqual(was, oldEcho) && reflect.DeepEqual(is, echo) {
			delete(fields(oldOutput), key)
			delete(fields(output), key)
		} else {
			dropEchoes(was, is, oldEcho, echo)
		}
	}
	item := func(value any, i int) any {
		if list, _ := value.([]any); i < len(list) {
			return list[i]
		}
		return nil
	}
	for i := 0; item(oldInput, i) != nil || item(input, i) != nil; i++ {
		dropEchoes(item(oldInput, i), item(input, i), item(oldOutput, i), item(output, i))
	}
}

// printable makes a stored value one that the display takes, with no text that a terminal would obey.
func printable(value any) resource.PropertyValue {
	switch value := value.(type) {
	case string:
		return resource.NewProperty(terminal.Lines(value))
	case []any:
		list := make([]resource.PropertyValue, len(value))
		for i, item := range value {
			list[i] = printable(item)
		}
		return resource.NewProperty(list)
	case map[string]any:
		if IsSecret(value) {
			return resource.MakeSecret(printable(value["plaintext"]))
		}
		object := resource.PropertyMap{}
		for key, item := range value {
			if key = terminal.Text(key); resource.IsInternalPropertyKey(resource.PropertyKey(key)) {
				key = strconv.Quote(key) // The display would leave it out.
			}
			object[resource.PropertyKey(key)] = printable(item)
		}
		return resource.NewProperty(object)
	}
	return resource.NewPropertyValue(value)
}

// Values returns the resource's fields on each side, with "[secret]" for each secret. A side may be nil.
func (c Change) Values() (before, after any) { return masked(c.before), masked(c.after) }

func masked(value any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = masked(item)
		}
		return list
	case map[string]any:
		if value == nil {
			return nil
		}
		if IsSecret(value) {
			return "[secret]"
		}
		object := map[string]any{}
		for key, item := range value {
			object[key] = masked(item)
		}
		return object
	}
	return value
}
