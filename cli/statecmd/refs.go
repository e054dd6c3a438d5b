package statecmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/references"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// staleExitCode follows that of an older commit.
const staleExitCode = 26

type referenceJSON struct {
	Consumer tokens.QName `json:"consumer"`
	Producer tokens.QName `json:"producer"`
	// Changed and SecretsUnsure are for --stale.
	Changed       []string `json:"changed,omitempty"`
	SecretsUnsure bool     `json:"secretsUnsure,omitempty"`
}

type refsJSON struct {
	References []referenceJSON `json:"references"`
	// Order has waves, each of which can be deployed side by side once the one before is.
	Order [][]tokens.QName `json:"order"`
	// Cyclic have no place in it. Unseen are read by others, and were not found or could not be read.
	Cyclic []tokens.QName `json:"cyclic"`
	Unseen []tokens.QName `json:"unseen"`
}

func newRefs() *cobra.Command {
	var mermaid, stale bool
	in := newInvocation(&cobra.Command{
		Use:   "refs",
		Short: "Show which stacks read which, and an order to deploy them in",
		Long: "Show which stacks read which through stack references, and an order to deploy them in.\n\n" +
			"It covers every stack that can be found, or with --stack those linked to that one. With --stale it\n" +
			"lists the consumers whose copy of a producer's outputs is out of date, and exits with 26 if there is one.",
	}, func(in *invocation) error { return runRefs(in, mermaid, stale) })
	in.Flags().Lookup("stack").Usage = "Show only the stacks that are linked to this one"
	in.Flags().BoolVar(&mermaid, "mermaid", false, "Emit a Mermaid flowchart")
	in.Flags().BoolVar(&stale, "stale", false, "List the consumers that have yet to read a producer's present outputs")
	in.MarkFlagsMutuallyExclusive("mermaid", "json")
	in.MarkFlagsMutuallyExclusive("mermaid", "stale")
	return in.Command
}

func runRefs(in *invocation, mermaid, stale bool) error {
	_, reach, err := in.currentTeam()
	if err != nil {
		return err
	}
	graph, unread, err := references.Survey(in.Context(), reach, team.Look)
	if err != nil {
		return err
	}
	in.passOver(reach, unread)
	if in.stackName != "" {
		stack, err := in.stack()
		if err != nil {
			return err
		}
		graph = graph.Around(stack.Layout)
	}
	out := describeGraph(graph)
	switch {
	case stale:
		return showStale(in, reach, out)
	case mermaid:
		return in.emit(out, report.Mermaid(graph))
	}
	return in.emit(out, report.References(graph))
}

func fullNames(stacks []keys.Layout) []tokens.QName {
	names := []tokens.QName{}
	for _, stack := range stacks {
		names = append(names, stack.FullName())
	}
	return names
}

func describeGraph(graph references.Graph) refsJSON {
	waves, cyclic := graph.Order()
	out := refsJSON{References: []referenceJSON{}, Order: [][]tokens.QName{}, Cyclic: fullNames(cyclic), Unseen: []tokens.QName{}}
	for _, wave := range waves {
		out.Order = append(out.Order, fullNames(wave))
	}
	for _, consumer := range graph.Linked() {
		if !graph.IsSeen(consumer) {
			out.Unseen = append(out.Unseen, consumer.FullName())
		}
		for _, producer := range graph[consumer] {
			out.References = append(out.References, referenceJSON{Consumer: consumer.FullName(), Producer: producer.FullName()})
		}
	}
	return out
}

func showStale(in *invocation, reach *team.Team, out refsJSON) error {
	unread := make([]error, len(out.References))
	err := parallel.Each(in.Context(), stacksAtOnce, out.References, func(ctx context.Context, i int, r referenceJSON) error {
		found, err := references.Compare(ctx, reach, newKeyring().Provider, keys.Named(string(r.Consumer), ""), keys.Named(string(r.Producer), ""))
		if out.References[i].Changed, out.References[i].SecretsUnsure = found.Changed, found.Unsure; err != nil {
			unread[i] = fmt.Errorf("what %s has of %s cannot be compared: %w", r.Consumer, r.Producer, err)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	in.passOver(reach, slices.DeleteFunc(unread, func(err error) bool { return err == nil }))
	var text strings.Builder
	for _, r := range out.References {
		if r.SecretsUnsure {
			reach.Warn(fmt.Sprintf("the secrets that %s has of %s were not compared, since a key is not at hand.", r.Consumer, r.Producer))
		}
		if len(r.Changed) > 0 {
			fmt.Fprintf(&text, "%s is behind %s: %s\n", terminal.Text(r.Consumer), terminal.Text(r.Producer), terminal.Text(strings.Join(r.Changed, ", ")))
		}
	}
	out.References = slices.DeleteFunc(out.References, func(r referenceJSON) bool { return len(r.Changed) == 0 && !r.SecretsUnsure })
	if err := in.emit(out, cmp.Or(text.String(), "No consumer is known to be behind.\n")); err != nil || text.Len() == 0 {
		return err
	}
	return exitStatus(staleExitCode)
}
