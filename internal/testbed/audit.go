package testbed

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
)

// Audit compares state with its two witnesses, and describes each loss. It finds none if
//
//   - every thing is in state as it is, or a pending operation explains why not;
//   - every resource in state exists, or is being deleted or replaced;
//   - every result that the program saw is in state, whatever is pending.
func Audit(state State, things []Thing, seen []Seen) []string {
	var losses []string
	lost := func(format string, args ...any) { losses = append(losses, fmt.Sprintf(format, args...)) }

	creating := state.Pending(apitype.OperationTypeCreating)
	for _, thing := range things {
		resource := state.withID(thing.ID)
		if resource == nil {
			// One pending create explains one thing.
			if i := slices.Index(creating, thing.Name); i >= 0 {
				creating = slices.Delete(creating, i, i+1)
			} else {
				lost("%s exists, but is neither in state nor pending", thing.ID)
			}
		} else if !records(resource, thing.Inputs) && !state.isPending(apitype.OperationTypeUpdating, resource) {
			lost("%s was changed, but the change is neither in state nor pending", thing.ID)
		}
	}

	for _, resource := range state.Resources {
		exists := slices.ContainsFunc(things, func(thing Thing) bool { return thing.ID == string(resource.ID) })
		if resource.Type == ResourceType && !exists && !resource.PendingReplacement &&
			!state.isPending(apitype.OperationTypeDeleting, &resource) {
			lost("%s is gone, but is in state with no pending delete", resource.ID)
		}
	}

	for _, result := range seen {
		resource := state.Resource(result.Name)
		if resource == nil || string(resource.URN) != result.URN || string(resource.ID) != result.ID ||
			!records(resource, result.Outputs) {
			lost("the program saw %s with id %q, but that result is not in state", result.Name, result.ID)
		}
	}
	return losses
}

// Untracked lists the things whose ids are not in state.
func Untracked(state State, things []Thing) []Thing {
	return slices.DeleteFunc(slices.Clone(things), func(thing Thing) bool { return state.withID(thing.ID) != nil })
}

func (s State) withID(id string) *apitype.ResourceV3 {
	for i, resource := range s.Resources {
		if resource.Type == ResourceType && string(resource.ID) == id {
			return &s.Resources[i]
		}
	}
	return nil
}

// isPending goes by id, since an alias may have changed the URN. A pending update has no id, but has the new URN.
func (s State) isPending(operation apitype.OperationType, resource *apitype.ResourceV3) bool {
	return slices.ContainsFunc(s.PendingOperations, func(pending apitype.OperationV2) bool {
		if pending.Type != operation {
			return false
		}
		return pending.Resource.ID == resource.ID || pending.Resource.ID == "" &&
			(pending.Resource.URN == resource.URN || slices.Contains(pending.Resource.Aliases, resource.URN))
	})
}

// records reports whether the resource's outputs are the given values. Of a secret it can tell only that it is one.
func records(resource *apitype.ResourceV3, values Values) bool {
	if len(resource.Outputs) != len(values) {
		return false
	}
	for property, value := range values {
		stored := resource.Outputs[property]
		if _, isSecret := value.(Secret); isSecret {
			if object, _ := stored.(map[string]any); object[sig.Key] != sig.Secret {
				return false
			}
		} else if !reflect.DeepEqual(stored, value) {
			return false
		}
	}
	return true
}
