// Package references reads other stacks' outputs for a run, refuses to hand it an empty value in place of one that it has had
// (client.go), and works out who reads whom (graph.go, stale.go).
package references

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/input"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

var notInAVariable = regexp.MustCompile(`[^A-Z0-9]`)

// PassphraseVar is the variable for a producer whose passphrase is not the consumer's. With _FILE after it, it names a file.
func PassphraseVar(producer keys.Layout) string {
	return "PULUMI_REFERENCE_PASSPHRASE_" + notInAVariable.ReplaceAllString(strings.ToUpper(producer.Project+"_"+producer.Name), "_")
}

// passphrases returns none if the variable is not set.
func passphrases(producer keys.Layout) ([]string, error) {
	name := PassphraseVar(producer)
	if phrase := os.Getenv(name); phrase != "" {
		return []string{phrase}, nil
	}
	file := os.Getenv(name + "_FILE")
	if file == "" {
		return nil, nil
	}
	phrase, err := input.Passphrase(file)
	if err != nil {
		return nil, fmt.Errorf("%s_FILE: %w", name, err)
	}
	return []string{phrase}, nil
}

// producerKeys tries a producer's own passphrase before the consumer's.
type producerKeys struct {
	secrets.Provider
	phrases []string
}

func (p producerKeys) OfType(ctx context.Context, kind string, state json.RawMessage) (secrets.Manager, error) {
	if len(p.phrases) == 0 {
		return p.Provider.OfType(ctx, kind, state)
	}
	ring := keyring.Keyring{Provider: p.Provider, OldPassphrases: p.phrases, NeverAsk: true}
	return ring.Manager(ctx, &apitype.SecretsProvidersV1{Type: kind, State: state})
}

// Client is the engine's way to other stacks, for one pass.
type Client struct {
	Team     *team.Team
	Consumer *bridge.Stack
	Secrets  secrets.Provider

	// had is what the consumer last read of each producer.
	had map[keys.Layout]resource.PropertyValue
	// ahead has the reads that CheckAhead has made.
	ahead sync.Map
}

// read is a producer's outputs, in which a secret that could not be decrypted is an empty object.
type read struct {
	outputs property.Map
	locked  error
}

// Remember notes what the consumer has read before. Without it, nothing is refused.
func (c *Client) Remember(state *deploy.Snapshot) {
	c.had = map[keys.Layout]resource.PropertyValue{}
	for _, r := range state.Resources {
		if name := reveal(r.Inputs["name"]); r.Type == checkpoint.ReferenceType && !r.Delete && name.IsString() {
			c.had[c.named(name.StringValue())] = r.Outputs["outputs"]
		}
	}
	for _, name := range c.Consumer.Settings().EmptyReferences {
		if strings.Count(name, "/") == 1 && !strings.HasPrefix(name, "organization/") {
			name = "organization/" + name
		}
		delete(c.had, c.named(name))
	}
}

func (c *Client) named(name string) keys.Layout { return keys.Named(name, c.Consumer.Project) }

// CheckAhead is for an update with no preview, whose program could change resources before it reads a reference. Any failure but that
// of a passphrase which was given for it is left for the program to meet, if it still has that reference.
func (c *Client) CheckAhead(ctx context.Context) error {
	const atOnce = 8
	return parallel.Each(ctx, atOnce, slices.Collect(maps.Keys(c.had)), func(ctx context.Context, _ int, producer keys.Layout) error {
		found, err := c.read(ctx, string(producer.FullName()))
		if errors.As(err, new(*keyring.LockedError)) {
			return fmt.Errorf("%w. No resource was changed", err)
		} else if err != nil {
			return nil //nolint:nilerr // See above.
		}
		c.ahead.Store(producer, found)
		if err := c.check(ctx, producer, found); err != nil {
			return fmt.Errorf("%w\nSet that too if the program no longer reads it. No resource was changed", err)
		}
		return nil
	})
}

// GetStackOutputs implements [deploy.BackendClient].
func (c *Client) GetStackOutputs(ctx context.Context, name string, onLocked func(error) error) (property.Map, error) {
	var err error
	known, _ := c.ahead.Load(c.named(name))
	found, isKnown := known.(read)
	if !isKnown {
		if found, err = c.read(ctx, name); err == nil {
			err = c.check(ctx, c.named(name), found)
		}
	}
	if err == nil && found.locked != nil {
		err = onLocked(found.locked)
	}
	return found.outputs, err
}

// GetStackResourceOutputs implements [deploy.BackendClient].
func (c *Client) GetStackResourceOutputs(ctx context.Context, name string) (property.Map, error) {
	client, err := c.upstreams(ctx, name)
	if err != nil {
		return property.Map{}, err
	}
	return client.GetStackResourceOutputs(ctx, name)
}

