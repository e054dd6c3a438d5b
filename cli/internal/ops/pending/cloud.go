package pending

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const (
	// maxCalls is how many calls are with providers at once.
	maxCalls = 32
	// startTimeout allows for downloading a plugin.
	startTimeout = 5 * time.Minute
)

// cloud makes calls to a snapshot's providers, within bounds.
type cloud struct {
	plugins     Plugins
	snapshot    *deploy.Snapshot
	callTimeout time.Duration
	slots       chan struct{}
	started     memo[string, plugin.Provider]
	extended    memo[[2]string, struct{}]
}

// within gives up on a call when its time is over. Upstream's providers do not heed a call's context.
func within[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (value T, err error) {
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

// ask makes one call to a resource's provider.
func ask[T any](
	ctx context.Context, c *cloud, state *pkgresource.State, call func(context.Context, plugin.Provider) (T, error),
) (value T, err error) {
	provider, err := c.provider(ctx, state)
	if err != nil {
		return value, err
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
	value, err = within(ctx, c.callTimeout, func(ctx context.Context) (T, error) { return call(ctx, provider) })
	return value, c.redact(err, state)
}

func (c *cloud) providerState(state *pkgresource.State) *pkgresource.State {
	for _, other := range c.snapshot.Resources {
		if strings.HasPrefix(state.Provider, string(other.URN)) && state.Provider == string(other.URN)+"::"+string(other.ID) {
			return other
		}
	}
	return nil
}

func (c *cloud) provider(ctx context.Context, state *pkgresource.State) (plugin.Provider, error) {
	provider, err := c.started.get(state.Provider, func() (plugin.Provider, error) {
		recorded := c.providerState(state)
		if recorded == nil {
			return nil, errors.New("its provider is no longer in the state, so only `pulumi import` can take in what it made")
		}
		provider, err := within(ctx, startTimeout, func(ctx context.Context) (plugin.Provider, error) { return c.plugins.Start(ctx, recorded) })
		if err != nil {
			return nil, fmt.Errorf("its provider did not start: %w", c.redact(err, recorded))
		}
		return provider, nil
	})
	if err == nil && state.ExtensionRef != "" {
		_, err = c.extended.get([2]string{state.Provider, string(state.ExtensionRef)}, func() (struct{}, error) {
			return struct{}{}, c.extend(ctx, provider, state)
		})
	}
	return provider, err
}

// extend teaches a provider the extension package that a resource belongs to.
func (c *cloud) extend(ctx context.Context, provider plugin.Provider, state *pkgresource.State) error {
	extension, ok := c.snapshot.Extensions[state.ExtensionRef]
	if !ok {
		return errors.New("the state does not hold the extension package that it belongs to")
	}
	version, err := semver.Parse(extension.Version)
	if err != nil {
		return err
	}
	_, err = within(ctx, c.callTimeout, func(ctx context.Context) (plugin.ParameterizeResponse, error) {
		return provider.Parameterize(ctx, plugin.ParameterizeRequest{
			Parameters: &plugin.ParameterizeValue{Name: extension.Name, Version: version, Value: extension.Value},
		})
	})
	return err
}

// redact takes the secrets of a resource and its provider out of an error, which may quote a request.
func (c *cloud) redact(err error, state *pkgresource.State) error {
	if err == nil {
		return nil
	}
	secrets := secretTexts(resource.NewProperty(state.Outputs), false, secretTexts(resource.NewProperty(state.Inputs), false, nil))
	if provider := c.providerState(state); provider != nil {
		secrets = secretTexts(resource.NewProperty(provider.Inputs), false, secrets)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	message := err.Error()
	for _, secret := range secrets {
		quoted := fmt.Sprintf("%q", secret)
		message = strings.ReplaceAll(strings.ReplaceAll(message, secret, secretMask), quoted[1:len(quoted)-1], secretMask)
	}
	if message == err.Error() {
		return err
	}
	return errors.New(message)
}

func secretTexts(value resource.PropertyValue, isSecret bool, found []string) []string {
	isSecret = isSecret || value.IsSecret()
	switch value = revealed(value); {
	case value.IsObject():
		for _, item := range value.ObjectValue() {
			found = secretTexts(item, isSecret, found)
		}
	case value.IsArray():
		for _, item := range value.ArrayValue() {
			found = secretTexts(item, isSecret, found)
		}
	case isSecret:
		if text, _ := scalar(value); text != "" {
			found = append(found, text)
		}
	}
	return found
}
