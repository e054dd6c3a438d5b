package pending

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// comparison is how a resource in the cloud stands to the recorded inputs. The provider's Diff is not asked, since
// some answer "no changes" for everything. It names top-level inputs, and holds no value.
type comparison struct {
	// agreed counts the values that are equal, and disagreed those that are not.
	agreed, disagreed int
	// respelled counts those among the latter that may be the same value in the cloud's own spelling.
	respelled int
	// differing are the inputs that the cloud has otherwise, and missing those that it does not show.
	differing, missing []string
}

// compare ignores what the cloud has added, which it does to nearly everything.
func compare(recorded resource.PropertyMap, found *reading) (c comparison) {
	for _, key := range recorded.StableKeys() {
		if isInternal(string(key)) {
			continue
		}
		var one tally
		one.add(recorded[key], found.value(resource.PropertyPath{string(key)}), false)
		c.agreed, c.disagreed, c.respelled = c.agreed+one.agreed, c.disagreed+one.disagreed, c.respelled+one.respelled
		if one.disagreed > 0 {
			c.differing = append(c.differing, string(key))
		} else if one.missing > 0 {
			c.missing = append(c.missing, string(key))
		}
	}
	return c
}

func (c comparison) String() string {
	var parts []string
	if len(c.differing) > 0 {
		parts = append(parts, "differs in "+strings.Join(c.differing, ", "))
	}
	if len(c.missing) > 0 {
		parts = append(parts, "does not show "+strings.Join(c.missing, ", "))
	}
	if len(parts) == 0 {
		return "matches the recorded inputs"
	}
	return strings.Join(parts, " and ")
}

type tally struct{ agreed, disagreed, respelled, missing int }

func (t *tally) add(want, got resource.PropertyValue, isSecret bool) {
	isSecret = isSecret || want.IsSecret()
	want, got = revealed(want), revealed(got)
	switch {
	case want.IsNull(), want.IsAsset(), want.IsArchive(): // No cloud gives a file back as it was sent.
	case want.IsObject() && (got.IsObject() || got.IsNull()):
		for key, value := range want.ObjectValue() {
			var other resource.PropertyValue
			if got.IsObject() {
				other = got.ObjectValue()[key]
			}
			if !isInternal(string(key)) {
				t.add(value, other, isSecret)
			}
		}
	case isEmpty(got):
		// Clouds leave out what is empty, and do not give passwords back.
		if !isEmpty(want) && !isSecret {
			if got.IsNull() {
				t.missing++
			} else {
				t.disagreed++
			}
		}
	case want.IsArray() && got.IsArray() && sameItems(want.ArrayValue(), got.ArrayValue(), isSecret), sameScalar(want, got):
		t.agreed++
	default:
		if t.disagreed++; isRespelled(want, got) {
			t.respelled++
		}
	}
}

// isRespelled allows for case, for punctuation, for a link in place of a name, and for items added to a list.
func isRespelled(want, got resource.PropertyValue) bool {
	if want.IsArray() && got.IsArray() {
		return !slices.ContainsFunc(want.ArrayValue(), func(item resource.PropertyValue) bool {
			return !slices.ContainsFunc(got.ArrayValue(), func(other resource.PropertyValue) bool {
				var t tally
				t.add(item, other, false)
				return t.disagreed == t.respelled
			})
		})
	}
	a, isScalarA := scalar(want)
	b, isScalarB := scalar(got)
	last := func(link string) string { return link[strings.LastIndexAny(link, "/:")+1:] }
	return isScalarA && isScalarB && (folded(a) == folded(b) || folded(a) == folded(last(b)) || folded(last(a)) == folded(b))
}

// folded is a text's letters and digits, in lower case.
func folded(text string) string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !isWordly(r) }), ""))
}

// sameItems allows any order, since many lists are sets.
func sameItems(want, got []resource.PropertyValue, isSecret bool) bool {
	left := slices.Clone(got)
	for _, item := range want {
		i := slices.IndexFunc(left, func(other resource.PropertyValue) bool {
			var t tally
			t.add(item, other, isSecret)
			return t.disagreed+t.missing == 0
		})
		if i < 0 {
			return false
		}
		left = slices.Delete(left, i, i+1)
	}
	return len(left) == 0
}

// sameScalar allows a number for its digits, and a JSON document laid out anew.
func sameScalar(want, got resource.PropertyValue) bool {
	a, isScalarA := scalar(want)
	b, isScalarB := scalar(got)
	if !isScalarA || !isScalarB || a == b {
		return isScalarA && isScalarB
	}
	var documentA, documentB map[string]any
	return json.Unmarshal([]byte(a), &documentA) == nil && json.Unmarshal([]byte(b), &documentB) == nil &&
		reflect.DeepEqual(documentA, documentB)
}

func scalar(value resource.PropertyValue) (text string, ok bool) {
	switch value = revealed(value); {
	case value.IsString():
		return value.StringValue(), true
	case value.IsNumber():
		return strconv.FormatFloat(value.NumberValue(), 'f', -1, 64), true
	case value.IsBool():
		return strconv.FormatBool(value.BoolValue()), true
	case value.IsResourceReference():
		return fmt.Sprint(value.ResourceReferenceValue().ID.V), true
	default:
		return "", false
	}
}

func isEmpty(value resource.PropertyValue) bool {
	return value.IsNull() || value.IsArray() && len(value.ArrayValue()) == 0 || value.V == "" || value.V == false || value.V == 0.0
}

func revealed(value resource.PropertyValue) resource.PropertyValue {
	for value.IsSecret() {
		value = value.SecretValue().Element
	}
	return value
}

// at returns the value at a path through objects, or null.
func at(properties resource.PropertyMap, path resource.PropertyPath) resource.PropertyValue {
	value := resource.NewProperty(properties)
	for _, key := range path {
		if value = revealed(value); !value.IsObject() {
			return resource.NewNullProperty()
		}
		value = value.ObjectValue()[resource.PropertyKey(key.(string))]
	}
	return value
}

// without copies properties, less the value at a path through objects that are not secret.
func without(properties resource.PropertyMap, path resource.PropertyPath) resource.PropertyMap {
	properties, key := maps.Clone(properties), resource.PropertyKey(path[0].(string))
	if len(path) == 1 {
		delete(properties, key)
	} else {
		properties[key] = resource.NewProperty(without(properties[key].ObjectValue(), path[1:]))
	}
	return properties
}
