package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/sync/semaphore"
)

const (
	// maxCalls is how many calls are with a provider at once.
	maxCalls    = 32
	callTimeout = time.Minute
)

// State is a resource, or the resource of a pending create, with its secrets decrypted.
type State = pkgresource.State

// Cloud is what one configured provider can see.
type Cloud struct {
	provider plugin.Provider
	config   resource.PropertyMap
	slots    *semaphore.Weighted
	schemas  memo[struct{}, *schema]
	// stateVersions has a value of bridgeNotes, or "", for each type of which a resource is known.
	stateVersions sync.Map
	// had is what the stack had before this command. What a run makes shows nothing of where an earlier one was.
	had       Holdings
	named     memo[string, []*State]
	witnessed memo[*State, bool]
}

// New takes a provider with its configuration, whose secrets it keeps out of errors.
func New(provider plugin.Provider, config resource.PropertyMap, had Holdings) *Cloud {
	return &Cloud{provider: provider, config: config, had: had, slots: semaphore.NewWeighted(maxCalls)}
}

// Within gives up on a call when its time is over. Upstream's providers do not heed a call's context.
func Within[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (value T, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the provider gave no answer in %s", limit))
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	go func() {
		var a answer
		defer func() {
			if cause := recover(); cause != nil { // Upstream asserts things of a state.
				a.err = fmt.Errorf("%v", cause)
			}
			answers <- a
		}()
		a.value, a.err = call(ctx)
	}()
	select {
	case a := <-answers:
		return a.value, a.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// ask makes one call about a resource.
func ask[T any](ctx context.Context, c *Cloud, about *State, call func(context.Context) (T, error)) (T, error) {
	return askWithin(ctx, c, callTimeout, about, call)
}

func askWithin[T any](ctx context.Context, c *Cloud, limit time.Duration, about *State, call func(context.Context) (T, error)) (value T, err error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return value, context.Cause(ctx)
	}
	defer c.slots.Release(1)
	value, err = Within(ctx, limit, call)
	return value, Redact(err, about.Inputs, about.Outputs, c.config)
}

// Redact takes the secrets among some properties out of an error, which may quote a request.
func Redact(err error, properties ...resource.PropertyMap) error {
	if err == nil {
		return nil
	}
	var secrets []string
	for _, some := range properties {
		secrets = secretTexts(resource.NewProperty(some), false, secrets)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	message := err.Error()
	for _, secret := range secrets {
		quoted := fmt.Sprintf("%q", secret)
		message = strings.ReplaceAll(strings.ReplaceAll(message, secret, SecretMask), quoted[1:len(quoted)-1], SecretMask)
	}
	if message == err.Error() {
		return err
	}
	return errors.New(message)
}
