// Package keyring opens the keys of a stack's states, which may differ from one version to the next.
package keyring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
)

// Keyring opens each key once, when it is first needed. It is safe for concurrent use.
type Keyring struct {
	// Provider is upstream's, which takes a passphrase from the environment or asks for it.
	Provider secrets.Provider
	// OldPassphrase, if set, is tried first.
	OldPassphrase *string
	// NeverAsk keeps a command that can do without a key from prompting for one.
	NeverAsk bool

	mu     sync.Mutex
	opened map[string]opened
}

type opened struct {
	manager secrets.Manager
	err     error
}

var errNoPassphrase = errors.New("set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE")

// Same reports whether two states have one key, however their JSON is spaced.
func Same(a, b *apitype.SecretsProvidersV1) bool { return nameOf(a) == nameOf(b) }

func nameOf(provider *apitype.SecretsProvidersV1) string {
	if provider == nil {
		return ""
	}
	var state any
	_ = json.Unmarshal(provider.State, &state) // It was parsed with its checkpoint.
	spelled, _ := json.Marshal(state)
	return provider.Type + string(spelled)
}

// Manager returns the secrets manager of a state.
func (k *Keyring) Manager(ctx context.Context, provider *apitype.SecretsProvidersV1) (secrets.Manager, error) {
	if provider == nil {
		return nil, errors.New("the state has secrets, and names no secrets provider")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	name := nameOf(provider)
	key, isOpen := k.opened[name]
	if !isOpen {
		if k.opened == nil {
			k.opened = map[string]opened{}
		}
		key.manager, key.err = k.open(ctx, provider)
		k.opened[name] = key
	}
	return key.manager, key.err
}

func (k *Keyring) open(ctx context.Context, provider *apitype.SecretsProvidersV1) (secrets.Manager, error) {
	if provider.Type == passphrase.Type {
		var state struct{ Salt string }
		if k.OldPassphrase != nil && json.Unmarshal(provider.State, &state) == nil {
			if manager, err := passphrase.GetPassphraseSecretsManager(*k.OldPassphrase, state.Salt); err == nil {
				return manager, nil
			}
		}
		if _, isSet := os.LookupEnv("PULUMI_CONFIG_PASSPHRASE"); k.NeverAsk && !isSet && os.Getenv("PULUMI_CONFIG_PASSPHRASE_FILE") == "" {
			return nil, errNoPassphrase
		}
	}
	return k.Provider.OfType(ctx, provider.Type, provider.State)
}

// Keys decrypts with whichever key a state names.
func (k *Keyring) Keys(ctx context.Context) statediff.Keys {
	return func(provider *apitype.SecretsProvidersV1, ciphertext string) (string, error) {
		manager, err := k.Manager(ctx, provider)
		if err != nil {
			return "", err
		}
		return manager.Decrypter().DecryptValue(ctx, ciphertext)
	}
}

// eachCiphertext stops at the first error. It goes by every place in a state that can hold a secret.
func eachCiphertext(state *apitype.DeploymentV3, visit func(secret map[string]any, ciphertext string) error) (tree any, err error) {
	data, err := json.Marshal(state)
	if err == nil {
		err = json.Unmarshal(data, &tree)
	}
	statediff.EachSecret(tree, func(secret map[string]any) {
		if ciphertext, isEncrypted := secret["ciphertext"].(string); isEncrypted && err == nil {
			err = visit(secret, ciphertext)
		}
	})
	return tree, err
}

// Check decrypts every secret of a state, and keeps none.
func (k *Keyring) Check(ctx context.Context, state *apitype.DeploymentV3) error {
	decrypt := k.Keys(ctx)
	_, err := eachCiphertext(state, func(_ map[string]any, ciphertext string) error {
		_, err := decrypt(state.SecretsProviders, ciphertext)
		return err
	})
	return err
}

// ErrOldKey marks a failure to decrypt the state that [Keyring.Rekey] was given.
var ErrOldKey = errors.New("its secrets are under an earlier key, which is not at hand")

// Rekey returns the state with its secrets under another key. A state that has none needs neither key.
func (k *Keyring) Rekey(ctx context.Context, state *apitype.DeploymentV3, to *apitype.SecretsProvidersV1) (*apitype.DeploymentV3, error) {
	decrypt := k.Keys(ctx)
	tree, err := eachCiphertext(state, func(secret map[string]any, ciphertext string) error {
		plaintext, err := decrypt(state.SecretsProviders, ciphertext)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrOldKey, err)
		}
		manager, err := k.Manager(ctx, to)
		if err == nil {
			secret["ciphertext"], err = manager.Encrypter().EncryptValue(ctx, plaintext)
		}
		if err != nil {
			return fmt.Errorf("encrypting with the stack's present key: %w", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	rekeyed := &apitype.DeploymentV3{}
	data, err := json.Marshal(tree)
	if err == nil {
		err = json.Unmarshal(data, rekeyed)
	}
	rekeyed.SecretsProviders = to
	return rekeyed, err
}
