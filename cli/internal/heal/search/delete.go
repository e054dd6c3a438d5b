package search

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// WhyNotDelete returns why a resource that a person has named as a create's must stay. searched is what a search for
// that create finds, and resources are all that the state has.
func (c *Cloud) WhyNotDelete(ctx context.Context, create *State, found *Reading, searched Finding, resources []*State) error {
	if create.Protect || create.RetainOnDelete {
		return errors.New("the program protected or retained it")
	}
	for _, other := range resources {
		// Another provider may reach the same cloud, and a resource that is only read is in use too.
		isAnother := lastingIdentity(found.Outputs) != "" && found.IsTwinOf(other)
		if isInCloud(other) && other.Type == create.Type && other.ID == found.ID && !isAnother {
			return fmt.Errorf("the state has it as %s", other.URN)
		}
	}
	switch contradicted := compare(create.Inputs, found).contradicted; {
	case searched.IsOurs() && searched.Found.ID != found.ID:
		return fmt.Errorf("the interrupted run made %s", searched.Found.ID)
	case !searched.IsOurs() && len(contradicted) > 0:
		return fmt.Errorf("it was made from other inputs than the interrupted run's, since it differs in %s", strings.Join(contradicted, ", "))
	}
	if err := c.Sees(ctx, create); !errors.Is(err, errWitnessesGone) { // A destroy leaves none.
		return err
	}
	return nil
}

// Delete has the provider delete what a create made.
func (c *Cloud) Delete(ctx context.Context, create *State, found *Reading) error {
	timeout := create.CustomTimeouts.Delete
	_, err := askWithin(ctx, c, defaultAwait+time.Duration(timeout)*time.Second, create, func(ctx context.Context) (plugin.DeleteResponse, error) {
		return c.provider.Delete(ctx, plugin.DeleteRequest{
			URN: create.URN, Name: create.URN.Name(), Type: create.Type, ID: found.ID, Timeout: timeout,
			Inputs:  resource.FromResourcePropertyMap(create.Inputs),
			Outputs: resource.FromResourcePropertyMap(KeepSecret(found.Outputs, create.Inputs, create.AdditionalSecretOutputs)),
		})
	})
	return err
}
