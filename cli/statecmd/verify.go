package statecmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/verify"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

const (
	// sharedExitCode follows those of `status` and of pending creates.
	sharedExitCode = 24
	// stacksAtOnce is small, since each stack's objects are read side by side too.
	stacksAtOnce = 4
)

type verifyJSON struct {
	Stacks []*verify.Report `json:"stacks"`
	Shared []verify.Shared  `json:"shared"`
}

func newVerify() *cobra.Command {
	var secrets bool
	var keys func() (*keyring.Keyring, error)
	in := newInvocation(&cobra.Command{
		Use:   "verify",
		Short: "Check that a stack's state, versions, backups and journal can be used",
		Long: "Check that every checkpoint, version, backup and journal parses and passes the integrity check.\n\n" +
			"With --all it also reports a resource that two stacks both manage. It writes nothing. The exit code\n" +
			"is 22 if anything is damaged, and otherwise 24 if a resource is shared. A key that is not at hand is\n" +
			"no damage, and gives 1.",
	}, func(in *invocation) error {
		ring, err := keys()
		if err != nil {
			return err
		}
		if !secrets {
			ring = nil
		}
		return runVerify(in, ring)
	})
	in.offerAll()
	in.Flags().BoolVar(&secrets, "secrets", false, "Also decrypt every secret. None is shown")
	keys = in.offerKeys(false)
	return in.Command
}

func runVerify(in *invocation, keys *keyring.Keyring) error {
	stacks, err := in.stacksOrRemoved()
	if err != nil {
		return err
	}
	out := verifyJSON{Stacks: make([]*verify.Report, len(stacks))}
	var turn sync.Mutex
	progress := in.progress()
	if err := parallel.Each(in.Context(), stacksAtOnce, stacks, func(ctx context.Context, i int, stack *bridge.Stack) (err error) {
		out.Stacks[i], err = verify.Stack(ctx, stack, verify.Options{Keys: keys, Progress: func(done, total int) {
			turn.Lock()
			defer turn.Unlock()
			progress(fmt.Sprintf("Verifying %s (stack %d of %d)", stack.FullName(), i+1, len(stacks)), done, total)
		}})
		return err
	}); err != nil {
		return err
	}
	out.Shared = verify.FindShared(out.Stacks)

	var text strings.Builder
	var unchecked []error
	code := 0
	if len(stacks) == 0 {
		text.WriteString("The backend has no stacks.\n")
	}
	for _, stack := range out.Stacks {
		verdict := "ok"
		if len(stack.Problems) > 0 {
			verdict, code = report.Count(len(stack.Problems), "problem", "problems"), exitCodes[advice.Damaged]
		}
		if len(stack.Locked) > 0 {
			verdict += ", with secrets that were not checked"
			unchecked = append(unchecked, whyLocked(stack))
		}
		if stack.Removed {
			verdict += ", removed"
		}
		if stack.Unfinished {
			verdict += ", with an unfinished update"
		}
		fmt.Fprintf(&text, "%s: %s (%s, %s)\n", terminal.Text(stack.Stack), verdict,
			report.Count(stack.Versions, "version", "versions"), report.Count(stack.Backups, "backup", "backups"))
		for _, problem := range stack.Problems {
			fmt.Fprintf(&text, "  %s: %s\n", terminal.Text(problem.Key), terminal.Text(problem.Problem))
		}
	}
	for _, shared := range out.Shared {
		fmt.Fprintf(&text, "%d stacks manage the %s with id %s:\n", len(shared.Stacks), terminal.Text(shared.Type), terminal.Text(shared.ID))
		for _, urn := range shared.URNs {
			fmt.Fprintf(&text, "  %s\n", terminal.Text(urn))
		}
		if code == 0 {
			code = sharedExitCode
		}
	}
	if err := in.emit(out, text.String()); err != nil {
		return err
	}
	if code == 0 {
		return errors.Join(unchecked...)
	}
	for _, err := range unchecked {
		fmt.Fprintln(in.ErrOrStderr(), terminal.Text(err.Error()))
	}
	return exitStatus(code)
}

func whyLocked(stack *verify.Report) error {
	cause := stack.Locked[0].Problem
	if stack.PresentLocked {
		return fmt.Errorf("the present key of %s is not at hand (%s). Its passphrase goes in PULUMI_CONFIG_PASSPHRASE, "+
			"and one from before a change in --old-passphrase-file", stack.Stack, cause)
	}
	return fmt.Errorf("%s has %s under an earlier key, which is not at hand (%s). Give an earlier passphrase with --old-passphrase-file",
		stack.Stack, report.Count(len(stack.Locked), "copy", "copies"), cause)
}