func (c *Client) upstreams(ctx context.Context, name string) (deploy.BackendClient, error) {
	// Upstream's own words for a name that is none.
	if _, err := c.Team.Only.Upstream.ParseStackReference(name); err != nil {
		return nil, err
	}
	b, err := c.Team.BackendOf(ctx, c.named(name), team.Look)
	if errors.Is(err, team.ErrNoBackend) {
		return nil, fmt.Errorf("unknown stack %q", name)
	} else if err != nil {
		return nil, err
	}
	phrases, err := passphrases(c.named(name))
	return backend.NewBackendClient(b.Upstream, producerKeys{c.Secrets, phrases}), err
}

func (c *Client) read(ctx context.Context, name string) (found read, err error) {
	client, err := c.upstreams(ctx, name)
	if err != nil {
		return found, err
	}
	found.outputs, err = client.GetStackOutputs(ctx, name, func(err error) error {
		found.locked = err
		return nil
	})
	if errors.As(err, new(*keyring.LockedError)) {
		err = fmt.Errorf("%s does not open the secrets of %s: %w", PassphraseVar(c.named(name)), name, err)
	}
	return found, err
}

func (c *Client) check(ctx context.Context, producer keys.Layout, found read) error {
	had, now := reveal(c.had[producer]), resource.ToResourcePropertyMap(found.outputs)
	if !had.IsObject() || found.locked == nil && len(now) > 0 {
		return nil
	}
	var lost []string
	for _, name := range had.ObjectValue().StableKeys() {
		if old := had.ObjectValue()[name]; len(now) == 0 && !isEmpty(old) || isElided(old, now[name]) {
			lost = append(lost, string(name))
		}
	}
	if len(lost) == 0 {
		return nil
	}
	cause, cure := "its secrets cannot be decrypted", "Give this job its key, which for a passphrase is "+PassphraseVar(producer)
	if len(now) == 0 {
		if c.hasDroppedOutputs(ctx, producer) {
			return nil
		}
		cause, cure = "it has been destroyed, or no update has finished since", "Deploy it again first"
	}
	return terminal.Error(fmt.Errorf("%s has read %s from %s, and would now get nothing, because %s.\n%s.\nTo go on all the same, "+
		"for one update set %s=%[3]s", c.Consumer.FullName(), strings.Join(lost, ", "), producer.FullName(), cause, cure, settings.EmptyReferencesVar))
}

// hasDroppedOutputs is true only of a producer whose program has run to its end, and given none.
func (c *Client) hasDroppedOutputs(ctx context.Context, producer keys.Layout) bool {
	stack, err := c.Team.Stack(ctx, producer, team.Look)
	if err != nil {
		return false
	}
	state, err := stack.Outputs(ctx)
	if err != nil || rootOf(state) == nil {
		return false
	}
	past, err := stack.History(ctx)
	if store.Ignore(err, history.ErrNumbersUnknown) != nil {
		return false
	}
	last, _ := past.NewestThat(ctx, func(e *history.Entry) bool { return e.Kind == apitype.UpdateUpdate || e.Kind == apitype.DestroyUpdate })
	return last != nil && last.Kind == apitype.UpdateUpdate && last.Result == backend.SucceededResult
}

func rootOf(state *apitype.CheckpointV3) *apitype.ResourceV3 {
	if state.Latest != nil {
		for _, r := range state.Latest.Resources {
			if r.Type == resource.RootStackType && r.Parent == "" {
				return &r
			}
		}
	}
	return nil
}

func reveal(value resource.PropertyValue) resource.PropertyValue {
	for value.IsSecret() {
		value = value.SecretValue().Element
	}
	return value
}

func isEmpty(value resource.PropertyValue) bool {
	value = reveal(value)
	return value.IsNull() || value.IsObject() && len(value.ObjectValue()) == 0
}

// isElided reports whether any part of a value has become a secret that could not be decrypted.
func isElided(old, now resource.PropertyValue) bool {
	switch old = reveal(old); {
	case now.IsSecret():
		return !isEmpty(old)
	case old.IsObject() && now.IsObject():
		return slices.ContainsFunc(old.ObjectValue().StableKeys(), func(key resource.PropertyKey) bool {
			return isElided(old.ObjectValue()[key], now.ObjectValue()[key])
		})
	case old.IsArray() && now.IsArray():
		for i := range min(len(old.ArrayValue()), len(now.ArrayValue())) {
			if isElided(old.ArrayValue()[i], now.ArrayValue()[i]) {
				return true
			}
		}
	}
	return false
}
