package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// A role is the statements of an IAM policy, which MinIO enforces.
type role []string

var upstreamsPrefixes = []string{"meta.yaml", "stacks/*", "locks/*", "history/*", "backups/*"}

// minIOsOwnFaults are the doctor's warnings on MinIO, whatever the role.
var minIOsOwnFaults = []string{"replace on an absent key", "delete of a stale version"}

var oneStack = heldTo("meta.yaml", "stacks/project/dev.*",
	"locks/organization/project/dev/*", "journal/project/dev/*", "history/project/dev/*", "backups/project/dev/*")

func quoted(format string, words []string) string {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = `"` + fmt.Sprintf(format, word) + `"`
	}
	return "[" + strings.Join(list, ",") + "]"
}

// onObjects takes actions such as "Get Put", and patterns below .pulumi/.
func onObjects(effect, actions string, patterns ...string) string {
	return fmt.Sprintf(`{"Effect": %q, "Action": %s, "Resource": %s}`,
		effect, quoted("s3:%sObject", strings.Fields(actions)), quoted("arn:aws:s3:::BUCKET/PATH/.pulumi/%s", patterns))
}

func mayList(patterns ...string) string {
	return `{"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": ["arn:aws:s3:::BUCKET"],
		"Condition": {"StringLike": {"s3:prefix": ` + quoted("PATH/.pulumi/%s", patterns) + `}}}`
}

func heldTo(patterns ...string) role {
	return role{mayList(patterns...), onObjects("Allow", "Get Put Delete", patterns...)}
}

func (r role) denied(actions string, patterns ...string) role {
	return append(slices.Clip(r), onObjects("Deny", actions, patterns...))
}

func deletesOnlyLocks(patterns ...string) role {
	return role{mayList(patterns...), onObjects("Allow", "Get Put", patterns...), onObjects("Allow", "Delete", "locks/*")}
}

func (r role) policy() string {
	return `{"Version": "2012-10-17", "Statement": [` + strings.Join(r, ",") + `]}`
}

// assume returns credentials for a stack on MinIO.
func (s *stack) assume(policy string) []string {
	s.t.Helper()
	env, err := s.backend.(*servers.MinIOBackend).Role(s.t.Context(), policy)
	require.NoError(s.t, err)
	return env
}

func stageOnMinIO(t *testing.T, which scene) *stack {
	t.Helper()
	return stageOn(t, newMinIO(t, servers.Options{}), which)
}

// documentedJSON returns the block of JSON that holds a word, from a page about stores.
func documentedJSON(t *testing.T, page, word string) string {
	t.Helper()
	root, err := testbed.Root()
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(root, "docs", "stores", page))
	require.NoError(t, err)
	for _, rest := range strings.Split(string(text), "```json\n")[1:] {
		if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, word) {
			return block
		}
	}
	require.FailNow(t, "the page has no such block", "%s, with %q", page, word)
	return ""
}

