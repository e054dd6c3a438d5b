package statediff

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func stateWith(urn resource.URN, ciphertext, note string) *apitype.DeploymentV3 {
	return &apitype.DeploymentV3{Resources: []apitype.ResourceV3{{URN: urn, Inputs: map[string]any{
		"note": note, "nested": []any{map[string]any{resource.SigKey: resource.SecretSig, "ciphertext": ciphertext}},
	}}}}
}

const urn = "urn:pulumi:dev::app::a:b:C::one"

func TestASecretChangesOnlyWithItsValue(t *testing.T) {
	keys := func(_ *apitype.SecretsProvidersV1, ciphertext string) (string, error) {
		if _, value, isKnown := strings.Cut(ciphertext, ":"); isKnown {
			return `"` + value + `"`, nil
		}
		return "", errors.New("no key")
	}
	before := stateWith(urn, "1:hunter2", "")
	assert.Empty(t, Compare(before, stateWith(urn, "2:hunter2", ""), keys).Changes)
	assert.Empty(t, Compare(before, stateWith(urn, "2:hunter3", ""), nil).Changes)
	assert.True(t, Compare(before, stateWith(urn, "locked", ""), keys).Unsure)

	diff := Compare(before, stateWith(urn, "2:hunter3", ""), keys)
	require.Len(t, diff.Changes, 1)
	assert.Equal(t, []string{"inputs.nested"}, diff.Changes[0].Fields)
	text := diff.Render(colors.Never, true)
	assert.Contains(t, text, "[secret] => [secret]")
	assert.NotContains(t, text, "hunter")
	assert.Equal(t, stateWith(urn, "1:hunter2", ""), before)
}

func TestAValueThatIsASecretOnOneSideIsShownOnNeither(t *testing.T) {
	plain, secret := stateWith(urn, "", ""), stateWith(urn, "1:x", "")
	plain.Resources[0].Inputs["nested"] = []any{map[string]any{"password": "hunter2"}}
	for _, diff := range []*Diff{Compare(plain, secret, nil), Compare(secret, plain, nil)} {
		require.Len(t, diff.Changes, 1)
		assert.Equal(t, []string{"inputs.nested"}, diff.Changes[0].Fields)
		before, after := diff.Changes[0].Values()
		assert.NotContains(t, fmt.Sprint(diff.Render(colors.Never, true), before, after), "hunter2")
	}
}

func TestStoredTextStaysText(t *testing.T) {
	for _, name := range []resource.URN{urn + "\x1b[2J", "no urn\x1b[2J"} {
		text := Compare(nil, stateWith(name, "", "a\n\x1b[2J<{%fg 1%}>"), nil).Render(colors.Never, true)
		assert.Contains(t, text, "note")
		assert.NotContains(t, text, "\x1b")
	}
}
