package search

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Reading is a resource as its provider shows it.
type Reading struct {
	ID resource.ID
	// Inputs are nil if the provider gives none.
	Inputs, Outputs     resource.PropertyMap
	InitErrors          []string
	RefreshBeforeUpdate bool

	way way
}

// way is what Read is told besides an id.
type way int

const (
	// unprompted is as an import reads. The provider cannot just be repeating the recorded inputs.
	unprompted way = iota + 1
	withInputs
	// withState gives the recorded inputs as the outputs too. Some types cannot be read without.
	withState
)

// value prefers an unprompted input, which is spelled as a program would. A prompted one may be only an echo.
func (r *Reading) value(path resource.PropertyPath) resource.PropertyValue {
	first, second := r.Outputs, r.Inputs
	if r.way == unprompted {
		first, second = second, first
	}
	if value := at(first, path); !value.IsNull() {
		return value
	}
	return at(second, path)
}

func isUnimplemented(err error) bool {
	failure, ok := errors.AsType[*rpcerror.Error](err)
	return ok && failure.Code() == codes.Unimplemented || status.Code(err) == codes.Unimplemented
}

// Refresh reads a resource with all that the state has of it. It returns nil for one that is not there.
func (c *Cloud) Refresh(ctx context.Context, state *State) (*Reading, error) {
	return c.read(ctx, state, state.ID, state.Inputs, state.Outputs)
}

func (c *Cloud) read(ctx context.Context, about *State, id resource.ID, inputs, outputs resource.PropertyMap) (*Reading, error) {
	return ask(ctx, c, about, func(ctx context.Context) (*Reading, error) {
		response, err := c.provider.Read(ctx, plugin.ReadRequest{
			URN: about.URN, ID: id, Timeout: about.CustomTimeouts.Read,
			Inputs: resource.FromResourcePropertyMap(inputs), State: resource.FromResourcePropertyMap(outputs),
		})
		found := &Reading{ID: response.ID, RefreshBeforeUpdate: response.RefreshBeforeUpdate}
		if unhealthy, ok := errors.AsType[*plugin.InitError](err); ok && response.ID != "" {
			found.InitErrors, err = unhealthy.Reasons, nil
		}
		switch {
		case err != nil:
			return nil, err
		case response.ID == "" && response.Status == resource.StatusUnknown:
			return nil, errors.New("the provider's configuration is not whole")
		case response.ID == "" || response.Outputs == nil:
			return nil, nil
		}
		found.Outputs = resource.ToResourcePropertyMap(*response.Outputs)
		if response.Inputs != nil {
			found.Inputs = resource.ToResourcePropertyMap(*response.Inputs)
		}
		return found, nil
	})
}

// readIn reads an id in one way, knowing no more of it than a pending create does.
func (c *Cloud) readIn(ctx context.Context, how way, like *State, id resource.ID) (*Reading, error) {
	family, inputs := familyOf(like.Type), like.Inputs
	var outputs resource.PropertyMap
	switch how {
	case unprompted: // A dynamic provider's code is among the inputs.
		inputs = maps.Clone(inputs)
		maps.DeleteFunc(inputs, func(key resource.PropertyKey, _ resource.PropertyValue) bool { return key != codeInput })
		outputs = inputs
	case withState: // A bridged type takes its id from the state, and not from the request.
		outputs = resource.PropertyMap{"id": resource.NewProperty(string(id))}
		maps.Copy(outputs, inputs)
		if family.keepsInputs {
			outputs[inputsOutput] = resource.MakeSecret(resource.NewProperty(inputs))
		}
		if version, _ := c.stateVersions.Load(like.Type); version != nil && version != "" {
			outputs[bridgeNotes] = resource.NewProperty(version.(string))
		}
	case withInputs:
	}
	found, err := c.read(ctx, like, id, inputs, outputs)
	if found == nil {
		return nil, err
	}
	if found.way = how; family.id != nil {
		found.ID = cmp.Or(family.id(found.Outputs), found.ID) // Read keeps whichever form it was given.
	}
	if family.mend != nil {
		family.mend(found)
	}
	return found, nil
}

func waysFor(state *State) []way {
	if known := familyOf(state.Type).reads; known != 0 {
		return []way{known}
	}
	return []way{unprompted, withState}
}

