package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Graph is who reads whom.
type Graph interface {
	Linked() []keys.Layout
	Consumers(keys.Layout) []keys.Layout
	Order() (waves [][]keys.Layout, cyclic []keys.Layout)
	IsSeen(keys.Layout) bool
}

func shortStack(stack keys.Layout) string { return terminal.Text(stack.Project + "/" + stack.Name) }

func shortStacks(stacks []keys.Layout) string {
	names := make([]string, len(stacks))
	for i, stack := range stacks {
		names[i] = shortStack(stack)
	}
	return strings.Join(names, ", ")
}

// References draws each producer with its consumers beneath it, and gives an order to deploy in.
func References(g Graph) string {
	waves, cyclic := g.Order()
	if len(waves)+len(cyclic) == 0 {
		return "No stack that was found reads another.\n"
	}
	var out strings.Builder
	drawn := map[keys.Layout]bool{}
	var draw func(stack keys.Layout, lead, indent string)
	draw = func(stack keys.Layout, lead, indent string) {
		consumers, note := g.Consumers(stack), ""
		if drawn[stack] && len(consumers) > 0 {
			consumers, note = nil, " (see above)"
		} else if !g.IsSeen(stack) {
			note = " (not found)"
		}
		drawn[stack] = true
		fmt.Fprintf(&out, "%s%s%s\n", lead, shortStack(stack), note)
		for i, consumer := range consumers {
			if i < len(consumers)-1 {
				draw(consumer, indent+"├─ ", indent+"│  ")
			} else {
				draw(consumer, indent+"└─ ", indent+"   ")
			}
		}
	}
	for _, stack := range append(slices.Concat(waves...), cyclic...) {
		if !drawn[stack] {
			draw(stack, "", "")
		}
	}
	out.WriteString("\nDeploy in this order:\n")
	for i, wave := range waves {
		fmt.Fprintf(&out, "  %d. %s\n", i+1, shortStacks(wave))
	}
	if len(cyclic) > 0 {
		fmt.Fprintf(&out, "  These read each other, or stacks that do, and so have no order: %s\n", shortStacks(cyclic))
	}
	return out.String()
}

var notInMermaid = regexp.MustCompile(`[^\w./-]`)

// Mermaid has an arrow from each producer to each of its consumers.
func Mermaid(g Graph) string {
	var out strings.Builder
	out.WriteString("flowchart LR\n")
	stacks := g.Linked()
	for i, stack := range stacks {
		fmt.Fprintf(&out, "  s%d[\"%s\"]\n", i, notInMermaid.ReplaceAllString(stack.Project+"/"+stack.Name, "?"))
	}
	for i, producer := range stacks {
		for _, consumer := range g.Consumers(producer) {
			fmt.Fprintf(&out, "  s%d --> s%d\n", i, slices.Index(stacks, consumer))
		}
	}
	return out.String()
}

// Consumers warns that a command can break the stacks that read one.
func Consumers(producer keys.Layout, consumers []keys.Layout) string {
	return fmt.Sprintf("the outputs of %s are read by %s.", shortStack(producer), shortStacks(consumers))
}
