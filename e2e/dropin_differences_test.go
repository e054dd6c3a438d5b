package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

// aspect is one of the things that are compared after a move.
type aspect string

const (
	theOutcome aspect = "the exit code or the SDK's class of error"
	theStdout  aspect = "stdout"
	theStderr  aspect = "stderr"
	theState   aspect = "the state, the configuration or the cloud"
)

type observation struct {
	aspect         aspect
	upstream, ours string
}

// situation is a move, how the stacks stood before it, and its results.
type situation struct {
	move
	unfinished map[string]bool
	// pending has the types of each stack's pending operations.
	pending        map[string][]string
	onCancelledRun bool
	continues      bool
	upstream, ours []testbed.Result
}

func (s situation) is(names ...string) bool { return slices.Contains(names, s.name) }

func (s situation) says(text string) bool {
	return slices.ContainsFunc(s.ours, func(r testbed.Result) bool { return strings.Contains(r.Output(), text) })
}

// difference is how the test knows a row of docs/differences.md.
type difference struct {
	name string
	// mask takes it out of both texts, so that the rest is still compared.
	mask func(string) string
	// excuses is for a difference that cannot be masked.
	excuses func(situation, observation) bool
}

func masking(rewrites ...rewrite) func(string) string {
	return func(text string) string {
		for _, r := range rewrites {
			text = r.apply(text)
		}
		return text
	}
}

