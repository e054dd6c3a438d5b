package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// String is the report for a person: what was tried, then each cure once with what it cures, then the verdict.
func (r *Report) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Store: %s\n", r.URL)
	r.printGroup(&out, Layout, "Layout")
	r.printRights(&out)
	r.printGroup(&out, Conditions, "Conditions")
	r.printGroup(&out, Behaviour, "Behaviour")
	if r.Latency != nil {
		fmt.Fprintf(&out, "\nLatency\n%s\n", indent(strings.ReplaceAll(r.Latency.Meaning, ". ", ".\n"), 2))
	}
	r.printCures(&out, Failed, "Failures")
	r.printCures(&out, Warning, "Warnings")
	if len(r.LeftBehind) > 0 {
		fmt.Fprintf(&out, "\nThese scratch keys could not be removed. Nothing reads them, and they may be deleted:\n%s\n",
			indent(strings.Join(r.LeftBehind, "\n"), 2))
	}
	fmt.Fprintf(&out, "\nVerdict: %s. %s\n", r.Verdict, r.Summary)

	lines := strings.Split(out.String(), "\n")
	for i, line := range lines {
		lines[i] = terminal.Text(strings.TrimRight(line, " "))
	}
	return strings.Join(lines, "\n")
}

func (r *Report) where(keep func(Check) bool) []Check {
	return slices.DeleteFunc(slices.Clone(r.Checks), func(c Check) bool { return !keep(c) })
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func (r Result) label() string {
	if r == Failed {
		return "FAILED"
	}
	return string(r)
}

func (r *Report) printGroup(out io.Writer, group Group, heading string) {
	checks := r.where(func(c Check) bool { return c.Group == group })
	if len(checks) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s\n", heading)
	table := newTable(out)
	for _, check := range checks {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", check.Result.label(), check.Name, check.Detail)
	}
	_ = table.Flush()
}

func (r *Report) printRights(out io.Writer) {
	var prefixes []string
	results := map[string]string{}
	for _, check := range r.where(func(c Check) bool { return c.Group == Rights }) {
		_, prefix, _ := strings.Cut(check.Name, " ")
		prefixes, results[check.Name] = append(prefixes, prefix), check.Result.label()
	}
	if len(prefixes) == 0 {
		return
	}
	table := newTable(out)
	fmt.Fprint(table, "\nRights")
	for _, right := range allRights {
		fmt.Fprintf(table, "\t%s", right)
	}
	for _, prefix := range slices.Compact(prefixes) {
		fmt.Fprintf(table, "\n  %s", prefix)
		for _, right := range allRights {
			fmt.Fprintf(table, "\t%s", results[string(right)+" "+prefix])
		}
	}
	fmt.Fprintln(table)
	_ = table.Flush()
}

// printCures shows a cure that serves a failure and a warning alike among the failures.
func (r *Report) printCures(out io.Writer, result Result, heading string) {
	var printed []string
	for _, first := range r.where(func(c Check) bool { return c.Result == result }) {
		cured := r.where(func(c Check) bool { return c.Cure == first.Cure })
		if slices.Contains(printed, first.Cure) ||
			result == Warning && slices.ContainsFunc(cured, func(c Check) bool { return c.Result == Failed }) {
			continue
		}
		if printed = append(printed, first.Cure); len(printed) == 1 {
			fmt.Fprintf(out, "\n%s", heading)
		}
		fmt.Fprintln(out)
		for _, check := range cured {
			fmt.Fprintf(out, "  %s\n", strings.TrimSuffix(check.Name+": "+check.Detail, ": "))
		}
		if first.Error != "" {
			fmt.Fprintln(out, indent("The store said: "+first.Error, 4))
		}
		fmt.Fprintln(out, indent(first.Cure, 4))
	}
}

func indent(text string, width int) string {
	margin := strings.Repeat(" ", width)
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin)
}
