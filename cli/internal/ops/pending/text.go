package pending

import (
	"fmt"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

const (
	maxLandmarks = 6
	maxEvidence  = 8
	maxLine      = 300
)

// shown is text from a state or a provider, on one line of bounded length.
func shown[S ~string](text S) string {
	line := []rune(strings.Join(strings.Fields(string(text)), " "))
	if len(line) > maxLine {
		line = append(line[:maxLine], '…')
	}
	return terminal.Text(string(line))
}

// Describe lists operations for a person who will look for them.
func Describe(operations []Operation) string {
	var out strings.Builder
	for _, op := range operations {
		fmt.Fprintf(&out, "  %-6s  %s\n", op.Operation, terminal.Text(op.URN))
		detail := func(label, value string) { fmt.Fprintf(&out, "          %s: %s\n", label, value) }
		if op.ID != "" {
			detail("id", terminal.Text(op.ID))
		}
		if op.Replaces != "" {
			detail("replaces", terminal.Text(op.Replaces))
		}
		for _, l := range op.landmarks[:min(len(op.landmarks), maxLandmarks)] {
			detail("input "+shown(l.name()), shown(l.value))
		}
		for _, id := range op.Candidates {
			detail("likely id", terminal.Text(id))
		}
	}
	return out.String()
}

// Explain lists findings with their evidence.
func Explain(findings []Finding) string {
	var out strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&out, "  %-7s  %s  (pending %s: %s)\n", f.Action, terminal.Text(f.URN), f.Operation, f.Verdict)
		for i, line := range f.Evidence {
			// The last lines hold the conclusion.
			if skipped := len(f.Evidence) - maxEvidence; skipped > 1 && i >= 2 && i < 2+skipped {
				if i == 2 {
					fmt.Fprintf(&out, "           (and %d more)\n", skipped)
				}
				continue
			}
			fmt.Fprintf(&out, "           %s\n", shown(line))
		}
	}
	return out.String()
}

// Tally counts findings by their action: "3 adopted, 1 cleared, 0 refreshed, 2 left pending".
func Tally(findings []Finding) string {
	counts := map[Action]int{}
	for _, f := range findings {
		counts[f.Action]++
	}
	return fmt.Sprintf("%d adopted, %d cleared, %d refreshed, %d left pending", counts[Adopted], counts[Cleared], counts[Refreshed], counts[Left])
}
