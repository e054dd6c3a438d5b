package testbed

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
)

func TestAudit(t *testing.T) {
	const urn = "urn:pulumi:dev::project::" + ResourceType + "::a"
	v1, v2 := Values{"v": "1"}, Values{"v": "2"}
	stored := func(id resource.ID) apitype.ResourceV3 {
		return apitype.ResourceV3{URN: urn, Type: ResourceType, ID: id, Outputs: v1}
	}
	pending := func(operation apitype.OperationType, id resource.ID) []apitype.OperationV2 {
		return []apitype.OperationV2{{Type: operation, Resource: stored(id)}}
	}
	recorded := []apitype.ResourceV3{stored("a-1")}

	for name, c := range map[string]struct {
		resources []apitype.ResourceV3
		pending   []apitype.OperationV2
		things    []Thing
		seen      []Seen
		want      string
	}{
		"all recorded":   {resources: recorded, things: []Thing{{ID: "a-1", Name: "a", Inputs: v1}}, seen: []Seen{{"a", urn, "a-1", v1}}},
		"pending create": {pending: pending("creating", ""), things: []Thing{{ID: "a-1", Name: "a", Inputs: v1}}},
		"pending update": {resources: recorded, pending: pending("updating", ""), things: []Thing{{ID: "a-1", Name: "a", Inputs: v2}}},
		"pending delete": {resources: recorded, pending: pending("deleting", "a-1")},
		"lost create":    {things: []Thing{{ID: "a-1", Name: "a", Inputs: v1}}, want: "a-1 exists"},
		"lost update":    {resources: recorded, things: []Thing{{ID: "a-1", Name: "a", Inputs: v2}}, want: "a-1 was changed"},
		"lost delete":    {resources: recorded, pending: pending("deleting", "a-2"), want: "a-1 is gone"},
		"two creates, one pending": {
			pending: pending("creating", ""), things: []Thing{{ID: "a-1", Name: "a", Inputs: v1}, {ID: "a-2", Name: "a", Inputs: v1}}, want: "a-2 exists",
		},
		"seen create only pending": {
			pending: pending("creating", ""), things: []Thing{{ID: "a-1", Name: "a", Inputs: v1}},
			seen: []Seen{{"a", urn, "a-1", v1}}, want: "the program saw a",
		},
		"seen update only pending": {
			resources: recorded, pending: pending("updating", ""), things: []Thing{{ID: "a-1", Name: "a", Inputs: v2}},
			seen: []Seen{{"a", urn, "a-1", v2}}, want: "the program saw a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := State{DeploymentV3: apitype.DeploymentV3{Resources: c.resources, PendingOperations: c.pending}}
			losses := Audit(state, c.things, c.seen)
			if c.want == "" {
				assert.Empty(t, losses)
			} else if assert.Len(t, losses, 1) {
				assert.Contains(t, losses[0], c.want)
			}
		})
	}
}
