package keyring

import (
	"context"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
)

// Conceal encrypts, in an earlier state, what it has in plain text and the present state has as a secret. It needs a key
// only if there is such a value: the state's own, or the present one if the state had no secret.
func (k *Keyring) Conceal(ctx context.Context, state, now *apitype.DeploymentV3) (err error) {
	if now == nil {
		return nil
	}
	key := sync.OnceValue(func() *apitype.SecretsProvidersV1 {
		if hasSecrets(state) {
			return state.SecretsProviders
		}
		return now.SecretsProviders
	})
	concealed := false
	seal := func(plaintext string) map[string]any {
		ciphertext := ""
		if concealed = true; err == nil {
			ciphertext, err = k.Encrypt(ctx, key(), plaintext)
		}
		return map[string]any{resource.SigKey: resource.SecretSig, "ciphertext": ciphertext}
	}
	statediff.SecrecyOf(now, k.KeysAtHand(ctx)).Conceal(state, seal)
	if !concealed {
		return nil
	}
	// A passphrase may have been typed by now, which finds the same secrets in other places.
	statediff.SecrecyOf(now, k.KeysAtHand(ctx)).Conceal(state, seal)
	if state.SecretsProviders = key(); err != nil {
		return fmt.Errorf("it has in plain text a value that is a secret now, and its key is needed to encrypt that: %w", err)
	}
	return nil
}

func hasSecrets(state *apitype.DeploymentV3) (found bool) {
	_, _ = eachCiphertext(state, func(map[string]any, string) error {
		found = true
		return nil
	})
	return found
}
