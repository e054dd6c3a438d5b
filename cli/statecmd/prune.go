package statecmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/prune"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

type pruneFlags struct {
	keep            int
	olderThan       string
	dryRun, oldKeys bool
}

type pruneJSON struct {
	Removed bool            `json:"removed"`
	Stacks  []stackPlanJSON `json:"stacks"`
}

type stackPlanJSON struct {
	Stack tokens.QName `json:"stack"`
	*prune.Plan
	warn func(string)
}

func newPrune() *cobra.Command {
	var flags pruneFlags
	in := newInvocation(&cobra.Command{
		Use:   "prune",
		Short: "Remove a stack's old history and backups",
		Long: "Remove a stack's old history and backups from a DIY backend.\n\n" +
			"Give --keep, --older-than or both; with both, a thing must meet both to be removed.\n" +
			"The current state, its .bak, journals, archives and the newest history entry stay. Of a stack\n" +
			"that was removed, all that is left goes with its last backup.\n\n" +
			"With --old-keys, remove instead every copy that is not under the stack's present key.",
		Example: "  pulumi state prune --keep 50\n  pulumi state prune --all --older-than 90d --keep 10 --yes\n  pulumi state prune --old-keys",
	}, func(in *invocation) error { return runPrune(in, flags) })
	in.offerAll()
	in.offerYes()
	in.Flags().IntVar(&flags.keep, "keep", 0, "Keep this many of the newest history entries, and as many backups")
	in.Flags().StringVar(&flags.olderThan, "older-than", "", "Remove only what is older than this, such as 12h or 90d")
	in.Flags().BoolVar(&flags.dryRun, "dry-run", false, "List what would be removed, and remove nothing")
	in.Flags().BoolVar(&flags.oldKeys, "old-keys", false,
		"Remove every version, backup, .bak and archive from before the last change of secrets provider")
	in.MarkFlagsMutuallyExclusive("old-keys", "keep")
	in.MarkFlagsMutuallyExclusive("old-keys", "older-than")
	return in.Command
}

func (f pruneFlags) policy(in *invocation) (prune.Policy, error) {
	policy := prune.Policy{Keep: f.keep}
	switch {
	case f.keep < 0:
		return policy, fmt.Errorf("--keep is %d: use 0 or more", f.keep)
	case in.Flags().Changed("older-than"):
		age, err := settings.ParseDuration(f.olderThan)
		if err != nil {
			return policy, fmt.Errorf("--older-than is %q: %w", f.olderThan, err)
		}
		policy.Since = time.Now().Add(-age)
	case !in.Flags().Changed("keep") && !f.oldKeys:
		return policy, errors.New("say what to keep, with --keep COUNT, --older-than AGE or both")
	}
	return policy, nil
}

func runPrune(in *invocation, flags pruneFlags) error {
	policy, err := flags.policy(in)
	if err != nil {
		return err
	}
	stacks, err := in.stacksOrRemoved()
	if err != nil {
		return err
	}
	plans, passedOver, err := choosePlans(in, stacks, policy, flags.oldKeys)
	if err != nil {
		return err
	}
	if err := applyPlans(in, flags, plans); err != nil {
		return err
	}
	var unreadable []string
	for _, plan := range plans {
		unreadable = append(unreadable, plan.Unreadable...)
	}
	if len(unreadable) > 0 {
		return fmt.Errorf("these are too damaged to tell their key, and stay until you delete them:\n  %s", strings.Join(unreadable, "\n  "))
	}
	if passedOver == 0 {
		return nil
	}
	return fmt.Errorf("%s could not be read, as the warnings say", report.Count(passedOver, "stack", "stacks"))
}

// choosePlans passes over a stack that cannot be read, if there are others.
func choosePlans(in *invocation, stacks []*bridge.Stack, policy prune.Policy, oldKeys bool) (plans []stackPlanJSON, passedOver int, err error) {
	plans = make([]stackPlanJSON, len(stacks))
	stored, keys := make([]prune.Stack, len(stacks)), newKeyring()
	err = eachBackend(stacks, func(b *bridge.Backend, places []int) error {
		var own []prune.Stack
		for _, i := range places {
			stored[i] = prune.Stack{Stack: stacks[i].Versions(), Inspect: stacks[i].Inspect}
			own = append(own, stored[i])
		}
		atOnce, choose := stacksAtOnce, func(ctx context.Context, stack prune.Stack) (*prune.Plan, error) {
			return prune.OldKeys(ctx, stack, keys)
		}
		if !oldKeys {
			listings := prune.List(in.Context(), b.Store, own...)
			atOnce, choose = b.StacksAtOnce(), func(ctx context.Context, stack prune.Stack) (*prune.Plan, error) {
				return listings.Choose(ctx, stack, policy)
			}
		}
		return parallel.Each(in.Context(), atOnce, places, func(ctx context.Context, _, i int) error {
			plan, err := choose(ctx, stored[i])
			if errors.Is(err, prune.ErrNotAtRest) {
				err = fmt.Errorf("%w; see `%s`", err, advice.Journal(stacks[i].Layout, "status"))
			}
			plans[i] = stackPlanJSON{stacks[i].FullName(), plan, stacks[i].Warn}
			if err != nil && in.all && stacks[i].PassOver(err) {
				return nil
			}
			return err
		})
	})
	plans = slices.DeleteFunc(plans, func(p stackPlanJSON) bool { return p.Plan == nil })
	return plans, len(stacks) - len(plans), err
}

func applyPlans(in *invocation, flags pruneFlags, plans []stackPlanJSON) error {
	out := pruneJSON{Stacks: plans}
	var preview strings.Builder
	var keys []string
	for _, plan := range plans {
		keys = append(keys, plan.Keys...)
		kinds := []string{report.Count(plan.History, "history entry", "history entries"), report.Count(plan.Backups, "backup", "backups")}
		if plan.Archives > 0 {
			kinds = append(kinds, report.Count(plan.Archives, "archive", "archives"))
		}
		fmt.Fprintf(&preview, "%s: %s to remove, %s\n", terminal.Text(plan.Stack), english.WordSeries(kinds, "and"), humanize.Bytes(uint64(plan.Bytes)))
		if plan.RemovedStack {
			preview.WriteString("  It was removed, and this is all that is left: it could no longer be restored.\n")
		}
		if flags.dryRun && len(plan.Keys) > 0 {
			fmt.Fprintf(&preview, "  %s\n", terminal.Lines(strings.Join(plan.Keys, "\n  ")))
		}
	}
	if flags.dryRun || len(keys) == 0 {
		return in.emit(out, preview.String())
	}

	if !in.json {
		if err := in.emit(nil, preview.String()); err != nil {
			return err
		}
	}
	objects := report.Count(len(keys), "object", "objects")
	if err := in.confirm("This permanently removes "+objects+".", "prune"); err != nil {
		return err
	}
	for _, plan := range plans {
		if err := plan.Apply(in.Context(), plan.warn); err != nil {
			return fmt.Errorf("not everything was removed; run the command again: %w", err)
		}
	}
	out.Removed = true
	return in.emit(out, "Removed "+objects+".\n")
}
