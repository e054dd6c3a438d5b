package replay

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
)

func TestTheChainIsWhatTheLastStepWaitedFor(t *testing.T) {
	urn := func(name string) resource.URN { return resource.URN("urn:pulumi:dev::app::cloud:index:Thing::" + name) }
	var tracker Tracker
	id := int64(0)
	run := func(kind apitype.OperationType, name string, start, end Millis, needs ...string) {
		state := apitype.ResourceV3{URN: urn(name)}
		for _, needed := range needs {
			state.Dependencies = append(state.Dependencies, urn(needed))
		}
		id++
		begin := apitype.JournalEntry{Kind: apitype.JournalEntryKindBegin, OperationID: id, Operation: &apitype.OperationV2{Type: kind, Resource: state}}
		tracker.observe(Record{JournalEntry: begin, At: start}, state)
		tracker.observe(Record{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindSuccess, OperationID: id}, At: end}, state)
	}
	run(apitype.OperationTypeCreating, "quick", 1, 10)
	run(apitype.OperationTypeCreating, "database", 1, 500)
	run(apitype.OperationTypeCreating, "slow and apart", 1, 550)
	run(apitype.OperationTypeUpdating, "server", 501, 600, "quick", "unchanged")
	run(apitype.OperationTypeDeleting, "old child", 601, 700, "old parent")
	run(apitype.OperationTypeDeleting, "old and apart", 601, 701)
	run(apitype.OperationTypeDeleting, "old parent", 702, 800)

	var chain []string
	final := &apitype.DeploymentV3{Resources: []apitype.ResourceV3{{URN: urn("unchanged"), Dependencies: []resource.URN{urn("database")}}}}
	for _, step := range tracker.withChain(final) {
		if step.Critical {
			chain = append(chain, step.URN.Name())
		}
	}
	assert.Equal(t, []string{"database", "server", "old child", "old parent"}, chain)
}
