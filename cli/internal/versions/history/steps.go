package history

import (
	"cmp"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
)

// maxSteps keeps an entry small beside the state that is copied with it.
const maxSteps = 200

// Timing is where a run's time went. It covers the steps that were left out, too.
type Timing struct {
	// Total ends with the commit, or for a run that was recovered with its last entry.
	Total replay.Millis `json:"totalMs"`
	// Chain is the time in the chain of dependencies that set the run's length, which has ChainSteps steps.
	Chain      replay.Millis `json:"chainMs"`
	ChainSteps int           `json:"chainSteps"`
	// Journal is how long that chain waited for the journal. It and Commit are zero for a run that was recovered.
	Journal replay.Millis `json:"journalMs"`
	Commit  replay.Millis `json:"commitMs"`
}

// SetSteps completes the timing, and keeps as many steps as fit: those that did not end well, the chain's slowest in up to
// half of the room, and then the slowest of all.
func (d *Details) SetSteps(steps []replay.Step, timing Timing) {
	places := make([]int, len(steps))
	for i, step := range steps {
		places[i], timing.Total = i, max(timing.Total, step.Start, step.End)
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(steps[b].Length(), steps[a].Length()) })
	const troubled, chained, other = 0, 1, 2
	ranks := make([]int, len(steps))
	for _, at := range places {
		step := steps[at]
		if ranks[at] = other; step.Critical {
			timing.Chain, timing.Journal = timing.Chain+step.Length(), timing.Journal+step.Storage
			if timing.ChainSteps++; timing.ChainSteps <= maxSteps/2 {
				ranks[at] = chained
			}
		}
		if step.Outcome != replay.Done {
			ranks[at] = troubled
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return ranks[a] - ranks[b] })
	d.Steps = nil
	for _, at := range slices.Sorted(slices.Values(places[:min(len(places), maxSteps)])) {
		d.Steps = append(d.Steps, steps[at])
	}
	d.MoreSteps, d.Timing = len(steps)-len(d.Steps), timing
}
