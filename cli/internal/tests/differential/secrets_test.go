package differential

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
)

// secretMark is in the text of every secret, and of nothing else.
const secretMark = "hunter2"

// keyed is upstream's AES-GCM cipher, with random nonces. Its state names its key, as a passphrase's salt does.
type keyed struct {
	key string
	// broken makes encryption fail while it returns true. It is optional.
	broken func() bool
}

var errCipher = errors.New("the key service is down")

func (k keyed) crypter() config.Crypter {
	key := sha256.Sum256([]byte(k.key))
	return config.NewSymmetricCrypter(key[:])
}

func (keyed) Type() string                  { return "keyed" }
func (k keyed) State() json.RawMessage      { return json.RawMessage(`"` + k.key + `"`) }
func (k keyed) Decrypter() config.Decrypter { return k.crypter() }
func (k keyed) Encrypter() config.Encrypter { return k }

func (k keyed) EncryptValue(ctx context.Context, plaintext string) (string, error) {
	if k.broken != nil && k.broken() {
		return "", errCipher
	}
	return k.crypter().EncryptValue(ctx, plaintext)
}

func (k keyed) BatchEncrypt(ctx context.Context, plaintexts []string) ([]string, error) {
	return config.DefaultBatchEncrypt(ctx, k, plaintexts)
}

// keyring opens a checkpoint with the key that it names.
type keyring struct{}

func (keyring) OfType(_ context.Context, _ string, state json.RawMessage) (secrets.Manager, error) {
	var k keyed
	err := json.Unmarshal(state, &k.key)
	return stack.NewBatchingCachingSecretsManager(k), err
}
