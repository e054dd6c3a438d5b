package differential

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/deploytest"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// quirk is how the provider treats one resource in one run.
type quirk string

const (
	fails       quirk = "fails"
	failsPartly quirk = "fails partly"
	failsDelete quirk = "fails to delete"
	drifted     quirk = "drifted"
	vanished    quirk = "vanished"
	viewGone    quirk = "view gone"
	viewFails   quirk = "view fails"
)

var errProvider = errors.New("the provider refuses")

// cloud is a provider. A change to the input "zone" replaces a resource, and any other change updates it.
// A resource with the input "viewed" has a view.
type cloud struct {
	quirks map[string]quirk

	mu   sync.Mutex
	next int
	// live are the ids that were created and not deleted.
	live map[resource.ID]bool
	// changes counts creates, updates and deletes.
	changes int
}

func (c *cloud) change(id resource.ID, exists bool) resource.ID {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changes++; id == "" {
		c.next++
		id = resource.ID(fmt.Sprint("id-", c.next))
	}
	if c.live == nil {
		c.live = map[resource.ID]bool{}
	}
	if c.live[id] = true; !exists {
		delete(c.live, id)
	}
	return id
}

func (c *cloud) loader() *deploytest.ProviderLoader {
	return deploytest.NewProviderLoader("cloud", semver.MustParse("1.0.0"), func() (plugin.Provider, error) {
		return &deploytest.Provider{
			DiffF: diff, CreateF: c.create, UpdateF: c.update, DeleteF: c.delete, ReadF: c.read,
			DiffConfigF: func(ctx context.Context, req plugin.DiffConfigRequest) (plugin.DiffConfigResponse, error) {
				return diff(ctx, plugin.DiffRequest{OldInputs: req.OldInputs, NewInputs: req.NewInputs})
			},
			ParameterizeF: func(context.Context, plugin.ParameterizeRequest) (plugin.ParameterizeResponse, error) {
				return plugin.ParameterizeResponse{Name: "ext", Version: semver.MustParse("2.0.0")}, nil
			},
			GetSchemaF: func(context.Context, plugin.GetSchemaRequest) (plugin.GetSchemaResponse, error) {
				return plugin.GetSchemaResponse{Schema: []byte(`{"name":"cloud","version":"1.0.0","resources":{"` +
					thingType + `":{"inputProperties":{"zone":{"type":"string"}}}}}`)}, nil
			},
		}, nil
	}, deploytest.WithoutGrpc)
}

func diff(_ context.Context, req plugin.DiffRequest) (plugin.DiffResult, error) {
	if !req.OldInputs.Get("zone").Equals(req.NewInputs.Get("zone")) {
		return plugin.DiffResult{Changes: plugin.DiffSome, ReplaceKeys: []resource.PropertyKey{"zone"}}, nil
	}
	return plugin.DiffResult{}, nil
}

func (c *cloud) status(name string) (resource.Status, error) {
	if c.quirks[name] == failsPartly {
		return resource.StatusPartialFailure, &plugin.InitError{Reasons: []string{"not ready"}}
	}
	return resource.StatusOK, nil
}

func outputsOf(inputs property.Map) property.Map {
	return inputs.Set("address", property.New("10.0.0.1"))
}

func (c *cloud) create(_ context.Context, req plugin.CreateRequest) (plugin.CreateResponse, error) {
	name := req.URN.Name()
	if c.quirks[name] == fails {
		return plugin.CreateResponse{}, errProvider
	}
	id := c.change("", true)
	if !req.Properties.Get("viewed").IsNull() {
		view := &deploytest.ViewStepState{Type: "cloud:index:View", Name: fmt.Sprint("view-of-", id), Outputs: req.Properties}
		step := deploytest.ViewStep{Op: apitype.OpCreate, New: view}
		if err := c.publish(name, req.ResourceStatusAddress, req.ResourceStatusToken, step); err != nil {
			// As when the engine is ending the run. A provider that has made something must say so.
			return plugin.CreateResponse{ID: id, Properties: outputsOf(req.Properties), Status: resource.StatusPartialFailure},
				&plugin.InitError{Reasons: []string{err.Error()}}
		}
	}
	status, err := c.status(name)
	return plugin.CreateResponse{ID: id, Properties: outputsOf(req.Properties), Status: status}, err
}

