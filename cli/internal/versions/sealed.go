package versions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// sealTimeout keeps a key service that does not answer from holding up a removal, which needs none with upstream.
const sealTimeout = 10 * time.Second

// seal takes plain configuration out of the note, since upstream's removal leaves none. With no key at hand it is lost.
func (r *Removal) seal(ctx context.Context, last *head.Head) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(r.Config)), func(v config.Value) bool { return !v.Secure() || v.Object() }) {
		return nil
	}
	text, err := json.Marshal(r.Config)
	key := keyOf(last)
	if r.Config = nil; err != nil || key == nil {
		return cmp.Or(err, errors.New("the stack's key is not known"))
	}
	ctx, cancel := context.WithTimeout(ctx, sealTimeout)
	defer cancel()
	ciphertext, err := keyring.AtHand().Encrypt(ctx, key, string(text))
	if err == nil {
		r.Sealed = &history.Sealed{Provider: *key, Ciphertext: ciphertext}
	}
	return err
}

func keyOf(present *head.Head) *apitype.SecretsProvidersV1 {
	if present.Checkpoint != nil {
		if state, err := present.Checkpoint.Parsed(); err == nil && state.Latest != nil {
			return state.Latest.SecretsProviders
		}
	}
	return nil
}

// Open sets Config, with its secrets under the key now. was is the key of the removed stack. If it fails, Config is nil.
func (r *Removal) Open(ctx context.Context, ring *keyring.Keyring, was, now *apitype.SecretsProvidersV1) (err error) {
	found := r.Config
	if r.Config = nil; r.Sealed != nil {
		was = &r.Sealed.Provider
		text, err := ring.Keys(ctx)(was, r.Sealed.Ciphertext)
		if err == nil {
			err = json.Unmarshal([]byte(text), &found)
		}
		if err != nil {
			return err
		}
	}
	if found.HasSecureValue() && !keyring.Same(was, now) {
		if found, err = ring.RekeyConfig(ctx, found, was, now); err != nil {
			return err
		}
	}
	r.Config = found
	return nil
}
