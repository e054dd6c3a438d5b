package checkpoint

import (
	"bytes"
	"regexp"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Summary is what a list of stacks needs to know of a state.
type Summary struct {
	// Deployed is false for a stack that has only been created. The rest is then zero.
	Deployed  bool      `json:"deployed"`
	Time      time.Time `json:"time"`
	Resources int       `json:"resources"`
	Pending   int       `json:"pendingOperations"`
	// References name the stacks that it reads. They are nil in a summary of the first format.
	References []string `json:"references"`
}

func summaryOf(d *apitype.DeploymentV3) *Summary {
	if d == nil {
		return &Summary{References: []string{}}
	}
	summary := &Summary{Deployed: true, Time: d.Manifest.Time, Resources: len(d.Resources), Pending: len(d.PendingOperations), References: []string{}}
	for _, r := range d.Resources {
		if name, isReference := ReferenceOf(r); isReference {
			summary.References = append(summary.References, name)
		}
	}
	return summary
}

// ReferenceType is the type of a stack reference.
const ReferenceType = "pulumi:pulumi:StackReference"

// ReferenceOf returns the name of the stack that a resource refers to, unless that is a secret.
func ReferenceOf(r apitype.ResourceV3) (name string, isReference bool) {
	if r.Type == ReferenceType && !r.Delete {
		name, isReference = r.Inputs["name"].(string)
	}
	return name, isReference
}

// Summarize counts what the body holds, without building its resources.
func (c *Checkpoint) Summarize() (*Summary, error) {
	state, err := c.Narrowed(func(urn resource.URN) bool { return urn.IsValid() && urn.Type() == ReferenceType })
	if err != nil {
		return nil, err
	}
	summary := summaryOf(state.Latest)
	summary.Resources = state.Resources
	return summary, nil
}

// Canonical returns a summary if the body is byte for byte what [New] would make of it, and otherwise nil. Only then
// is it known where its parts lie, and that no later part overrides an earlier one.
func (c *Checkpoint) Canonical() *Summary {
	summary, _ := c.canonical.get(func() (*Summary, error) {
		// Upstream escapes HTML in some of its writes, which an export must not show.
		if c.isSerialized && !htmlEscapes.Match(c.Body) {
			return c.Summarize()
		}
		state, err := c.Parsed()
		if err != nil {
			return nil, err
		}
		if body, err := Marshal(state); err != nil || !bytes.Equal(body, c.Body) {
			return nil, err
		}
		return summaryOf(state.Latest), nil
	})
	return summary
}

var htmlEscapes = regexp.MustCompile(`\\u00(3c|3e|26)`)
