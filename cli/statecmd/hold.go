package statecmd

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// longestReason keeps a hold far below the size at which a lock is no longer read.
const longestReason = 1000

type holdJSON struct {
	Stack tokens.QName `json:"stack"`
	Held  bool         `json:"held"`
	// PassFile holds what lets another machine work under the hold.
	PassFile string `json:"passFile,omitempty"`
}

func newLock() *cobra.Command {
	var reason string
	in := newInvocation(&cobra.Command{
		Use:   "lock",
		Short: "Hold a stack, so that nobody else can change it",
		Long: "Hold a stack until `pulumi state unlock`, so that nobody else can change it with any CLI.\n\n" +
			"Queued jobs fail at once, and are told who holds it and why. A run that has already begun goes on.\n" +
			"Your own commands on this machine still work.",
		Example: `  pulumi state lock --stack prod --reason "moving the database"`,
	}, func(in *invocation) error { return runLock(in, strings.TrimSpace(reason)) })
	in.Flags().StringVar(&reason, "reason", "", "What to tell those whom the hold stops")
	return in.Command
}

func runLock(in *invocation, reason string) error {
	if reason == "" || len(reason) > longestReason {
		return fmt.Errorf("say why the stack is held, with --reason and at most %d bytes", longestReason)
	}
	stack, err := in.stack()
	if err != nil {
		return err
	}
	file, running, err := stack.Hold(in.Context(), reason)
	if err != nil {
		return err
	}
	for _, run := range running {
		stack.Warn("a run that began earlier goes on. Its lock was " + run.String())
	}
	return in.emit(holdJSON{stack.FullName(), true, file}, fmt.Sprintf("%s is held. Your own commands here still work.\n"+
		"To let in a job elsewhere, set its %s to what is in\n  %s\nTo end the hold, run `pulumi state unlock --stack %[1]s`.\n",
		stack.FullName(), settings.HoldPassVar, terminal.Text(file)))
}

func newUnlock() *cobra.Command {
	in := newInvocation(&cobra.Command{
		Use:   "unlock",
		Short: "End the hold on a stack",
		Long:  "End the hold that `pulumi state lock` put on a stack. It asks before it ends someone else's,\nand never touches the lock of a run.",
	}, runUnlock)
	in.offerYes()
	return in.Command
}

func runUnlock(in *invocation) error {
	stack, err := in.stackThatMayBeGone()
	if err != nil {
		return err
	}
	holds, err := stack.Holds(in.Context())
	if err != nil {
		return err
	}
	text := "%s is no longer held.\n"
	if len(holds) == 0 {
		if _, err := in.stack(); err != nil {
			return err
		}
		text = "%s is not held.\n"
	}
	for _, hold := range holds {
		if !stack.IsOwn(hold) {
			if err := in.confirm(fmt.Sprintf("%s is %s\nThis ends someone else's hold.", stack.FullName(), hold), stack.Name); err != nil {
				return err
			}
		}
		if err := stack.EndHold(in.Context(), hold); err != nil {
			return err
		}
	}
	return in.emit(holdJSON{Stack: stack.FullName()}, fmt.Sprintf(text, stack.FullName()))
}
