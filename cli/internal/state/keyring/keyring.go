// Package keyring opens the keys of a stack's states, which may differ from one version to the next.
package keyring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate/client"
	providers "github.com/pulumi/pulumi/pkg/v3/backend/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
)

// Keyring opens each key once, when it is first needed. It is safe for concurrent use.
type Keyring struct {
	// Provider is upstream's, which takes a passphrase from the environment or asks for it.
	Provider secrets.Provider
	// OldPassphrases are tried first.
	OldPassphrases []string
	// NeverAsk keeps a command that can do without a key from prompting for one.
	NeverAsk bool

	mu     sync.Mutex
	opened map[string]opened
}

// Local returns a keyring for code beneath the commands, which has no login to Pulumi Cloud.
func Local() *Keyring {
	return &Keyring{Provider: providers.NewProvider(func(context.Context, string, bool) (*client.Client, error) {
		return nil, errors.New("the key is in Pulumi Cloud")
	})}
}

// AtHand is Local for work that never asks for a passphrase.
func AtHand() *Keyring {
	k := Local()
	k.NeverAsk = true
	return k
}

type opened struct {
	manager secrets.Manager
	err     error
}

// LockedError means that a key could not be opened, which says nothing about what was encrypted with it.
type LockedError struct{ error }

func (e *LockedError) Unwrap() error { return e.error }

// ErrNoPassphrase means that none was given, and that none could be asked for.
var ErrNoPassphrase = errors.New("set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE")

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

// Manager returns the secrets manager of a state. It fails with a [LockedError] if that cannot be had.
func (k *Keyring) Manager(ctx context.Context, provider *apitype.SecretsProvidersV1) (secrets.Manager, error) {
	return k.manager(ctx, provider, !k.NeverAsk)
}

func (k *Keyring) manager(ctx context.Context, provider *apitype.SecretsProvidersV1, mayAsk bool) (secrets.Manager, error) {
	if provider == nil {
		return nil, errors.New("the state has secrets, and names no secrets provider")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	name := nameOf(provider)
	key, isOpen := k.opened[name]
	if !isOpen {
		if key.manager, key.err = k.open(ctx, provider, mayAsk); key.err != nil {
			key.err = &LockedError{key.err}
		}
		if k.opened == nil {
			k.opened = map[string]opened{}
		}
		if !errors.Is(key.err, ErrNoPassphrase) {
			k.opened[name] = key
		}
	}
	return key.manager, key.err
}

func (k *Keyring) open(ctx context.Context, provider *apitype.SecretsProvidersV1, mayAsk bool) (secrets.Manager, error) {
	if provider.Type != passphrase.Type {
		return k.Provider.OfType(ctx, provider.Type, provider.State)
	}
	var state struct{ Salt string }
	if err := json.Unmarshal(provider.State, &state); err != nil {
		return nil, err
	}
	for _, phrase := range k.OldPassphrases {
		if manager, err := passphrase.GetPassphraseSecretsManager(phrase, state.Salt); err == nil {
			return manager, nil
		}
	}
	_, isSet := os.LookupEnv("PULUMI_CONFIG_PASSPHRASE")
	if !isSet && os.Getenv("PULUMI_CONFIG_PASSPHRASE_FILE") == "" && (!mayAsk || !cmdutil.Interactive()) {
		return nil, ErrNoPassphrase
	}
	manager, err := k.Provider.OfType(ctx, provider.Type, provider.State)
	if err != nil {
		return nil, err
	}
	// For a wrong passphrase, upstream gives a manager that fails at each use.
	if _, err := manager.Encrypter().EncryptValue(ctx, ""); err != nil {
		return nil, passphrase.ErrIncorrectPassphrase
	}
	return manager, nil
}

// Keys decrypts with whichever key a state names.
func (k *Keyring) Keys(ctx context.Context) statediff.Keys { return k.keys(ctx, !k.NeverAsk) }

// KeysAtHand is Keys for work that can do without, and so never asks for a passphrase.
func (k *Keyring) KeysAtHand(ctx context.Context) statediff.Keys { return k.keys(ctx, false) }

func (k *Keyring) keys(ctx context.Context, mayAsk bool) statediff.Keys {
	return func(provider *apitype.SecretsProvidersV1, ciphertext string) (string, error) {
		manager, err := k.manager(ctx, provider, mayAsk)
		if err != nil {
			return "", err
		}
		return manager.Decrypter().DecryptValue(ctx, ciphertext)
	}
}

// Encrypt encrypts with a state's key.
func (k *Keyring) Encrypt(ctx context.Context, provider *apitype.SecretsProvidersV1, plaintext string) (string, error) {
	manager, err := k.Manager(ctx, provider)
	if err != nil {
		return "", err
	}
	return manager.Encrypter().EncryptValue(ctx, plaintext)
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
		if secret["ciphertext"], err = k.Encrypt(ctx, to, plaintext); err != nil {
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

// RekeyConfig is Rekey for a stack's configuration.
func (k *Keyring) RekeyConfig(ctx context.Context, values config.Map, from, to *apitype.SecretsProvidersV1) (config.Map, error) {
	old, err := k.Manager(ctx, from)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrOldKey, err)
	}
	present, err := k.Manager(ctx, to)
	if err != nil {
		return nil, err
	}
	return values.Copy(old.Decrypter(), present.Encrypter())
}
