package statecmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/prune"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

type pruneFlags struct {
	keep      int
	olderThan string
	dryRun    bool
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
			"The current state, its .bak, stored, archived stored and the newest history entry\n" +
			"are never removed.",
		Example: "  pulumi state prune --keep 50\n  pulumi state prune --all --older-than 90d --keep 10 --yes",
	}, func(in *invocation) error { return runPrune(in, flags) })
	in.offerAll()
	in.offerYes()
	in.Flags().IntVar(&flags.keep, "keep", 0, "Keep this many of the newest history entries, and as many backups")
	in.Flags().StringVar(&flags.olderThan, "older-than", "", "Remove only what is older than this, such as 12h or 90d")
	in.Flags().BoolVar(&flags.dryRun, "dry-run", false, "List what would be removed, and remove nothing")
	return in.Command
}

func (f pruneFlags) policy(in *invocation) (prune.Policy, error) {
	policy := prune.Policy{Keep: f.keep, Since: time.Now()}
	switch {
	case f.keep < 0:
		return policy, fmt.Errorf("--keep is %d: use 0 or more", f.keep)
	case in.Flags().Changed("older-than"):
		age, err := settings.ParseDuration(f.olderThan)
		if err != nil {
			return policy, fmt.Errorf("--older-than is %q: %w", f.olderThan, err)
		}
		policy.Since = policy.Since.Add(-age)
	case !in.Flags().Changed("keep"):
		return policy, errors.New("say what to keep, with --keep COUNT, --older-than AGE or both")
	}
	return policy, nil
}

func runPrune(in *invocation, flags pruneFlags) error {
	policy, err := flags.policy(in)
	if err != nil {
		return err
	}
	stacks, err := in.stacks()
	if err != nil {
		return err
	}
	plans, passedOver, err := choosePlans(in, stacks, policy)
	if err != nil {
		return err
	}
	if err := applyPlans(in, flags, plans); err != nil || passedOver == 0 {
		return err
	}
	return fmt.Errorf("%s could not be read, as the warnings say", report.Count(passedOver, "stack", "stacks"))
}

// choosePlans passes over a stack that cannot be read, if there are others.
func choosePlans(in *invocation, stacks []*bridge.Stack, policy prune.Policy) (plans []stackPlanJSON, passedOver int, err error) {
	plans = make([]stackPlanJSON, len(stacks))
	if len(stacks) == 0 {
		return plans, 0, nil
	}
	var stored []*versions.Stack
	for _, stack := range stacks {
		stored = append(stored, stack.Versions())
	}
	fork := stacks[0].Backend()
	listings := prune.List(in.Context(), fork.Store, stored...)
	err = parallel.Each(in.Context(), fork.StacksAtOnce(), stacks, func(ctx context.Context, i int, stack *bridge.Stack) error {
		plan, err := listings.Choose(ctx, stored[i], policy)
		plans[i] = stackPlanJSON{stack.FullName(), plan, stack.Warn}
		if err != nil && in.all && stack.PassOver(err) {
			return nil
		}
		return err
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
		fmt.Fprintf(&preview, "%s: %s and %s to remove, %s\n", plan.Stack,
			report.Count(plan.History, "history entry", "history entries"), report.Count(plan.Backups, "backup", "backups"),
			humanize.Bytes(uint64(plan.Bytes)))
		if flags.dryRun && len(plan.Keys) > 0 {
			fmt.Fprintf(&preview, "  %s\n", strings.Join(plan.Keys, "\n  "))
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
