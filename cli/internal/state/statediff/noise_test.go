package statediff

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatAPersonWouldCallAChangeIsOne(t *testing.T) {
	const monday, friday = `"created":"2026-01-05T00:00:00Z"`, `"created":"2026-01-09T00:00:00Z"`
	for name, c := range map[string]struct{ before, after, op, shownOnce string }{
		"empty dependencies": {before: `{"propertyDependencies":{"spec":[]}}`, after: `{"propertyDependencies":{"spec":null,"kind":[]}}`},
		"their order":        {before: `{"dependencies":["a","b"]}`, after: `{"dependencies":["b","a"]}`},
		"a provider's notes": {before: `{"inputs":{"a":{"__defaults":[]}},"outputs":{"__meta":"1"}}`, after: `{"inputs":{"a":{}}}`},
		"an empty output":    {before: `{"outputs":{"tags":null}}`, after: `{"outputs":{"tags":{},"rules":[],"note":""}}`},
		"a policy's spacing": {before: `{"outputs":{"p":"{\"a\":1,\"b\":2}"}}`, after: `{"outputs":{"p":"{\"b\": 2, \"a\": 1}"}}`},

		"a dependency":        {`{"propertyDependencies":{"a":[]}}`, `{"propertyDependencies":{"a":["other"]}}`, "update", "other"},
		"one kind of empty":   {`{"outputs":{"a":{}}}`, `{"outputs":{"a":[]}}`, "update", `"(empty object)" => "(empty list)"`},
		"an empty input":      {`{"inputs":{"b":1}}`, `{"inputs":{"b":1,"emptyDir":{}}}`, "update", "emptyDir"},
		"an emptied text":     {`{"inputs":{"a":"x"}}`, `{"inputs":{"a":""}}`, "update", `"x" => "(empty text)"`},
		"a user's own dunder": {`{"inputs":{"data":{"__init__":"x"}}}`, `{"inputs":{"data":{"__init__":"y"}}}`, "update", "__init__"},
		"a policy":            {`{"outputs":{"p":"{\"n\":1}"}}`, `{"outputs":{"p":"{\"n\":2}"}}`, "update", "1 => 2"},
		"an echoed input": {
			`{"inputs":{"a":[{"image":"v1"}]},"outputs":{"a":[{"image":"v1","pull":true}]}}`,
			`{"inputs":{"a":[{"image":"v2"}]},"outputs":{"a":[{"image":"v2","pull":true}]}}`, "update", "v2",
		},
		"a file's spacing": {
			`{"inputs":{"p":"{\"a\":1}"},"outputs":{"p":"{\"a\":1}"}}`, `{"inputs":{"p":"{ \"a\":1}"},"outputs":{"p":"{ \"a\":1}"}}`, "update", "~ p:",
		},
		"an edited id":       {`{` + monday + `}`, `{` + monday + `,"id":"two"}`, "update", `"one" => "two"`},
		"a new id":           {`{}`, `{"id":"two"}`, "replace", `"one" => "two"`},
		"the same id, again": {`{` + monday + `}`, `{` + friday + `}`, "replace", "(replace)"},
	} {
		before, after := parseState(t, c.before), parseState(t, c.after)
		diff := Compare(before, after, nil)
		if c.op == "" {
			assert.Empty(t, diff.Changes, name)
		} else if assert.Len(t, diff.Changes, 1, name) {
			assert.EqualValues(t, c.op, diff.Changes[0].Op, name)
			shown := diff.Render(colors.Never, true)
			assert.Equal(t, 1, strings.Count(shown, c.shownOnce), "%s:\n%s", name, shown)
		}
		assert.Equal(t, parseState(t, c.before), before, name)
	}
}
