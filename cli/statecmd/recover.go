package statecmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

type recoverJSON struct {
	replayJSON
	// Recovered is whether this command changed the state.
	Recovered bool `json:"recovered"`
	// RestoredFrom is the copy that replaces a damaged checkpoint, and Evidence is where that one is kept.
	RestoredFrom string `json:"restoredFrom,omitempty"`
	Evidence     string `json:"evidence,omitempty"`
	// RescueFile is the file whose results were added.
	RescueFile string `json:"rescueFile,omitempty"`
	// AddedAsPending are the creates that --as-pending recorded.
	AddedAsPending []replay.Step `json:"addedAsPending,omitempty"`
}

func newRecover() *cobra.Command {
	var dryRun bool
	var options bridge.RecoverOptions
	in := newInvocation(&cobra.Command{
		Use:   "recover",
		Short: "Apply an unfinished update's journal to the stack's state",
		Long: "Apply an unfinished update's journal to the stack's state.\n\n" +
			"It loses nothing, and is safe to repeat. Any command that changes the stack\n" +
			"does the same first. A rescue file that the run left on this machine is used too.",
	}, func(in *invocation) error {
		if options.AsPending && options.RescueFile == "" {
			return errors.New("--as-pending is for a rescue file; name that with --rescue-file")
		}
		stack, err := in.stack()
		if err != nil {
			return err
		}
		if dryRun {
			return previewRecover(in, stack, options)
		}
		return runRecover(in, stack, options)
	})
	in.Flags().BoolVarP(&in.yes, "yes", "y", false, "On a terminal, do not ask before --from-backup takes a copy that no journal vouches for")
	in.offerTakeOver(&options.TakeOver)
	in.Flags().BoolVar(&dryRun, "dry-run", false, "Say what would be recovered, and write nothing")
	in.Flags().BoolVar(&options.FromBackup, "from-backup", false,
		"First replace a damaged or missing checkpoint with the copy that the journal vouches for, or with no journal the newest")
	in.Flags().StringVar(&options.RescueFile, "rescue-file", "",
		"Add the results in this rescue file, unless the state has changed since its run")
	in.Flags().BoolVar(&options.AsPending, "as-pending", false,
		"If the state has changed since that run, record the resources that only the rescue file has as pending creates")
	return in.Command
}

func previewRecover(in *invocation, stack *bridge.Stack, options bridge.RecoverOptions) error {
	given, err := stack.UseRescueFile(in.Context(), options.RescueFile)
	if err != nil {
		return err
	}
	found, err := stack.Inspect(in.Context())
	if err != nil {
		return err
	}
	name, recovery := stack.FullName(), found.Recovery
	out, text := recoverJSON{replayJSON: describeReplay(name, recovery)}, noUnfinishedUpdate(name)
	switch {
	case options.FromBackup && found.Source != nil:
		out.RestoredFrom = found.Source.Key
		text = fmt.Sprintf("Would put back the checkpoint of %s from %s.\n", name, terminal.Text(found.Source.Key))
	case found.Problem != nil:
		return stack.Explain(in.Context(), found.Problem)
	case options.FromBackup && found.Invalid != nil:
		return stack.Explain(in.Context(), found.Invalid)
	case given != nil && (recovery == nil || recovery.Guard.Epoch != given.Epoch) && given.Fit(found.Head) == journal.Outdated:
		if !options.AsPending {
			return journal.ErrNewerState
		}
		text = fmt.Sprintf("Would record the resources that only %s has as pending creates of %s.\n", terminal.Text(given.File), name)
	case recovery != nil:
		text = fmt.Sprintf("Would recover %s from the %s: %s.\n%s",
			name, report.Run(recovery.Guard), report.Summary(recovery), pendingSection(recovery))
	case given != nil && given.Fit(found.Head) == journal.Ahead:
		out.RescueFile = given.File
		text = fmt.Sprintf("Would add the results in %s to %s.\n", terminal.Text(given.File), name)
	}
	return in.emit(out, text)
}

func describeRecovered(name tokens.QName, done bridge.Recovered, last *journal.Recovery) (recoverJSON, string) {
	out := recoverJSON{replayJSON: describeReplay(name, last), Recovered: last != nil || done.Source != nil || done.Rescued != nil || len(done.Pending) > 0}
	var text strings.Builder
	if source := done.Source; source != nil {
		out.RestoredFrom, out.Evidence = source.Key, source.Evidence
		fmt.Fprintf(&text, "Put back the checkpoint of %s from %s.\n", name, terminal.Text(source.Key))
		if source.Evidence != "" {
			fmt.Fprintf(&text, "The damaged one is kept at %s.\n", terminal.Text(source.Evidence))
		}
		if !source.Vouched {
			text.WriteString("That is the newest copy, and lacks any change that was made after it.\n")
		}
	}
	if done.Rescued != nil {
		out.RescueFile = done.Rescued.File
	}
	if len(done.Pending) > 0 {
		out.AddedAsPending = report.Pending(&apitype.DeploymentV3{PendingOperations: done.Pending})
		fmt.Fprintf(&text, "Recorded as pending creates of %s:\n%s%s\n", name, report.Steps(out.AddedAsPending), advice.OnPending(name))
	}
	switch {
	case last != nil:
		text.WriteString(report.Recovered(name, last))
	case done.Rescued != nil:
		text.WriteString(report.Rescued(name, done.Rescued))
	case !out.Recovered:
		text.WriteString(noUnfinishedUpdate(name))
	}
	return out, text.String()
}

func runRecover(in *invocation, stack *bridge.Stack, options bridge.RecoverOptions) error {
	// A job follows the advice with no person at hand, as it always has.
	if cmdutil.Interactive() && !in.json {
		options.Confirm = func(source *journal.Source) error {
			return in.confirm(fmt.Sprintf("No journal vouches for %s, which lacks any change that was made after it.", terminal.Text(source.Key)), stack.Name)
		}
	}
	done, err := stack.Recover(in.Context(), options)
	if err != nil {
		return err
	}
	name := stack.FullName()
	var last *journal.Recovery
	if len(done.Recoveries) > 0 {
		last = done.Recoveries[len(done.Recoveries)-1]
	}
	if err := in.emit(describeRecovered(name, done, last)); err != nil {
		return err
	}
	if last != nil && last.Integrity != nil && !backend.DisableIntegrityChecking {
		return fmt.Errorf("the recovered state is saved, but is not valid; run `pulumi state repair --stack %s`: %s",
			name, terminal.Text(last.Integrity.Error()))
	}
	return nil
}