func (c *cloud) update(_ context.Context, req plugin.UpdateRequest) (plugin.UpdateResponse, error) {
	name := req.URN.Name()
	if c.quirks[name] == fails {
		return plugin.UpdateResponse{}, errProvider
	}
	c.change(req.ID, true)
	steps := viewSteps(apitype.OpUpdate, req.ID, req.OldViews, req.NewInputs)
	if err := c.publish(name, req.ResourceStatusAddress, req.ResourceStatusToken, steps...); err != nil {
		return plugin.UpdateResponse{}, err
	}
	status, err := c.status(name)
	return plugin.UpdateResponse{Properties: outputsOf(req.NewInputs), Status: status}, err
}

func (c *cloud) delete(_ context.Context, req plugin.DeleteRequest) (plugin.DeleteResponse, error) {
	name := req.URN.Name()
	if c.quirks[name] == failsDelete {
		return plugin.DeleteResponse{}, errProvider
	}
	c.change(req.ID, false)
	steps := viewSteps(apitype.OpDelete, req.ID, req.OldViews, property.Map{})
	return plugin.DeleteResponse{}, c.publish(name, req.ResourceStatusAddress, req.ResourceStatusToken, steps...)
}

func (c *cloud) read(_ context.Context, req plugin.ReadRequest) (plugin.ReadResponse, error) {
	name, inputs, outputs := req.URN.Name(), req.Inputs, req.State
	if outputs.Len() == 0 {
		inputs = property.NewMap(map[string]property.Value{"zone": property.New("a")})
		outputs = outputsOf(inputs)
	}
	result, viewOp := plugin.ReadResult{ID: req.ID, Inputs: &inputs, Outputs: &outputs}, apitype.OpSame
	switch c.quirks[name] {
	case fails:
		return plugin.ReadResponse{}, errProvider
	case drifted:
		outputs, viewOp = outputs.Set("address", property.New("10.0.0.2")), apitype.OpUpdate
	case vanished:
		result, viewOp = plugin.ReadResult{}, apitype.OpDelete
	case viewGone, viewFails:
		viewOp = apitype.OpDelete
	}
	steps := viewSteps(viewOp, req.ID, req.OldViews, outputs)
	return plugin.ReadResponse{ReadResult: result}, c.publish(name, req.ResourceStatusAddress, req.ResourceStatusToken, steps...)
}

func viewSteps(op apitype.OpType, owner resource.ID, views []plugin.View, outputs property.Map) []deploytest.ViewStep {
	var steps []deploytest.ViewStep
	for _, view := range views {
		if view.Name != fmt.Sprint("view-of-", owner) {
			continue
		}
		step := deploytest.ViewStep{Op: op, Old: &deploytest.ViewStepState{
			Type: view.Type, Name: view.Name, Inputs: view.Inputs, Outputs: view.Outputs,
		}}
		if op != apitype.OpDelete {
			step.New = &deploytest.ViewStepState{Type: view.Type, Name: view.Name, Outputs: outputs}
		}
		steps = append(steps, step)
	}
	return steps
}

func (c *cloud) publish(name, address, token string, steps ...deploytest.ViewStep) error {
	if len(steps) == 0 {
		return nil
	}
	if steps = slices.Clone(steps); c.quirks[name] == viewFails {
		steps[0].Error = "the view is broken"
	}
	status, err := deploytest.NewResourceStatus(address)
	if err != nil {
		return err
	}
	defer status.Close()
	return status.PublishViewSteps(token, steps)
}
