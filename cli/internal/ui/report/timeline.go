package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// A row of a timeline is 79 columns wide.
const (
	nameWidth, barWidth = 28, 30
	slowestShown        = 12
	chainShown          = 8
)

// Span spells a length of time in at most seven characters.
func Span(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

// ShortName is a resource's type and name, without the package and the module.
func ShortName(urn resource.URN) string {
	if !urn.IsValid() {
		return terminal.Text(urn)
	}
	kind := string(urn.Type())
	return terminal.Text(kind[strings.LastIndex(kind, ":")+1:] + " " + urn.Name())
}

// fit pads text to a width in columns, or cuts out its middle, since names often differ only at their ends.
func fit(text string, width int) string { return runewidth.FillRight(shorten(text, width), width) }

func shorten(text string, width int) string {
	over := runewidth.StringWidth(text) - width
	if over <= 0 {
		return text
	}
	return runewidth.Truncate(text, width/2, "..") + runewidth.TruncateLeft(text, over+width/2, "")
}

// Timeline draws a run's slowest steps, and its chain's. It is empty for a version that has no times.
func Timeline(steps []replay.Step, timing history.Timing) string {
	if timing.Total == 0 {
		return ""
	}
	steps = slices.DeleteFunc(slices.Clone(steps), func(s replay.Step) bool { return s.Start == 0 || s.IsBookkeeping() })
	for i, step := range steps {
		if step.Outcome == replay.Pending {
			steps[i].End = timing.Total
		}
	}
	slices.SortStableFunc(steps, func(a, b replay.Step) int { return cmp.Compare(b.Length(), a.Length()) })
	var shown []replay.Step
	chained := 0
	for i, step := range steps {
		if step.Critical {
			chained++
		}
		if i < slowestShown || step.Critical && chained <= chainShown {
			shown = append(shown, step)
		}
	}
	slices.SortStableFunc(shown, func(a, b replay.Step) int { return cmp.Compare(a.Start, b.Start) })

	var out strings.Builder
	total := Span(timing.Total.Duration())
	if len(shown) == 0 {
		fmt.Fprintf(&out, "The run took %s.\n", total)
	} else {
		fmt.Fprintf(&out, "%-39s0%*s\n", "The slowest steps:", barWidth+1, total)
	}
	for _, step := range shown {
		length := Span(step.Length().Duration())
		if step.Outcome == replay.Pending {
			length = string(replay.Pending)
		}
		fmt.Fprintf(&out, "  %-7s %s |%s| %7s\n", terminal.Text(step.Operation), fit(ShortName(step.URN), nameWidth), bar(step, timing.Total), length)
	}
	if timing.ChainSteps > 0 {
		fmt.Fprintf(&out, "# is the chain of dependencies that set the run's length: %s, %s.\n",
			Count(timing.ChainSteps, "step", "steps"), Span(timing.Chain.Duration()))
	}
	if storage := timing.Journal + timing.Commit; timing.Commit > 0 {
		fmt.Fprintf(&out, "Storage took %s (%d%%): %s for the chain's journal, %s to commit.\n", Span(storage.Duration()),
			100*storage/timing.Total, Span(timing.Journal.Duration()), Span(timing.Commit.Duration()))
	}
	return out.String()
}

func bar(step replay.Step, total replay.Millis) string {
	column := func(at replay.Millis) int { return int(min(max(float64(at)/float64(total), 0), 1) * barWidth) }
	from, fill := min(column(step.Start), barWidth-1), "="
	if step.Critical {
		fill = "#"
	}
	return fit(strings.Repeat(" ", from)+strings.Repeat(fill, max(column(step.End)-from, 1)), barWidth)
}

// Doing says how far a live run has got. The age goes by two clocks, and is only ever shown.
func Doing(progress *journal.Progress) string {
	done, inFlight := 0, []replay.Step{}
	for _, step := range progress.Steps {
		if step.IsChange() {
			done++
		} else if step.Outcome == replay.Pending && !step.IsBookkeeping() {
			inFlight = append(inFlight, step)
		}
	}
	text := fmt.Sprintf("%d done, %d in flight", done, len(inFlight))
	if len(inFlight) == 0 {
		return text
	}
	oldest := inFlight[0]
	text += fmt.Sprintf("; the oldest is the %s of %s", terminal.Text(oldest.Operation), shorten(ShortName(oldest.URN), nameWidth))
	if oldest.Start > 0 {
		text += fmt.Sprintf(", for %s", max(time.Since(progress.Guard.StartedAt)-oldest.Start.Duration(), 0).Truncate(time.Second))
	}
	return text
}

// Event is a line for a step that has just begun or ended.
func Event(step replay.Step) string {
	const width = 44
	at, outcome, length := "", string(step.Outcome), ""
	if step.Start > 0 {
		at = Span(max(step.Start, step.End).Duration())
	}
	if step.Outcome == replay.Pending {
		outcome = "begun"
	} else if step.End > 0 {
		length = Span(step.Length().Duration())
	}
	line := fmt.Sprintf("%7s  %-7s %-6s  %s %7s", at, terminal.Text(step.Operation), terminal.Text(outcome), fit(ShortName(step.URN), width), length)
	return strings.TrimRight(line, " ") + "\n"
}
