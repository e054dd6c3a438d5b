package report

import (
	"fmt"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/pending"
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

// Operations lists operations for a person who will look for them.
func Operations(operations []pending.Operation) string {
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
		for _, landmark := range op.Landmarks[:min(len(op.Landmarks), maxLandmarks)] {
			detail("input "+shown(landmark[0]), shown(landmark[1]))
		}
		for _, id := range op.Candidates {
			detail("likely id", terminal.Text(id))
		}
	}
	return out.String()
}

// Findings lists findings with their evidence.
func Findings(findings []pending.Finding) string {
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
func Tally(findings []pending.Finding) string {
	counts := map[pending.Action]int{}
	for _, f := range findings {
		counts[f.Action]++
	}
	return fmt.Sprintf("%d adopted, %d cleared, %d refreshed, %d left pending",
		counts[pending.Adopted], counts[pending.Cleared], counts[pending.Refreshed], counts[pending.Left])
}
