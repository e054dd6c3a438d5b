package search

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// comparison is how a resource in the cloud stands to the recorded inputs. The provider's Diff is not asked, since
// some answer "no changes" for everything. It names top-level inputs, and holds no value.
type comparison struct {
	// differing are the inputs that the cloud has otherwise, and missing those that it does not show.
	differing, missing []string
	// contradicted are those among the differing that say that it was made from other inputs.
	contradicted []string
}

// compare ignores what the cloud has added, which it does to nearly everything.
func compare(recorded resource.PropertyMap, found *Reading) (c comparison) {
	for _, key := range slices.DeleteFunc(recorded.StableKeys(), IsInternal) {
		var one tally
		one.add(recorded[key], found.value(resource.PropertyPath{string(key)}), false)
		if one.disagreed > 0 {
			c.differing = append(c.differing, string(key))
		} else if one.missing > 0 {
			c.missing = append(c.missing, string(key))
		}
		if one.contradicted > 0 {
			c.contradicted = append(c.contradicted, string(key))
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

type tally struct{ disagreed, contradicted, missing int }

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
			if !IsInternal(key) {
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
	default:
		if !isRespelled(want, got) {
			if t.disagreed++; isAnothers(want, got, isSecret) {
				t.contradicted++
			}
		}
	}
}

// isRespelled allows for case and spaces, as in `WestUS2` for `West US 2`, and for a link in place of a name.
func isRespelled(want, got resource.PropertyValue) bool {
	a, isScalarA := scalar(want)
	b, isScalarB := scalar(got)
	a, b = folded(a), folded(b)
	isLinkTo := func(link, name string) bool {
		return strings.HasSuffix(link, "/"+name) || strings.HasPrefix(link, "arn:") && strings.HasSuffix(link, ":"+name)
	}
	return isScalarA && isScalarB && (a == b || isLinkTo(a, b) || isLinkTo(b, a))
}

func folded(text string) string { return strings.ToLower(strings.ReplaceAll(text, " ", "")) }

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

func isEmpty(value resource.PropertyValue) bool {
	return value.IsNull() || value.IsArray() && len(value.ArrayValue()) == 0 || value.V == "" || value.V == false || value.V == 0.0
}

// isAnothers reports a difference that a create which stopped halfway would not leave. Switches, numbers and documents
// start from a default, and a cloud may hide a secret behind some other text.
func isAnothers(want, got resource.PropertyValue, isSecret bool) bool {
	return !isSecret && want.IsString() && got.IsString() && !strings.HasPrefix(strings.TrimSpace(want.StringValue()), "{")
}
