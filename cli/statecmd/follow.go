package statecmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/backend"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// followedJSON is one line of `show --follow --json`: a step that has begun or ended, or at last the result.
type followedJSON struct {
	Step    *replay.Step `json:"step,omitempty"`
	Result  string       `json:"result,omitempty"`
	Version int          `json:"version,omitempty"`
}

// follower prints each step as it begins and ends.
type follower struct {
	*invocation
	told map[replay.Step]bool
}

func runFollow(in *invocation) error {
	stack, err := in.stack()
	if err != nil {
		return err
	}
	f := follower{in, map[replay.Step]bool{}}
	ended, err := stack.Follow(in.Context(), func(holder lease.Holder) {
		in.PrintErrf("Following the run whose lock was %s.\n%s", holder.Origin(), holder.Details(""))
	}, func(progress *journal.Progress) { f.tell(progress.Steps) })
	if err != nil {
		return stack.Explain(in.Context(), err)
	}
	if ended == nil {
		facts, err := stack.Diagnose(in.Context())
		if err != nil {
			return err
		}
		if facts.Guard == nil {
			f.print(followedJSON{Result: "not running"}, noUnfinishedUpdate(stack.FullName()))
			return nil
		}
		ended = &bridge.Followed{Interrupted: &facts}
	}
	return f.end(ended)
}

func (f follower) end(ended *bridge.Followed) error {
	switch entry := ended.Version; {
	case ended.Interrupted != nil:
		if recovery := ended.Interrupted.Recovery; recovery != nil {
			f.tell(recovery.Steps)
		}
		f.print(followedJSON{Result: string(advice.Interrupted)}, "The run was interrupted.\n"+advice.For(*ended.Interrupted).String()+"\n")
		return exitStatus(exitCodes[advice.Interrupted])
	case entry == nil:
		f.print(followedJSON{Result: "no update"}, "The command has ended, and made no update.\n")
		return nil
	default:
		// The journal goes with the commit, so its last steps are known only from the version.
		f.tell(entry.Details.Steps)
		f.print(followedJSON{Result: string(entry.Result), Version: entry.Version}, fmt.Sprintf("The %s %s, as version %d. Changes: %s\n",
			terminal.Text(entry.Kind), terminal.Text(entry.Result), entry.Version, spellCounts(entry.ResourceChanges)))
		if entry.Result != backend.SucceededResult {
			return exitStatus(1)
		}
		return nil
	}
}

func (f follower) tell(steps []replay.Step) {
	steps = slices.DeleteFunc(slices.Clone(steps), replay.Step.IsBookkeeping)
	slices.SortStableFunc(steps, func(a, b replay.Step) int { return cmp.Compare(max(a.Start, a.End), max(b.Start, b.End)) })
	for _, step := range steps {
		event := replay.Step{Operation: step.Operation, Outcome: step.Outcome, URN: step.URN, Start: step.Start}
		if !f.told[event] {
			f.told[event] = true
			f.print(followedJSON{Step: &step}, report.Event(step))
		}
	}
}

func (f follower) print(value followedJSON, text string) {
	if f.json {
		line, _ := json.Marshal(value) // Strings and numbers always marshal.
		text = terminal.JSON(line) + "\n"
	}
	_, _ = fmt.Fprint(f.OutOrStdout(), text)
}