func TestTheDoctorsVerdictOnEachRoleIsWhatUpDoes(t *testing.T) {
	t.Parallel()
	type roleCase struct {
		role    role
		verdict string
		faults  []string
		flags   []string
	}
	all := heldTo("*")
	subtests(t, map[string]roleCase{
		"upstream's five prefixes": {role: heldTo(upstreamsPrefixes...), verdict: "journaling-off", faults: []string{
			"list .pulumi/journal/", "write .pulumi/journal/", "delete .pulumi/journal/",
		}},
		"no writes to the journal": {
			role: all.denied("Put", "journal/*"), verdict: "journaling-off", faults: []string{"write .pulumi/journal/"},
		},
		"deletes only locks": {role: deletesOnlyLocks("*"), verdict: "ready", faults: []string{
			"delete .pulumi/stacks/", "delete .pulumi/journal/", "delete .pulumi/history/", "delete .pulumi/backups/",
		}},
		"no .bak": {role: all.denied("Put", "*.bak"), verdict: "ready", faults: []string{"write .pulumi/stacks/*.bak"}},
		"no reads of history or backups": {role: all.denied("Get", "history/*", "backups/*"), verdict: "ready", faults: []string{
			"read .pulumi/history/", "read .pulumi/backups/",
		}},
		"no history": {role: all.denied("Put", "history/*"), verdict: "no-updates", faults: []string{"write .pulumi/history/"}},
		"no backups": {role: all.denied("Put", "backups/*"), verdict: "no-updates", faults: []string{"write .pulumi/backups/"}},
		"no locks":   {role: all.denied("Put", "locks/*"), verdict: "no-updates", faults: []string{"write .pulumi/locks/"}},
		"no listing of stacks": {
			role:    role{mayList("locks/*", "journal/*", "history/*", "backups/*"), onObjects("Allow", "Get Put Delete", "*")},
			verdict: "journaling-off", faults: []string{"list .pulumi/stacks/"},
		},
		"only some extensions": {
			role:    role{mayList("*"), onObjects("Allow", "Get Put Delete", "meta.yaml", "*.json", "*.bak")},
			verdict: "no-updates", faults: []string{"read .pulumi/stacks/*.pulumi-tags"},
		},
		"no state":  {role: all.denied("Get", "stacks/*"), verdict: "unusable", faults: []string{"read .pulumi/stacks/"}},
		"one stack": {verdict: "ready", flags: []string{"--stack", "dev"}, role: oneStack},
	}, func(t *testing.T, c roleCase) {
		s := stageOnMinIO(t, deployed)
		cli := ours.With(s.assume(c.role.policy())...)
		found := s.diagnose(cli, c.flags...)
		assert.Equal(t, c.verdict, found.Verdict)
		assert.ElementsMatch(t, c.faults, slices.DeleteFunc(found.faults(), func(name string) bool {
			return slices.Contains(minIOsOwnFaults, name)
		}))
		s.assertUpBearsOut(cli, found.Verdict)
	})
}

func TestTheDoctorsStatementsCureARole(t *testing.T) {
	t.Parallel()
	s := stageOnMinIO(t, deployed)
	cured := heldTo(upstreamsPrefixes...)
	printed := s.fail(ours.With(s.assume(cured.policy())...), "state", "doctor").Stdout
	for line := range strings.Lines(printed) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "{") {
			cured = append(cured, strings.TrimSuffix(line, ","))
		}
	}
	cli := ours.With(s.assume(cured.policy())...)
	assert.Equal(t, "ready", s.diagnose(cli).Verdict)
	s.Program = sceneProgram(3)
	assert.NotContains(t, s.succeed(cli, "up").Output(), "warning")
}

func TestTheDoctorDoesNotWidenARoleThatIsHeldToOneStack(t *testing.T) {
	t.Parallel()
	s := stageOnMinIO(t, deployed)
	assert.Contains(t, s.fail(ours.With(s.assume(oneStack.policy())...), "state", "doctor").Stdout, "again with --stack")
	assert.NotContains(t, s.fail(ours.With(s.assume(heldTo(upstreamsPrefixes...).policy())...), "state", "doctor").Stdout, "--stack")
}

func TestTheDocumentedPoliciesAreEnough(t *testing.T) {
	t.Parallel()
	s := newProject(t, newMinIO(t, servers.Options{}), testbed.StackOptions{})
	writer := ours.With(s.assume(documentedJSON(t, "s3.md", "s3:PutObject"))...)
	assert.Equal(t, minIOsOwnFaults, s.diagnose(writer).faults())
	require.NoError(t, s.Init(t.Context(), writer))
	s.Program = sceneProgram(2)
	s.killAt(testbed.Before(testbed.Create, "r1"), writer, "up")
	s.succeed(writer, "cancel", "--yes")
	s.succeed(writer, s.journalArgs("recover", "--yes")...)
	s.succeed(writer, "refresh", "--clear-pending-creates")
	assert.NotContains(t, s.succeed(writer, "up").Output(), "warning")

	reader := ours.With(s.assume(documentedJSON(t, "s3.md", "ReadState"))...)
	assert.Equal(t, "readable", s.diagnose(reader, "--read-only").Verdict)
	assert.Equal(t, "no-updates", s.diagnose(reader).Verdict)
	for _, args := range [][]string{{"preview"}, {"stack", "output"}, {"stack", "history"}, s.journalArgs("status")} {
		s.succeed(reader, args...)
	}

	for _, args := range [][]string{{"state", "prune", "--keep", "1", "--yes"}, {"destroy"}, {"stack", "rm", "--yes"}} {
		assert.NotContains(t, s.succeed(writer, args...).Output(), "warning")
	}
}

