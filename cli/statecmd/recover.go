package statecmd

import (
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/terminal"
)

type recoverJSON struct {
	replayJSON
	// Recovered is whether this command changed the state.
	Recovered bool `json:"recovered"`
}

func newRecover() *cobra.Command {
	var dryRun bool
	in := newInvocation(&cobra.Command{
		Use:   "recover",
		Short: "Apply an unfinished update's journal to the stack's state",
		Long: "Apply an unfinished update's journal to the stack's state.\n\n" +
			"It loses nothing, asks nothing, and is safe to repeat. Any command that changes the stack\n" +
			"does the same first. A killed process leaves its lock: clear that with `pulumi cancel`.",
	}, func(in *invocation) error {
		if dryRun {
			return previewRecover(in)
		}
		return runRecover(in)
	})
	in.offerYes()
	in.Flags().BoolVar(&dryRun, "dry-run", false, "Say what would be recovered, and write nothing")
	return in.Command
}

func previewRecover(in *invocation) error {
	name, recovery, err := in.inspect()
	if err != nil {
		return err
	}
	text := noUnfinishedUpdate(name)
	if recovery != nil {
		text = fmt.Sprintf("Would recover %s from the %s: %s.\n%s",
			name, report.Run(recovery.Guard), report.Summary(recovery), pendingSection(recovery))
	}
	return in.emit(recoverJSON{replayJSON: describeReplay(name, recovery)}, text)
}

func runRecover(in *invocation) error {
	stack, err := in.stack()
	if err != nil {
		return err
	}
	recoveries, err := stack.Recover(in.Context())
	if err != nil {
		return err
	}
	name := stack.Journal.FullName()
	text := noUnfinishedUpdate(name)
	var last *journal.Recovery
	if len(recoveries) > 0 {
		last = recoveries[len(recoveries)-1]
		text = report.Recovered(name, last)
	}
	if err := in.emit(recoverJSON{describeReplay(name, last), last != nil}, text); err != nil {
		return err
	}
	if last != nil && last.Integrity != nil && !backend.DisableIntegrityChecking {
		return fmt.Errorf("the recovered state is saved, but is not valid; run `pulumi state repair --stack %s`: %s",
			name, terminal.Text(last.Integrity.Error()))
	}
	return nil
}
