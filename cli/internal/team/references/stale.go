package references

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
)

// Staleness is how a consumer's copy of a producer's outputs differs from them.
type Staleness struct {
	// Changed names the outputs that differ, were added or are gone.
	Changed []string
	// Unsure is set if secrets were not compared, for want of a key.
	Unsure bool
}

// Compare reads a consumer's copy and the producer's outputs. A producer that is gone has none.
func Compare(ctx context.Context, t *team.Team, provider secrets.Provider, consumer, producer keys.Layout) (s Staleness, err error) {
	reader, err := t.Stack(ctx, consumer, team.Look)
	if err != nil {
		return s, err
	}
	state, err := reader.Read(ctx)
	if err != nil || state.Latest == nil {
		return s, err
	}
	theirs := &apitype.CheckpointV3{}
	source, err := t.Stack(ctx, producer, team.Look)
	if err == nil {
		theirs, err = source.Outputs(ctx)
	}
	now := side{outputs: map[string]any{}}
	if err == nil && rootOf(theirs) != nil {
		now, err = sideOf(ctx, provider, producer, theirs.Latest, rootOf(theirs).Outputs)
	}
	if err = store.Ignore(err, store.ErrNotFound, team.ErrNoBackend); err != nil {
		return s, err
	}
	for _, r := range state.Latest.Resources {
		if name, isReference := checkpoint.ReferenceOf(r); isReference && keys.Named(name, consumer.Project) == producer {
			copied, err := sideOf(ctx, provider, consumer, state.Latest, r.Outputs["outputs"])
			if err != nil {
				return s, err
			}
			s.compare(copied, now)
		}
	}
	return s, nil
}

// side is stored outputs, with the way to decrypt them.
type side struct {
	outputs any
	decrypt func(ciphertext string) (string, error)
}

func sideOf(ctx context.Context, provider secrets.Provider, stack keys.Layout, state *apitype.DeploymentV3, outputs any) (side, error) {
	phrases, err := passphrases(stack)
	decrypt := (&keyring.Keyring{Provider: provider, OldPassphrases: phrases}).KeysAtHand(ctx)
	return side{outputs, func(ciphertext string) (string, error) { return decrypt(state.SecretsProviders, ciphertext) }}, err
}

// open returns a value that may be a secret, and false if it is one that cannot be decrypted.
func (s side) open(value any) (plain any, wasSecret, isKnown bool) {
	secret, _ := value.(map[string]any)
	if secret[resource.SigKey] != resource.SecretSig {
		return value, false, true
	}
	ciphertext, _ := secret["ciphertext"].(string)
	text, err := s.decrypt(ciphertext)
	if err != nil || json.Unmarshal([]byte(text), &plain) != nil {
		return nil, true, false
	}
	plain, _, isKnown = s.open(plain)
	return plain, true, isKnown
}

func (s *Staleness) compare(copied, now side) {
	var same func(a, b any) bool
	same = func(a, b any) bool {
		a, wasSecret, knowsA := copied.open(a)
		b, _, knowsB := now.open(b)
		if !knowsA || !knowsB {
			s.Unsure = true
			return true
		}
		switch a := a.(type) {
		case map[string]any:
			b, isObject := b.(map[string]any)
			// An update would bring a secret that the consumer cannot decrypt no nearer.
			return wasSecret && len(a) == 0 || isObject && maps.EqualFunc(a, b, same)
		case []any:
			b, isList := b.([]any)
			return isList && slices.EqualFunc(a, b, same)
		default:
			return reflect.DeepEqual(a, b)
		}
	}
	opened, _, isKnown := copied.open(copied.outputs)
	if !isKnown {
		s.Unsure = true
		return
	}
	had, _ := opened.(map[string]any)
	has, _ := now.outputs.(map[string]any)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(had)), slices.Collect(maps.Keys(has))) {
		_, wasThere := had[name]
		if _, isThere := has[name]; wasThere != isThere && (had[name] != nil || has[name] != nil) || !same(had[name], has[name]) {
			s.Changed = append(s.Changed, name)
		}
	}
	s.Changed = slices.Compact(slices.Sorted(slices.Values(s.Changed)))
}