func TestARoleThatMayNotWriteTheJournalChangesNothing(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]role{
		"may not write": heldTo("*").denied("Put", "journal/*"), "may not list either": heldTo(upstreamsPrefixes...),
	}, func(t *testing.T, r role) {
		s := stageOnMinIO(t, deployed)
		before := s.object(s.CheckpointKey())
		s.Program = sceneProgram(3)
		output := s.fail(ours.With(s.assume(r.policy())...), "up").Output()
		assert.Contains(t, output, ".pulumi/journal/")
		assert.Equal(t, 1, strings.Count(output, journalingOff), output)
		assert.NotRegexp(t, "rescue|--force", output)
		assert.Equal(t, before, s.object(s.CheckpointKey()))
		s.assertAtRest("r0", "r1")
	})
}

func TestARoleThatMayNotListStacksIsToldTheGrantAndTheOffSwitch(t *testing.T) {
	t.Parallel()
	s := stageOnMinIO(t, deployed)
	r := role{mayList("locks/*", "journal/*", "history/*", "backups/*"), onObjects("Allow", "Get Put Delete", "*")}
	s.Program = sceneProgram(3)
	output := s.fail(ours.With(s.assume(r.policy())...), "up").Output()
	assert.Regexp(t, `Grant the role list on \S+/\.pulumi/stacks/\.`, output)
	assert.Equal(t, 1, strings.Count(output, journalingOff), output)
	s.assertAtRest("r0", "r1")
}

func TestARoleThatDeletesOnlyLocksGetsOneNote(t *testing.T) {
	t.Parallel()
	s := stageOnMinIO(t, deployed)
	cli := ours.With(s.assume(deletesOnlyLocks("*").policy())...)
	for count := 3; count <= 6; count++ {
		s.Program = sceneProgram(count)
		output := s.succeed(cli, "up").Output()
		assert.Equal(t, 1, strings.Count(output, ".pulumi/journal/"), output)
		assert.NotRegexp(t, "lost|archived|may lack", output)
	}
	s.assertAtRest("r0", "r1", "r2", "r3", "r4", "r5")
	assert.NotContains(t, strings.Join(s.keys(".pulumi/backups/"), " "), "journal-")
	s.succeed(cli, s.journalArgs("status")...)
}

func TestARefusedRequestThatUpCanDoWithoutIsNotRetried(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]bool{"on": true, "off": false}, func(t *testing.T, journaling bool) {
		tap := &tap{}
		s := stageOn(t, newMinIO(t, servers.Options{Intercept: tap.intercept}), deployed)
		cli := ours.With(s.assume(oneStack.denied("Put", "*.bak").policy())...)
		var legacyListings atomic.Int32
		tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if strings.HasSuffix(r.URL.Query().Get("prefix"), ".pulumi/stacks/") {
				legacyListings.Add(1)
			}
			store.ServeHTTP(w, r)
		})
		s.Program = sceneProgram(4)
		if journaling {
			assert.Regexp(t, `warning: .*\.bak`, s.succeed(cli, "up").Output())
		} else {
			s.succeed(cli.WithoutJournal(), "up")
		}
		s.assertAtRest("r0", "r1", "r2", "r3")
		attempts := slices.DeleteFunc(tap.takeWrites(), func(r tapped) bool { return !strings.HasSuffix(r.path, ".bak") })
		assert.Len(t, attempts, 2, "one copy and one upload")
		assert.EqualValues(t, 1, legacyListings.Load())
	})
}
