package statediff

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// parseState takes resources as JSON, in which {SECRET, …} marks a secret. Each has one URN and ID unless it says so.
func parseState(t *testing.T, resources ...string) *apitype.DeploymentV3 {
	state := &apitype.DeploymentV3{}
	for _, text := range resources {
		r := apitype.ResourceV3{URN: urn, Type: "a:b:C", Custom: true, ID: "one"}
		text = strings.ReplaceAll(text, "SECRET", fmt.Sprintf("%q:%q", resource.SigKey, resource.SecretSig))
		require.NoError(t, json.Unmarshal([]byte(text), &r), text)
		state.Resources = append(state.Resources, r)
	}
	return state
}

func openKey(_ *apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	return `"` + ciphertext + `"`, nil
}

func TestWhatIsASecretNowIsFoundInAnEarlierState(t *testing.T) {
	const other = `"urn":"urn:pulumi:dev::app::a:b:C::two"`
	now := parseState(t, `{"inputs":{"password":{SECRET,"ciphertext":"hunter22"},"region":"eu-west-1",
		"env":[{"value":"public"},{"value":{SECRET,"ciphertext":"eu-west-1"}}],"port":{SECRET,"ciphertext":"80"}}}`)
	for name, c := range map[string]struct {
		old           string
		sealed, byKey []string
	}{
		"in its place":       {old: `{"inputs":{"password":"earlier","region":"us"}}`, sealed: []string{`"earlier"`}},
		"as an object":       {old: `{"inputs":{"password":{"a":1}}}`, sealed: []string{`{"a":1}`}},
		"after a rename":     {old: `{` + other + `,"inputs":{"password":"earlier"}}`, sealed: []string{`"earlier"`}},
		"after a replace":    {old: `{"id":"old","inputs":{"password":"earlier"}}`, sealed: []string{`"earlier"`}},
		"moved in a list":    {old: `{"inputs":{"env":[{"value":"earlier"},{"value":"public"}]}}`, sealed: []string{`"earlier"`}},
		"in another shape":   {old: `{"inputs":{"env":"A=earlier"}}`, sealed: []string{`"A=earlier"`}},
		"elsewhere":          {old: `{` + other + `,"id":"two","outputs":{"url":["db://me:hunter22@host"]}}`, byKey: []string{`"db://me:hunter22@host"`}},
		"in a trigger":       {old: `{"replacementTrigger":"hunter22"}`, byKey: []string{`"hunter22"`}},
		"plain now, or tiny": {old: `{"inputs":{"zone":"eu-west-1a","size":"80"}}`},
		"already a secret":   {old: `{"inputs":{"password":{SECRET,"ciphertext":"hunter22"}}}`},
		"in an asset": {
			old:   `{"inputs":{"file":{"` + resource.SigKey + `":"asset","text":"hunter22"}}}`,
			byKey: []string{`{"` + resource.SigKey + `":"asset","text":"hunter22"}`},
		},
	} {
		sealedWith := func(keys Keys) (sealed []string) {
			SecrecyOf(now, keys).Conceal(parseState(t, c.old), func(plaintext string) map[string]any {
				sealed = append(sealed, plaintext)
				return nil
			})
			return sealed
		}
		noKey := func(*apitype.SecretsProvidersV1, string) (string, error) { return "", assert.AnError }
		assert.Equal(t, c.sealed, sealedWith(noKey), name)
		assert.Equal(t, append(c.sealed, c.byKey...), sealedWith(openKey), name)
	}
}

func TestAHiddenChangeStillShows(t *testing.T) {
	now := parseState(t, `{"inputs":{"password":{SECRET,"ciphertext":"third"}}}`)
	first, second := parseState(t, `{"inputs":{"password":"first","size":1}}`), parseState(t, `{"inputs":{"password":"second"}}`)
	diff := Compare(first, second, openKey)
	diff.Hide(SecrecyOf(now, openKey))
	before, after := diff.Changes[0].Values()
	shown := fmt.Sprint(diff.Render(colors.Never, true), before, after)
	assert.Contains(t, shown, "password: [secret] => [secret]")
	assert.Contains(t, shown, "size")
	assert.NotRegexp(t, "first|second", shown)
	assert.Equal(t, "first", first.Resources[0].Inputs["password"])
}
