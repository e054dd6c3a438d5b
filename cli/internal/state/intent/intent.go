// Package intent is the note that a run stores with each create that it begins, so that a later run can tell what that
// create made from what anyone else did.
//
// The note is one JSON string in the outputs of the pending operation, which has none of its own. Upstream's CLI
// carries it through its updates and exports without knowing of it. It holds paths and ids, and no input's value.
package intent

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

const (
	// Key is the output that holds the note.
	Key = "__intent"
	// ProviderKey is the output that holds the inputs of the create's provider, once an update has found the create
	// pending. That update may remove the provider, without which the create's resource could not be found or deleted.
	ProviderKey = "__intentProvider"
)

// Note is what is known of a create besides its inputs. The zero value knows nothing.
type Note struct {
	// Seed is what the provider drew names from.
	Seed []byte `json:"seed,omitempty"`
	// Left are the paths of the inputs that the program left to the provider.
	Left []string `json:"left,omitempty"`
	// Predictable says that `pulumi:autonaming` named it with nothing random.
	Predictable bool `json:"predictable,omitempty"`
	// Beneath are the paths of inputs that identify a resource of the same run, which nobody else can have known of.
	Beneath []string `json:"beneath,omitempty"`
	// Witnesses name resources that the stack had before the create, or else when it was found pending. Finding one shows
	// the account. An empty list says that there were none, so that what later runs make does not count.
	Witnesses []uint32 `json:"witnesses,omitzero"`
	// Account is where the environment pointed the provider.
	Account string `json:"account,omitempty"`

	// Number tells a stack's pending creates apart. The first run to find one gives it.
	Number int `json:"number,omitempty"`
	// Resumes is the number of the pending create whose place this one takes.
	Resumes int `json:"resumes,omitempty"`
	// ID is its resource, once that has been shown to be the stack's own or a person has said so.
	ID resource.ID `json:"id,omitempty"`
	// Passed says that a whole update has succeeded without settling it.
	Passed bool `json:"passed,omitempty"`
}

func parse(value any) (note Note) {
	if text, _ := value.(string); json.Unmarshal([]byte(text), &note) != nil {
		return Note{} // One that cannot be read proves nothing.
	}
	return note
}

// Of reads the note among a pending create's outputs.
func Of(outputs resource.PropertyMap) Note { return parse(outputs[Key].V) }

// OfStored is Of for an operation as it is stored.
func OfStored(op apitype.OperationV2) Note { return parse(op.Resource.Outputs[Key]) }

func (n Note) String() string {
	text, _ := json.Marshal(n) // It has no value that can fail.
	return string(text)
}

// IsZero reports that there is nothing to store.
func (n Note) IsZero() bool { return n.String() == "{}" }

// Into returns a pending create's outputs with this note in place of any other.
func (n Note) Into(outputs resource.PropertyMap) resource.PropertyMap {
	noted := resource.PropertyMap{}
	maps.Copy(noted, outputs)
	noted[Key] = resource.NewProperty(n.String())
	return noted
}

// IntoStored is Into for outputs as they are stored.
func (n Note) IntoStored(outputs map[string]any) map[string]any {
	noted := map[string]any{}
	maps.Copy(noted, outputs)
	noted[Key] = n.String()
	return noted
}

// Unsettled returns the operations without the creates that are settled, or that another of them resumes.
func Unsettled(operations []apitype.OperationV2, settled map[int]bool) []apitype.OperationV2 {
	resumed := map[int]bool{}
	for _, op := range operations {
		resumed[OfStored(op).Resumes] = true
	}
	return slices.DeleteFunc(slices.Clone(operations), func(op apitype.OperationV2) bool {
		number := OfStored(op).Number
		return number != 0 && (settled[number] || resumed[number])
	})
}
