package statecmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/constrictor"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

type changeJSON struct {
	statediff.Change
	Before any `json:"before,omitempty"`
	After  any `json:"after,omitempty"`
}

type changesJSON struct {
	Changes []changeJSON `json:"changes"`
	Same    int          `json:"same"`
	// SecretsUnsure is set if a secret counts as changed only because its key was not at hand.
	SecretsUnsure bool `json:"secretsUnsure"`
}

type diffJSON struct {
	Stack tokens.QName `json:"stack"`
	// From is zero for the empty state before version 1, and To for the present state.
	From int `json:"from"`
	To   int `json:"to"`
	changesJSON
}

func describeDiff(diff *statediff.Diff, properties bool) (changesJSON, string) {
	out := changesJSON{Changes: []changeJSON{}, Same: diff.Same, SecretsUnsure: diff.Unsure}
	counts := map[string]int{}
	for _, change := range diff.Changes {
		described := changeJSON{Change: change}
		if properties {
			described.Before, described.After = change.Values()
		}
		out.Changes = append(out.Changes, described)
		counts[string(change.Op)]++
	}
	replaced := ""
	if counts["replace"] > 0 {
		replaced = fmt.Sprintf(" %d replaced,", counts["replace"])
	}
	text := diff.Render(displayOptions().Color, properties) + fmt.Sprintf("%d added, %d changed,%s %d removed, %d unchanged\n",
		counts["create"], counts["update"], replaced, counts["delete"], diff.Same)
	if diff.Unsure {
		text += "A key is not at hand, so a secret that was only encrypted again counts as changed.\n"
	}
	return out, text
}

func newDiff() *cobra.Command {
	var properties bool
	var keys func() (*keyring.Keyring, error)
	in := newInvocation(&cobra.Command{
		Use:   "diff",
		Short: "Show how a stack's state changed between two versions",
		Long: "Show which resources were added, changed, replaced or removed between two versions of a stack.\n\n" +
			"With one version, compare it with the present state. With none, show the last change,\n" +
			"whether or not it made a version. Secrets are never shown. It needs no provider or program.",
		Example: "  pulumi state diff\n  pulumi state diff 12\n  pulumi state diff 12 14 --properties",
	}, func(in *invocation) error {
		ring, err := keys()
		if err != nil {
			return err
		}
		return runDiff(in, ring, properties)
	})
	constrictor.AttachArguments(in.Command, &constrictor.Arguments{Arguments: []constrictor.Argument{{Name: "from"}, {Name: "to"}}})
	in.Flags().BoolVarP(&properties, "properties", "p", false, "Show the properties that differ")
	keys = in.offerKeys(true)
	return in.Command
}

func runDiff(in *invocation, keys *keyring.Keyring, properties bool) error {
	var numbers [2]int
	for i, arg := range in.Flags().Args() {
		var err error
		if numbers[i], err = history.ParseNumber(arg); err != nil {
			return err
		}
	}
	ctx := in.Context()
	stack, err := in.stack()
	if err != nil {
		return err
	}
	past, err := stack.History(ctx)
	if err != nil {
		return err
	}
	out := diffJSON{Stack: stack.FullName(), From: numbers[0], To: numbers[1]}
	var before, after *apitype.DeploymentV3
	from, to := "the empty state", "the present state"
	if out.To > 0 {
		to = fmt.Sprint("version ", out.To)
		after, err = stateOfNumber(ctx, past, out.To)
	} else {
		after, err = presentState(ctx, stack)
	}
	if err != nil {
		return err
	}
	switch count := len(past.Versions); {
	case out.From > 0:
	case count > 0 && hasChangedSince(ctx, past, past.Versions[count-1].Number, after, keys):
		out.From = past.Versions[count-1].Number
	case count == 1 && past.Versions[0].Number == 1:
	case count < 2:
		return fmt.Errorf("%s has no earlier version to compare with", out.Stack)
	default:
		out.From = past.Versions[count-2].Number
	}
	if out.From > 0 {
		from = fmt.Sprint("version ", out.From)
		if before, err = stateOfNumber(ctx, past, out.From); err != nil {
			return err
		}
	}
	diff := statediff.Compare(before, after, keys.Keys(ctx))
	if properties {
		now, err := stack.LastKnown(ctx, past)
		if err != nil {
			return err
		}
		diff.Hide(statediff.SecrecyOf(now, keys.Keys(ctx)))
	}
	var text string
	out.changesJSON, text = describeDiff(diff, properties)
	return in.emit(out, fmt.Sprintf("%s, from %s to %s:\n%s", out.Stack, from, to, text))
}

// hasChangedSince finds a change that is in no version yet: one by hand, or by upstream's CLI.
func hasChangedSince(ctx context.Context, past *history.History, newest int, present *apitype.DeploymentV3, keys *keyring.Keyring) bool {
	state, err := stateOfNumber(ctx, past, newest)
	return err == nil && len(statediff.Compare(state, present, keys.Keys(ctx)).Changes) > 0
}

func stateOfNumber(ctx context.Context, past *history.History, number int) (*apitype.DeploymentV3, error) {
	state, err := past.StateOf(ctx, number)
	return state.Deployment, err
}

func presentState(ctx context.Context, stack *bridge.Stack) (*apitype.DeploymentV3, error) {
	state, err := stack.Read(ctx)
	if err != nil {
		return nil, err
	}
	if state.Guard != nil {
		stack.Warn(strings.Join([]string{"there is an unfinished", report.Run(*state.Guard) + ".",
			"This is the state from before it; see `" + advice.Journal(stack.Layout, "status") + "`."}, " "))
	}
	return state.Latest, nil
}
