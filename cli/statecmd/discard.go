package statecmd

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/report"
)

type discardJSON struct {
	Stack      tokens.QName  `json:"stack"`
	Discarded  bool          `json:"discarded"`
	Archives   []string      `json:"archives"`
	Steps      []replay.Step `json:"steps"`
	Unverified bool          `json:"unverified"`
}

func newDiscard() *cobra.Command {
	in := newInvocation(&cobra.Command{
		Use:   "discard",
		Short: "Archive an unfinished update's journal and go back to the state before it",
		Long: "Archive an unfinished update's journal and go back to the state before it.\n\n" +
			"The state then lacks whatever that update did, so use this only if `recover` refuses.\n" +
			"The journal is kept in the stack's backup folder.",
	}, runDiscard)
	in.offerYes()
	return in.Command
}

func runDiscard(in *invocation) error {
	stack, err := in.stack()
	if err != nil {
		return err
	}
	name := stack.Journal.FullName()
	prompt := fmt.Sprintf("This makes %s forget whatever its unfinished update created, changed or deleted.", name)
	if err := in.confirm(prompt, stack.Journal.Name); err != nil {
		return err
	}
	done, err := stack.Discard(in.Context())
	if err != nil {
		return err
	}
	out := discardJSON{
		Stack: name, Discarded: len(done.Archives) > 0, Unverified: done.Unverified,
		Archives: append([]string{}, done.Archives...), Steps: append([]replay.Step{}, done.Steps...),
	}
	if !out.Discarded {
		return in.emit(out, noUnfinishedUpdate(name))
	}

	var text strings.Builder
	fmt.Fprintf(&text, "%s is back at its state from before the unfinished update.\nThe journal is archived in %s\n",
		name, strings.Join(done.Archives, " and "))
	if done.Unverified {
		text.WriteString("That state could not be checked against its hash; compare it with the stack's newest backup.\n")
	}
	if len(done.Steps) > 0 {
		fmt.Fprintf(&text, "\nThe state is missing these changes:\n%s", report.Steps(done.Steps))
	}
	fmt.Fprintf(&text, "\nAny part of the journal that was damaged or gone may have held changes that are now missing too.\n"+
		"Run `pulumi refresh --stack %s` to pick up updates and deletes, and import or delete what was created.\n", name)
	return in.emit(out, text.String())
}
