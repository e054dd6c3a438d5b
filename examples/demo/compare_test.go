package main

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

func TestCompareFindsEachKindOfLoss(t *testing.T) {
	file := func(path string) apitype.ResourceV3 {
		values := map[string]any{"path": path, "content": "old"}
		return apitype.ResourceV3{Type: "files:index:File", ID: resource.ID(path), Inputs: values, Outputs: values}
	}
	state := testbed.State{DeploymentV3: apitype.DeploymentV3{
		Resources:         []apitype.ResourceV3{file("same"), file("changed"), file("deleted")},
		PendingOperations: []apitype.OperationV2{{Resource: file("pending")}},
	}}
	result := compare(state, tree{"same": "old", "changed": "new", "pending": "new", "created": "new"})
	assert.Equal(t, tree{"same": "old"}, result.recorded)
	assert.Equal(t, []string{"pending"}, result.pending)
	assert.ElementsMatch(t, []string{"changed", "deleted", "created"}, result.lost)
}
