package statecmd

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
)

type discardJSON struct {
	Stack      tokens.QName  `json:"stack"`
	Discarded  bool          `json:"discarded"`
	Archives   []string      `json:"archives"`
	Steps      []replay.Step `json:"steps"`
	Unverified bool          `json:"unverified"`
	// Salvaged is whether the state holds the steps.
	Salvaged bool `json:"salvaged"`
}

func newDiscard() *cobra.Command {
	var salvage, takeOver bool
	in := newInvocation(&cobra.Command{
		Use:   "discard",
		Short: "Archive an unfinished update's journal and go back to the state before it",
		Long: "Archive an unfinished update's journal and go back to the state before it.\n\n" +
			"The state then lacks whatever that update did, so use this only if `recover` refuses.\n" +
			"With --salvage it keeps all that the undamaged parts of the journal tell.\n" +
			"The journal is kept in the stack's backup folder.",
	}, func(in *invocation) error { return runDiscard(in, salvage, takeOver) })
	in.offerTakeOver(&takeOver)
	in.Flags().BoolVar(&salvage, "salvage", false, "Keep in the state the changes that can still be read from the journal")
	in.offerYes()
	return in.Command
}

func runDiscard(in *invocation, salvage, takeOver bool) error {
	stack, err := in.stack()
	if err != nil {
		return err
	}
	name := stack.FullName()
	prompt := fmt.Sprintf("This makes %s forget whatever its unfinished update created, changed or deleted.", name)
	if salvage {
		prompt = fmt.Sprintf("This makes %s forget whatever only the damaged parts of its journal recorded.", name)
	}
	if err := in.confirm(prompt, stack.Name); err != nil {
		return err
	}
	done, err := stack.Discard(in.Context(), salvage, takeOver)
	if err != nil {
		return err
	}
	out := discardJSON{
		Stack: name, Discarded: len(done.Archives) > 0, Unverified: done.Unverified, Salvaged: done.Salvaged != nil,
		Archives: append([]string{}, done.Archives...), Steps: append([]replay.Step{}, done.Steps...),
	}
	if !out.Discarded {
		return in.emit(out, noUnfinishedUpdate(name))
	}

	var text strings.Builder
	outcome, stepsAre := "is back at its state from before the unfinished update", "The state is missing these changes, and has the creates as pending"
	if out.Salvaged {
		outcome, stepsAre = "now has all that could be read of the unfinished update", "These changes were kept"
	}
	fmt.Fprintf(&text, "%s %s.\nThe journal is archived in %s\n", name, outcome, strings.Join(done.Archives, " and "))
	if done.Unverified {
		text.WriteString("The state from before it could not be checked against its hash; compare it with the stack's newest backup.\n")
	}
	if len(done.Steps) > 0 {
		fmt.Fprintf(&text, "\n%s:\n%s", stepsAre, report.Steps(done.Steps))
	}
	fmt.Fprintf(&text, "\nAny part of the journal that was damaged or gone may have held changes that are now missing.\n"+
		"Run `pulumi refresh --stack %s` to pick up updates and deletes. The next update resumes pending creates.\n", name)
	return in.emit(out, text.String())
}