// attempt is the outcome of reading one id in every way.
type attempt struct {
	found *Reading
	// failures are by way.
	failures map[way]error
}

func (c *Cloud) readAnyWay(ctx context.Context, like *State, id resource.ID) attempt {
	a := attempt{failures: map[way]error{}}
	for _, how := range waysFor(like) {
		if how == withState && len(a.failures) > 0 && !c.mayMakeUpState(ctx, like, a.failures[unprompted]) {
			break
		}
		if a.found, a.failures[how] = c.readIn(ctx, how, like, id); a.found != nil {
			break
		}
	}
	return a
}

// bridgeNotes is the output in which a bridged provider keeps the version of a state's schema.
const bridgeNotes = "__meta"

var saysNoImport = regexp.MustCompile(`(?i)import.*not (supported|implemented)|(not|n't) support import`)

// learnStateVersions notes, for each type that the stack has, the version that a made-up state must claim.
func (c *Cloud) learnStateVersions(held Holdings) {
	for kind, states := range held.byType {
		var notes struct {
			Version json.RawMessage `json:"schema_version,omitempty"`
		}
		version := ""
		if json.Unmarshal([]byte(text(states[0].Outputs, bridgeNotes)), &notes) == nil {
			spelled, _ := json.Marshal(notes) // It came from JSON.
			version = string(spelled)
		}
		c.stateVersions.Store(kind, version)
	}
}

// mayMakeUpState keeps a bridged provider alive. It takes a state with no version for its oldest, and upgrades that with
// code that can crash on a missing field. So that is risked only for a type that cannot be read in any other way.
func (c *Cloud) mayMakeUpState(ctx context.Context, like *State, unpromptedErr error) bool {
	if _, isKnown := c.stateVersions.Load(like.Type); isKnown {
		return true
	}
	described, _ := c.schema(ctx, like)
	return !described.isBridged() || unpromptedErr != nil && saysNoImport.MatchString(unpromptedErr.Error())
}

func (a attempt) failure() error {
	return cmp.Or(a.failures[unprompted], a.failures[withInputs], a.failures[withState])
}

// whyNotAbsent returns why an attempt that found nothing does not show that nothing is there. A way counts if it finds
// the stack's other resources of the kind. Where there are none to try, no way may have failed.
func (r *round) whyNotAbsent(ctx context.Context, like *State, a attempt) error {
	siblings := r.siblings(like)
	if len(siblings) == 0 || familyOf(like.Type).reads != 0 {
		return a.failure()
	}
	how, _ := r.workingWays.get(kindOf(like), func() (way, error) {
		for _, sibling := range siblings[:min(len(siblings), maxWitnesses)] {
			if found := r.readAnyWay(ctx, sibling, sibling.ID).found; found != nil {
				return found.way, nil
			}
		}
		return 0, nil
	})
	if how == 0 {
		return errors.New("the provider does not find the stack's other resources of this type by their ids")
	}
	return a.failures[how]
}

// echo is how far a provider's Read just repeats what it is told.
type echo int

const (
	truthful echo = iota
	// ignoresID reads by the inputs, and gives back any id.
	ignoresID
	// findsAnything says yes to all, as a dynamic provider does by default.
	findsAnything
)

// echoOf tests the way in which a resource was found, with an id and then with names that are made up.
func (r *round) echoOf(ctx context.Context, create *State, found *Reading) echo {
	if familyOf(create.Type).reads != 0 {
		return truthful
	}
	result, _ := r.echoes.get(kindAndWay{kindOf(create), found.way}, func() (echo, error) {
		madeUp := "no-such-" + strings.ToLower(rand.Text()[:12])
		again, _ := r.readIn(ctx, found.way, create, resource.ID(madeUp))
		if again == nil || again.ID != resource.ID(madeUp) && again.ID == found.ID {
			return truthful, nil
		}
		other := create.Copy()
		for _, l := range names(create) {
			other.Inputs = replaced(other.Inputs, l.path, resource.NewProperty(madeUp))
		}
		if again, _ = r.readIn(ctx, found.way, other, resource.ID(madeUp)); again == nil {
			return ignoresID, nil
		}
		return findsAnything, nil
	})
	return result
}

type kindAndWay struct {
	kind
	way
}
