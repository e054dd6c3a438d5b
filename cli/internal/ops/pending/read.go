package pending

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// reading is a resource as its provider shows it.
type reading struct {
	id resource.ID
	// inputs are nil if the provider gives none.
	inputs, outputs     resource.PropertyMap
	initErrors          []string
	refreshBeforeUpdate bool
	// isUnprompted says that Read was given the id alone, so the provider cannot just be repeating the recorded inputs.
	isUnprompted bool
}

// value prefers an unprompted input, which is spelled as a program would. A prompted one may be only an echo.
func (r *reading) value(path resource.PropertyPath) resource.PropertyValue {
	first, second := r.outputs, r.inputs
	if r.isUnprompted {
		first, second = second, first
	}
	if value := at(first, path); !value.IsNull() {
		return value
	}
	return at(second, path)
}

// read returns nil for a resource that is not there.
func (c *cloud) read(ctx context.Context, state *pkgresource.State, id resource.ID, inputs, outputs resource.PropertyMap) (*reading, error) {
	return ask(ctx, c, state, func(ctx context.Context, p plugin.Provider) (*reading, error) {
		response, err := p.Read(ctx, plugin.ReadRequest{
			URN: state.URN, ID: id, Timeout: state.CustomTimeouts.Read,
			Inputs: resource.FromResourcePropertyMap(inputs), State: resource.FromResourcePropertyMap(outputs),
		})
		found := &reading{id: response.ID, refreshBeforeUpdate: response.RefreshBeforeUpdate}
		if unhealthy, ok := errors.AsType[*plugin.InitError](err); ok && response.ID != "" {
			found.initErrors, err = unhealthy.Reasons, nil
		}
		switch {
		case err != nil:
			return nil, err
		case response.ID == "" && response.Status == resource.StatusUnknown:
			return nil, errors.New("the provider's recorded configuration is not whole")
		case response.ID == "" || response.Outputs == nil:
			return nil, nil
		}
		found.outputs = resource.ToResourcePropertyMap(*response.Outputs)
		if response.Inputs != nil {
			found.inputs = resource.ToResourcePropertyMap(*response.Inputs)
		}
		return found, nil
	})
}

// readAsRecorded gives the provider the recorded inputs, as both inputs and state. Some cannot read without them.
func (c *cloud) readAsRecorded(ctx context.Context, state *pkgresource.State, id resource.ID) (*reading, error) {
	return c.read(ctx, state, id, state.Inputs, state.Inputs)
}

// readUnprompted reads as an import does, but for a dynamic provider's code, which is among the inputs.
func (c *cloud) readUnprompted(ctx context.Context, state *pkgresource.State, id resource.ID) (*reading, error) {
	code := maps.Clone(state.Inputs)
	maps.DeleteFunc(code, func(key resource.PropertyKey, _ resource.PropertyValue) bool { return key != codeInput })
	found, err := c.read(ctx, state, id, code, code)
	if found != nil {
		found.isUnprompted = true
	}
	return found, err
}

// find reads an id in whichever way works for the type.
func (s *Session) find(ctx context.Context, state *pkgresource.State, id resource.ID) (*reading, error) {
	found, err := s.cloud.readAsRecorded(ctx, state, id)
	if found != nil {
		return found, nil
	}
	if sight := s.sight(ctx, state); sight != seesAsRecorded {
		if found, err := s.cloud.readUnprompted(ctx, state, id); found != nil || sight == seesUnprompted {
			return found, err
		}
	}
	return nil, err
}

// sight is whether a provider can find the resources that the state already has. One with the credentials of another
// account finds nothing, so its "not found" is no evidence.
type sight int

const (
	blind sight = iota
	// untested is for a provider of which the state has nothing.
	untested
	// sees has found a resource of another type.
	sees
	// seesUnprompted has found a resource of the very type, but only from its id alone.
	seesUnprompted
	// seesAsRecorded has found a resource of the very type from its id and inputs.
	seesAsRecorded
)

const blindEvidence = "the provider does not find the resources that the state has either; " +
	"check its credentials, and run this in the project's folder"

func (s *Session) sight(ctx context.Context, like *pkgresource.State) sight {
	const maxWitnesses = 3
	result, _ := s.sights.get(decryptedFamilyOf(like), func() (sight, error) {
		var siblings, others []*pkgresource.State
		for _, state := range s.snapshot.Resources {
			switch {
			case state.Provider != like.Provider || !state.Custom || state.ID == "" || state.PendingReplacement || s.isBeingDeleted(state):
			case decryptedFamilyOf(state) == decryptedFamilyOf(like) && !state.External:
				siblings = append(siblings, state)
			default:
				others = append(others, state)
			}
		}
		for _, state := range siblings[:min(len(siblings), maxWitnesses)] {
			if found, _ := s.cloud.readAsRecorded(ctx, state, state.ID); found != nil {
				return seesAsRecorded, nil
			}
			if found, _ := s.cloud.readUnprompted(ctx, state, state.ID); found != nil {
				return seesUnprompted, nil
			}
		}
		if len(siblings) > 0 {
			return blind, nil
		}
		for _, state := range others[:min(len(others), maxWitnesses)] {
			if found, _ := s.cloud.read(ctx, state, state.ID, state.Inputs, state.Outputs); found != nil {
				return sees, nil
			}
		}
		if len(others) > 0 {
			return blind, nil
		}
		return untested, nil
	})
	return result
}

func (s *Session) isBeingDeleted(state *pkgresource.State) bool {
	return slices.ContainsFunc(s.snapshot.PendingOperations, func(op pkgresource.Operation) bool {
		return op.Type == pkgresource.OperationTypeDeleting && op.Resource.Type == state.Type && op.Resource.ID == state.ID
	})
}

// findsAnything reports that a provider's Read says yes to any id, as a dynamic provider's does by default.
func (s *Session) findsAnything(ctx context.Context, state *pkgresource.State) (bool, error) {
	return s.echoes.get(decryptedFamilyOf(state), func() (bool, error) {
		id := resource.ID("no-such-" + strings.ToLower(rand.Text()[:12]))
		found, _ := s.cloud.readAsRecorded(ctx, state, id)
		return found != nil && found.id == id, context.Cause(ctx)
	})
}
