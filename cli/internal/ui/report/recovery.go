// Package report words what the journal found, for the commands and for runs that recover on their way.
package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Run names an unfinished run: "update started by ana@ci (pid 7) at …".
func Run(guard checkpoint.Guard) string {
	return fmt.Sprintf("%s started by %s@%s (pid %d) at %s", terminal.Text(guard.Kind),
		terminal.Text(guard.User), terminal.Text(guard.Host), guard.PID, guard.StartedAt.Format(time.RFC3339))
}

// Count spells a number with its noun.
func Count(n int, one, many string) string { return english.Plural(n, one, many) }

// Summary gives a recovery's size in one line.
func Summary(r *journal.Recovery) string {
	if r.WasPutBack {
		return "that run has ended, and the checkpoint was since put back to the state from before it, with " +
			Count(len(r.Deployment.Resources), "resource", "resources")
	}
	done := 0
	for _, step := range r.Steps {
		if step.IsChange() {
			done++
		}
	}
	return fmt.Sprintf("%s, %s done, %s pending, %s in the state",
		Count(r.Entries, "journal entry", "journal entries"), Count(done, "change", "changes"),
		Count(len(r.Deployment.PendingOperations), "operation", "operations"),
		Count(len(r.Deployment.Resources), "resource", "resources"))
}

// Steps lists steps, one to a line.
func Steps(steps []replay.Step) string {
	var out strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&out, "  %-7s  %-7s  %s", step.Operation, step.Outcome, terminal.Text(step.URN))
		if step.ID != "" {
			fmt.Fprintf(&out, "  (id %s)", terminal.Text(step.ID))
		}
		out.WriteByte('\n')
	}
	return out.String()
}

// Pending returns the operations whose outcome a state does not know.
func Pending(state *apitype.DeploymentV3) []replay.Step {
	steps := []replay.Step{}
	for _, operation := range state.PendingOperations {
		steps = append(steps, replay.PendingStep(operation))
	}
	return steps
}

// Applied says what a recovery applied.
func Applied(stack tokens.QName, r *journal.Recovery) string {
	text := fmt.Sprintf("Recovered %s from the %s: %s.\n", stack, Run(r.Guard), Summary(r))
	if r.Rescued != nil {
		text += fmt.Sprintf("That includes the results in the rescue file %s.\n", terminal.Text(r.Rescued.File))
	}
	return text
}

// Recovered is Applied, with what is pending and how to settle it.
func Recovered(stack tokens.QName, r *journal.Recovery) string {
	if len(r.Deployment.PendingOperations) == 0 {
		return Applied(stack, r)
	}
	return Applied(stack, r) + "\n" + Unsettled(stack, r.Deployment)
}
