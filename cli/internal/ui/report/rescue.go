package report

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Rescued says that a rescue file was applied.
func Rescued(stack tokens.QName, rescued *journal.Rescued) string {
	return fmt.Sprintf("Added the results in %s to %s.\n", terminal.Text(rescued.File), stack)
}

// OnlyRescued lists the resources that a rescue file has and a newer state lacks. The state may be nil.
func OnlyRescued(rescued *journal.Rescued, state *apitype.DeploymentV3) string {
	var missing []replay.Step
	for _, r := range statediff.OnlyIn(rescued.Deployment, state) {
		missing = append(missing, replay.Step{Operation: "create", Outcome: replay.Done, URN: r.URN, ID: r.ID})
	}
	if len(missing) == 0 {
		return "It has every resource that the rescue file has."
	}
	return "Only the rescue file has these. Unless they have been deleted since, they exist and are not managed:\n" +
		strings.TrimRight(Steps(missing), "\n")
}
