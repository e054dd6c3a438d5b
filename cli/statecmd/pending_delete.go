package statecmd

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/constrictor"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/pending"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

func newPendingDelete() *cobra.Command {
	e := newEditing(&cobra.Command{
		Use:   "delete",
		Short: "Delete from the cloud the resource that a pending create made, given its id",
		Long: "Delete from the cloud the resource that a pending create made, given its URN or name, and its id.\n\n" +
			"It shows the resource, and asks. It refuses one that was made from other inputs, that the state has,\n" +
			"or that the program protected or retained, and credentials that seem to be another account's.",
	}, runPendingDelete)
	constrictor.AttachArguments(e.Command, &constrictor.Arguments{Arguments: []constrictor.Argument{{Name: "urn"}, {Name: "id"}}, Required: 2})
	return e.Command
}

func runPendingDelete(e *editing, stack *bridge.Stack) error {
	args := e.Flags().Args()
	out, err := e.editWithProviders(stack, func(ctx context.Context, session *pending.Session, _ *bridge.State) ([]pending.Finding, error) {
		f, err := session.ForDelete(ctx, pending.Pair{Name: args[0], ID: resource.ID(args[1])})
		if err != nil {
			return nil, fmt.Errorf("%w\nTo look for what the create made, run `%s`", err, advice.PendingCommand(stack.FullName(), "resolve"))
		}
		findings := []pending.Finding{f}
		e.show(report.Findings(findings))
		if err = e.approve(fmt.Sprintf("This deletes %s from the cloud, now.", terminal.Text(f.ID))); err == nil && !e.dryRun {
			err = session.Delete(ctx, f)
		}
		return findings, err
	}, func() error { return nil })
	if err == nil && len(out.Operations) == 0 {
		err = fmt.Errorf("%s has no pending operations, so there is nothing to delete", out.Stack)
	}
	if err != nil {
		return err
	}
	return e.emit(out, e.outcome("1 deleted"))
}
