package statecmd

import (
	"fmt"
	"os"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// replayJSON is an unfinished update, for show and recover. Journal is absent if there is none.
type replayJSON struct {
	Stack   tokens.QName  `json:"stack"`
	Journal *runJSON      `json:"journal,omitempty"`
	Steps   []replay.Step `json:"steps"`
	Pending []replay.Step `json:"pending"`
}

func describeReplay(stack tokens.QName, recovery *journal.Recovery) replayJSON {
	out := replayJSON{Stack: stack, Steps: []replay.Step{}, Pending: []replay.Step{}}
	if recovery != nil {
		out.Journal, out.Pending = describeRun(&recovery.Guard, recovery), report.Pending(recovery.Deployment)
		out.Steps = append(out.Steps, recovery.Steps...)
	}
	return out
}

func noUnfinishedUpdate(stack tokens.QName) string {
	return fmt.Sprintf("%s has no unfinished update.\n", stack)
}

func pendingSection(recovery *journal.Recovery) string {
	pending := report.Pending(recovery.Deployment)
	if len(pending) == 0 {
		return ""
	}
	return "\nPending, so they may or may not have happened:\n" + report.Steps(pending)
}

// inspect replays a stack's journal in memory. The recovery is nil if the stack is clean.
func (in *invocation) inspect() (tokens.QName, *journal.Recovery, error) {
	stack, err := in.stack()
	if err != nil {
		return "", nil, err
	}
	found, err := stack.Inspect(in.Context())
	if err != nil {
		return "", nil, err
	}
	return stack.FullName(), found.Recovery, stack.Explain(in.Context(), found.Problem)
}

func newShow() *cobra.Command {
	var file string
	var follows bool
	in := newInvocation(&cobra.Command{
		Use:   "show",
		Short: "List what an unfinished update has done",
		Long: "List what an unfinished update has done, resource by resource, and what is pending.\n\n" +
			"It writes nothing to the store, works while the update runs, and shows no properties.\n" +
			"With --follow the exit code is 0 if the run succeeds, 1 if it fails and 21 if it is interrupted.",
	}, func(in *invocation) error {
		if follows {
			return runFollow(in)
		}
		return runShow(in, file)
	})
	in.Flags().BoolVarP(&follows, "follow", "f", false, "Show a live run's steps as they begin and end, and then its result")
	in.Flags().StringVar(&file, "file", "",
		"Also write the replayed state to this file, for 'pulumi stack import'. Secrets stay encrypted")
	in.MarkFlagsMutuallyExclusive("follow", "file")
	return in.Command
}

func runShow(in *invocation, file string) error {
	name, recovery, err := in.inspect()
	if err != nil {
		return err
	}
	if recovery == nil {
		if file != "" {
			return fmt.Errorf("%s has no unfinished update to replay; `pulumi stack export --file` writes its state", name)
		}
		return in.emit(describeReplay(name, nil), noUnfinishedUpdate(name))
	}
	ended := slices.DeleteFunc(slices.Clone(recovery.Steps), func(s replay.Step) bool { return s.Outcome == replay.Pending })
	text := fmt.Sprintf("%s has an unfinished %s: %s.\n", name, report.Run(recovery.Guard), report.Summary(recovery))
	if len(ended) > 0 {
		text += "\n" + report.Steps(ended)
	}
	text += pendingSection(recovery)
	if file != "" {
		exported, err := checkpoint.Export(recovery.TypedDeployment)
		if err == nil {
			err = os.WriteFile(file, exported, 0o600)
		}
		if err != nil {
			return fmt.Errorf("writing the replayed state: %w", err)
		}
		text += fmt.Sprintf("\nThe replayed state is in %s.\n", terminal.Text(file))
	}
	return in.emit(describeReplay(name, recovery), text)
}
