package statecmd

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/constrictor"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/pending"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
)

func newPending() *cobra.Command {
	group := &cobra.Command{
		Use:   "pending",
		Short: "Find, adopt, delete or clear the operations that an interrupted run left pending",
		Long: "Find, adopt, delete or clear the operations that an interrupted run left pending, on a DIY backend.\n\n" +
			"`pulumi up` resumes most by itself. None of these commands runs the program, and only `delete` changes a resource.",
	}
	constrictor.AttachArguments(group, constrictor.NoArgs)
	group.AddCommand(newPendingList(), newPendingResolve(), newPendingAdopt(), newPendingDelete(), newPendingClear())
	return group
}

type pendingJSON struct {
	Stack      tokens.QName        `json:"stack"`
	Operations []pending.Operation `json:"operations"`
}

func noPendingOperations(name tokens.QName) string {
	return fmt.Sprintf("%s has no pending operations.\n", name)
}

func countOperations(n int) string { return report.Count(n, "pending operation", "pending operations") }

func newPendingList() *cobra.Command {
	return newInvocation(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List pending operations, with their inputs and likely ids",
		Long: "List pending operations, with the inputs that help to find each resource and its likely ids.\n\n" +
			"It writes nothing, needs no provider or passphrase, and shows no secret.",
	}, func(in *invocation) error {
		stack, err := in.stack()
		if err != nil {
			return err
		}
		state, err := stack.Latest(in.Context())
		if err != nil {
			return err
		}
		operations, err := pending.List(state.Latest)
		if err != nil {
			return err
		}
		name := stack.FullName()
		text := noPendingOperations(name)
		if len(operations) > 0 {
			text = fmt.Sprintf("%s has %s:\n%s", name, countOperations(len(operations)), report.Operations(operations))
		}
		in.noteUnfinished(stack, state)
		return in.emit(pendingJSON{name, operations}, text)
	}).Command
}

func (in *invocation) noteUnfinished(stack *bridge.Stack, state *bridge.State) {
	if state.Guard != nil {
		in.PrintErrf("This takes in an unfinished %s. If that is still running, its operations are under way; see `%s`.\n",
			report.Run(*state.Guard), advice.Journal(stack.Layout, "status"))
	}
}

// editing is an invocation that settles operations.
type editing struct {
	*invocation
	dryRun bool
}

func newEditing(cmd *cobra.Command, run func(*editing, *bridge.Stack) error) *editing {
	e := &editing{}
	e.invocation = newInvocation(cmd, func(in *invocation) error {
		stack, err := in.stack()
		if err != nil {
			return err
		}
		return run(e, stack)
	})
	e.offerYes()
	e.Flags().BoolVar(&e.dryRun, "dry-run", false, "Say what would be done, and write nothing")
	return e
}

// edit makes one conditional write, under the lock, of what change returns, and reports whether there was one.
// change prints its plan and calls approve.
func (e *editing) edit(stack *bridge.Stack, change bridge.Change) (written bool, err error) {
	if e.dryRun {
		state, err := stack.Latest(e.Context())
		if err == nil {
			e.noteUnfinished(stack, state)
			_, err = change(e.Context(), state)
		}
		return false, err
	}
	locked, err := stack.Lock(e.Context())
	if err != nil {
		return false, err
	}
	defer locked.Unlock()
	err = locked.Edit(func(ctx context.Context, state *bridge.State) (*apitype.TypedDeployment, error) {
		next, err := change(ctx, state)
		written = next != nil
		return next, err
	})
	return written && err == nil, err
}

// show prints a plan, unless the answer is to be JSON.
func (e *editing) show(text string) {
	if !e.json {
		_, _ = fmt.Fprint(e.OutOrStdout(), text)
	}
}

func (e *editing) approve(prompt string) error {
	if e.dryRun {
		return nil
	}
	return e.confirm(prompt, "yes")
}

func (e *editing) outcome(summary string) string {
	if e.dryRun {
		return "This was a dry run, and nothing was written. Otherwise: " + summary + ".\n"
	}
	return summary + ".\n"
}

type clearedJSON struct {
	pendingJSON
	// Written is whether this command changed the state.
	Written bool `json:"written"`
}

func newPendingClear() *cobra.Command {
	var all bool
	e := newEditing(&cobra.Command{
		Use:   "clear",
		Short: "Forget pending operations",
		Long: "Forget pending operations, given by URN or by name, without looking for their resources.\n\n" +
			"Whatever a cleared create did make is left unmanaged, and the next update makes another.\n" +
			"It needs no provider or passphrase.",
	}, func(e *editing, stack *bridge.Stack) error { return runPendingClear(e, stack, all) })
	constrictor.AttachArguments(e.Command, &constrictor.Arguments{Arguments: []constrictor.Argument{{Name: "urn"}}, Variadic: true})
	e.Flags().BoolVarP(&all, "all", "a", false, "Forget every pending operation of the stack")
	return e.Command
}

func runPendingClear(e *editing, stack *bridge.Stack, all bool) error {
	name, urns := stack.FullName(), e.Flags().Args()
	if all == (len(urns) > 0) {
		return fmt.Errorf("give either URNs or --all; `%s` shows them", advice.PendingCommand(name, "list"))
	}
	cleared := []pending.Operation{}
	written, err := e.edit(stack, func(_ context.Context, state *bridge.State) (_ *apitype.TypedDeployment, err error) {
		next := apitype.TypedDeployment{Version: state.Version, Features: state.Features}
		if next.Deployment, cleared, err = pending.Clear(state.Latest, urns); err != nil || len(cleared) == 0 {
			return nil, err
		}
		e.show(report.Operations(cleared))
		return &next, e.approve(fmt.Sprintf("This forgets %s, and leaves unmanaged anything that a create among them made.",
			countOperations(len(cleared))))
	})
	if err != nil {
		return err
	}
	text := noPendingOperations(name)
	if len(cleared) > 0 {
		text = e.outcome(countOperations(len(cleared)) + " cleared")
	}
	return e.emit(clearedJSON{pendingJSON{name, cleared}, written}, text)
}
