package history

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
)

func TestAVersionKeepsTheSlowestStepsAndNotTheFirst(t *testing.T) {
	steps := make([]replay.Step, 1000)
	for i := range steps {
		steps[i] = replay.Step{Outcome: replay.Done, ID: resource.ID(fmt.Sprint(i)), Start: 1, End: replay.Millis(2 + i)}
	}
	steps[3].Outcome = replay.Failed
	steps[5].Critical, steps[5].Storage = true, 2

	var details Details
	details.SetSteps(steps, Timing{})
	assert.Equal(t, slices.Concat(steps[3:4], steps[5:6], steps[802:]), details.Steps)
	assert.Equal(t, 800, details.MoreSteps)
	assert.Equal(t, Timing{Total: 1001, Chain: 6, ChainSteps: 1, Journal: 2}, details.Timing)
}
