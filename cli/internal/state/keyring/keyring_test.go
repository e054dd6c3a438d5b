package keyring

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// key is a passphrase's key. Upstream keeps each that it has opened for the whole process, so no two tests share one.
type key struct {
	*apitype.SecretsProvidersV1
	crypter config.Crypter
}

func newKey(t *testing.T, phrase string) key {
	_, manager, err := passphrase.NewPassphraseSecretsManager(phrase)
	require.NoError(t, err)
	return key{&apitype.SecretsProvidersV1{Type: manager.Type(), State: manager.State()}, manager.Encrypter().(config.Crypter)}
}

func (k key) secret(t *testing.T, plaintext string) map[string]any {
	ciphertext, err := k.crypter.EncryptValue(t.Context(), plaintext)
	require.NoError(t, err)
	return map[string]any{resource.SigKey: resource.SecretSig, "ciphertext": ciphertext}
}

func (k key) open(t *testing.T, secret any) string {
	require.IsType(t, map[string]any{}, secret)
	plaintext, err := k.crypter.DecryptValue(t.Context(), secret.(map[string]any)["ciphertext"].(string))
	require.NoError(t, err)
	return plaintext
}

func (k key) state(inputs map[string]any) *apitype.DeploymentV3 {
	return &apitype.DeploymentV3{
		SecretsProviders: k.SecretsProvidersV1, Resources: []apitype.ResourceV3{{URN: "urn:pulumi:dev::app::a:b:C::one", Inputs: inputs}},
	}
}

func withPassphrase(t *testing.T, phrase string, old ...string) *Keyring {
	t.Setenv("PULUMI_CONFIG_PASSPHRASE_FILE", "")
	if t.Setenv("PULUMI_CONFIG_PASSPHRASE", phrase); phrase == "" {
		require.NoError(t, os.Unsetenv("PULUMI_CONFIG_PASSPHRASE"))
	}
	keys := Local()
	keys.OldPassphrases, keys.NeverAsk = old, true
	return keys
}

func TestAKeyThatIsNotAtHandIsToldFromDamage(t *testing.T) {
	old := newKey(t, "old")
	state := old.state(map[string]any{"password": old.secret(t, `"hunter22"`)})
	var locked *LockedError

	err := withPassphrase(t, "").Check(t.Context(), state)
	require.ErrorAs(t, err, &locked)
	require.ErrorIs(t, err, ErrNoPassphrase)
	err = withPassphrase(t, "new", "mistyped").Check(t.Context(), state)
	require.ErrorAs(t, err, &locked)
	assert.NotContains(t, err.Error(), "PULUMI_CONFIG_PASSPHRASE", "that is not where an old passphrase goes")

	keys := withPassphrase(t, "new", "older", "old")
	require.NoError(t, keys.Check(t.Context(), state))
	state.Resources[0].Inputs["password"] = newKey(t, "old").secret(t, `"hunter22"`)
	err = keys.Check(t.Context(), state)
	require.Error(t, err)
	assert.NotErrorAs(t, err, &locked)
}

func TestRekeyingReachesEverySecretAndNeedsNoKeyForNone(t *testing.T) {
	old, present := newKey(t, "old"), newKey(t, "new")
	rekeyed, err := withPassphrase(t, "").Rekey(t.Context(), old.state(map[string]any{"size": "small"}), present.SecretsProvidersV1)
	require.NoError(t, err)
	assert.True(t, Same(present.SecretsProvidersV1, rekeyed.SecretsProviders))

	state := old.state(map[string]any{"list": []any{old.secret(t, `"first"`)}})
	state.PendingOperations = []apitype.OperationV2{{Resource: old.state(map[string]any{"token": old.secret(t, `"second"`)}).Resources[0]}}
	_, err = withPassphrase(t, "new").Rekey(t.Context(), state, present.SecretsProvidersV1)
	require.ErrorIs(t, err, ErrOldKey)

	rekeyed, err = withPassphrase(t, "new", "old").Rekey(t.Context(), state, present.SecretsProvidersV1)
	require.NoError(t, err)
	assert.Equal(t, `"first"`, present.open(t, rekeyed.Resources[0].Inputs["list"].([]any)[0]))
	assert.Equal(t, `"second"`, present.open(t, rekeyed.PendingOperations[0].Resource.Inputs["token"]))
	assert.Equal(t, `"first"`, old.open(t, state.Resources[0].Inputs["list"].([]any)[0]))
}

func TestConcealingUsesTheOneKeyThatTheStateCanHave(t *testing.T) {
	old, present := newKey(t, "old"), newKey(t, "new")
	now := present.state(map[string]any{"password": present.secret(t, `"hunter22"`)})
	require.NoError(t, withPassphrase(t, "").Conceal(t.Context(), old.state(map[string]any{"size": "small"}), now))
	require.ErrorIs(t, withPassphrase(t, "").Conceal(t.Context(), old.state(map[string]any{"password": "plain"}), now), ErrNoPassphrase)

	state := old.state(map[string]any{"url": "me:hunter22@host"})
	require.NoError(t, withPassphrase(t, "new").Conceal(t.Context(), state, now))
	assert.Equal(t, present.SecretsProvidersV1, state.SecretsProviders)
	assert.Equal(t, `"me:hunter22@host"`, present.open(t, state.Resources[0].Inputs["url"]))

	state = old.state(map[string]any{"password": "plain", "token": old.secret(t, `"t0ken"`)})
	require.NoError(t, withPassphrase(t, "old").Conceal(t.Context(), state, now))
	assert.Equal(t, old.SecretsProvidersV1, state.SecretsProviders)
	assert.Equal(t, `"plain"`, old.open(t, state.Resources[0].Inputs["password"]))
}

func TestOneKeyIsTheSameHoweverItIsSpaced(t *testing.T) {
	spelled := func(state string) *apitype.SecretsProvidersV1 {
		return &apitype.SecretsProvidersV1{Type: "cloud", State: json.RawMessage(state)}
	}
	assert.True(t, Same(spelled(`{"url":"a","key":"b"}`), spelled(`{ "key": "b", "url": "a" }`)))
	assert.False(t, Same(spelled(`{"url":"a","key":"b"}`), spelled(`{"url":"a","key":"c"}`)))
	assert.False(t, Same(spelled(`{}`), nil))
}