// onlyAdds reports whether our text has all of upstream's lines, in their order.
func (o observation) onlyAdds() bool {
	wanted := slices.Collect(strings.Lines(o.upstream))
	for line := range strings.Lines(o.ours) {
		if len(wanted) > 0 && wanted[0] == line {
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0
}

// maskHistory leaves the entries that both CLIs make, without their numbers.
func maskHistory(text string) string {
	var entries []map[string]any
	if json.Unmarshal([]byte(text), &entries) != nil || len(entries) == 0 || entries[0]["kind"] == nil {
		return strings.Replace(text, "[]\n", "[]", 1)
	}
	entries = slices.DeleteFunc(entries, func(entry map[string]any) bool {
		delete(entry, "version")
		if environment, ok := entry["environment"].(map[string]any); ok {
			maps.DeleteFunc(environment, func(name string, _ any) bool { return strings.HasPrefix(name, "pulumi.env.PULUMI_DIY_BACKEND_") })
		}
		return entry["kind"] == "import" || entry["kind"] == "rename" || strings.HasPrefix(fmt.Sprint(entry["message"]), "Recovered from")
	})
	masked, _ := json.MarshalIndent(entries, "", " ") // It has just been parsed.
	return string(masked)
}

// maskPending drops the note of each pending create, and sorts the pending operations.
func maskPending(text string) string {
	var export map[string]any
	if json.Unmarshal([]byte(text), &export) != nil {
		return text
	}
	deployment, _ := export["deployment"].(map[string]any)
	pending, _ := deployment["pending_operations"].([]any)
	if len(pending) == 0 {
		return text
	}
	for _, operation := range pending {
		resource := operation.(map[string]any)["resource"].(map[string]any)
		outputs, _ := resource["outputs"].(map[string]any)
		if delete(outputs, "__intent"); len(outputs) == 0 {
			delete(resource, "outputs")
		}
	}
	slices.SortFunc(pending, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	masked, _ := json.MarshalIndent(export, "", " ") // It has just been parsed.
	return string(masked)
}

// runs reports whether the move runs a program or a destroy.
func (s situation) runs() bool {
	return s.is("up", "failing up", "sdk up", "preview", "destroy", "live", "kill", "finish")
}

// failsAnew reports whether one of our commands failed where upstream's did not, but for some exit codes.
func (s situation) failsAnew(but ...int) bool {
	for i, result := range s.ours[:min(len(s.ours), len(s.upstream))] {
		if s.upstream[i].ExitCode == 0 && result.ExitCode != 0 {
			return !slices.Contains(but, result.ExitCode)
		}
	}
	return false
}

var differences = []difference{
	{name: "Version", mask: masking(rewriting(`\+journaling\.\d+`, ""), rewriting(`"magic": ?"\w+"`, `"magic": ""`))},
	{name: "History", mask: maskHistory},
	{name: "The lock's error", mask: masking(
		rewriting(`(UUID\.json)\S*(: created by \S+ \(pid PID\) at TIME).*`, "$1$2"),
		rewriting(`(To wait in line, |Nothing was written; run the command again after that).*\n`, ""),
	)},
	{name: "Advice", mask: masking(
		rewriting(`(?m)^The stack's backups are kept\..*\n|^The older versions and backups of .*\n`, ""),
		rewriting(`(?m)^ ?(These resources are in an unknown state|Once you have confirmed|Note that .pulumi refresh.).*\n`, ""),
		rewriting(`(?m)^ ?(Creating again what|The next .pulumi up. resumes|Run:|pulumi state pending resolve).*\n|^ ?\n`, ""),
		rewriting(`(?m)^warning: the stack has .*, which this preview takes no account of.*\n( ?\S+ pending urn:.*\n)+`, ""),
	)},
	{
		name: "References", mask: masking(rewriting(`(?m)^warning: the outputs of \S+ are read by .*\n`, "")),
		excuses: func(s situation, _ observation) bool { return s.says("would now get nothing") },
	},
	{name: "A rename to a taken name", excuses: func(s situation, o observation) bool {
		return s.is("rename") && o.aspect != theState && s.says("already exists") && strings.Contains(s.upstream[0].Stderr, lockedMessage)
	}},
	{name: "Recovery", excuses: func(s situation, o observation) bool {
		return o.aspect == theStderr && o.onlyAdds() && (s.unfinished[s.stack] || s.says("Recovered organization/"))
	}},
	{name: "Readers", excuses: func(s situation, o observation) bool {
		switch {
		case s.is("ls"):
			return o.aspect == theStdout && slices.Contains(slices.Collect(maps.Values(s.unfinished)), true)
		case s.is("read", "preview", "sdk outputs"):
			return o.aspect == theStdout && s.unfinished[s.stack]
		}
		return false
	}},
	{name: "Import over an unfinished update", excuses: func(s situation, _ observation) bool {
		return s.is("restore") && s.unfinished[s.stack] && s.says("the file lacks")
	}},
	{name: "Edits during an update", excuses: func(s situation, o observation) bool {
		// Upstream's rekey has changed the configuration by the time that it meets the lock.
		return s.is("edit", "move", "rekey", "refresh") && s.unfinished[s.stack] && s.says(lockedMessage) && (o.aspect != theState || s.is("rekey"))
	}},
	{name: "The record of a pending create", mask: maskPending},
	{name: "Pending creates", excuses: func(s situation, _ observation) bool {
		return s.runs() && !s.continues && slices.Contains(s.pending[s.stack], "creating") && !s.failsAnew(23)
	}},
	{name: "Pending updates and deletes", excuses: func(s situation, _ observation) bool {
		return (s.runs() || s.is("import", "refresh")) && !s.failsAnew() &&
			slices.ContainsFunc(s.pending[s.stack], func(kind string) bool { return kind != "creating" })
	}},
	{name: "Imports keep pending operations", excuses: func(s situation, o observation) bool {
		return o.aspect != theOutcome && slices.ContainsFunc(s.upstream, func(r testbed.Result) bool {
			return strings.Contains(r.Stderr, "removing pending operation")
		})
	}},
	{name: "Previews that vouch", excuses: func(s situation, _ observation) bool {
		return s.is("preview") && s.unfinished[s.stack] && slices.Contains(s.ours[0].Args, "--expect-no-changes")
	}},
	{name: "Cancel", excuses: func(s situation, _ observation) bool { return s.onCancelledRun }},
}

// explain returns the listed differences that account for an observation, or nil. It masks what it can of seen.
func explain(s situation, seen *observation) (names []string) {
	for _, d := range differences {
		if d.mask == nil {
			continue
		}
		upstream, ours := d.mask(seen.upstream), d.mask(seen.ours)
		if len(seen.upstream)-len(upstream) != len(seen.ours)-len(ours) || upstream == ours {
			names = append(names, d.name)
		}
		if seen.upstream, seen.ours = upstream, ours; upstream == ours {
			return names
		}
	}
	for _, d := range differences {
		if d.excuses != nil && d.excuses(s, *seen) {
			return []string{d.name}
		}
	}
	return nil
}

func TestDropInRulesAreTheRowsOfThePage(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/differences.md")
	require.NoError(t, err)
	first := strings.Split(string(page), "\n## ")[1]
	var rows, rules []string
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \| .+ \| .+ \|$`).FindAllStringSubmatch(first, -1)[1:] {
		rows = append(rows, row[1])
	}
	for _, d := range differences {
		rules = append(rules, d.name)
	}
	assert.ElementsMatch(t, rows, rules)
}
