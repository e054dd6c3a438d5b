package e2e

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func (s *stack) flipBit(key string) {
	s.t.Helper()
	data := s.object(key)
	data[len(data)-10] ^= 1
	s.put(key, data)
}

func (s *stack) truncate(key string) {
	s.t.Helper()
	data := s.object(key)
	s.put(key, data[:len(data)/2])
}

// outsideLocks returns every object that a refusal must leave alone.
func (s *stack) outsideLocks() map[string]string {
	objects := s.contents("")
	maps.DeleteFunc(objects, func(key, _ string) bool { return strings.HasPrefix(key, ".pulumi/locks/") })
	return objects
}

func TestDamageIsNamedKeptAndDiscarded(t *testing.T) {
	t.Parallel()
	// Each case gets the log's keys, and returns the object at fault.
	subtests(t, map[string]func(s *stack, log []string) string{
		"manifest gone":     func(s *stack, log []string) string { s.remove(log[0]); return log[0] },
		"manifest corrupt":  func(s *stack, log []string) string { s.flipBit(log[0]); return log[0] },
		"segment gone":      func(s *stack, log []string) string { s.remove(log[1]); return log[1] },
		"segment corrupt":   func(s *stack, log []string) string { s.flipBit(log[1]); return log[1] },
		"segment truncated": func(s *stack, log []string) string { s.truncate(log[1]); return log[1] },
		"log and bak gone": func(s *stack, log []string) string {
			s.remove(append(log, s.CheckpointKey()+".bak")...)
			return log[0]
		},
		"guard's state changed": func(s *stack, _ []string) string {
			s.rewrite(s.CheckpointKey(), `"id":"r0-1"`, `"id":"r0-9"`)
			return s.CheckpointKey()
		},
		"guard's epoch unreadable": func(s *stack, _ []string) string {
			s.rewrite(s.CheckpointKey(), `"epoch":"`, `"epoch":"?`)
			return s.CheckpointKey()
		},
		"guard truncated": func(s *stack, _ []string) string { s.truncate(s.CheckpointKey()); return s.CheckpointKey() },
	}, func(t *testing.T, damage func(*stack, []string) string) {
		s := stage(t, servers.Files, unfinished)
		culprit := damage(s, s.keys(s.JournalPrefix()))
		before, evidence := s.outsideLocks(), s.contents(s.JournalPrefix())
		evidence["dev.json.guard"] = before[s.CheckpointKey()]

		status := s.status("damaged")
		assert.Contains(t, status.Problem, culprit)
		refusal := s.fail(ours, "up").Stderr
		assert.Contains(t, refusal, culprit)
		assert.Equal(t, status.Next, printedCommands(refusal))
		assert.Equal(t, before, s.outsideLocks())
		assert.Equal(t, []string{"r0", "r1", "r2", "r3"}, s.Provider.Names())

		discarded := s.succeed(ours.Bare(), s.journalArgs("discard", "--yes")...).Stdout
		assert.Contains(t, discarded, "now missing")
		type stored struct {
			Checkpoint struct{ Latest struct{ Resources any } }
		}
		assert.Equal(t, parseJSON[stored](t, string(imageOf(t, deployed).Objects[s.CheckpointKey()])), parseJSON[stored](t, string(s.object(s.CheckpointKey()))))
		assert.Subset(t, []string{"r2", "r3", "r4"}, s.checkpoint().Pending(apitype.OperationTypeCreating))
		assert.False(t, s.checkpoint().IsGuarded())

		archived := map[string]string{}
		for key, data := range s.contents(".pulumi/backups/project/dev/journal-") {
			assert.Contains(t, discarded, path.Dir(key))
			archived[path.Base(key)] = data
		}
		for key, data := range evidence {
			assert.Equal(t, data, archived[path.Base(key)], "%s is not archived", key)
		}
		s.status("clean")
	})
}

func TestDiscardAsksFirstAndSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)
	before := s.contents("")
	assert.Contains(t, s.fail(ours.Bare(), s.journalArgs("discard")...).Stderr, "pass --yes")
	assert.Positive(t, s.converse(ours.Bare(), "typing", "no\n", s.journalArgs("discard")...).ExitCode)
	assert.Equal(t, before, s.contents(""))

	type discardJSON struct {
		Discarded, Unverified bool
		Archives              []string
		Steps                 []stepJSON
	}
	args := s.journalArgs("discard", "--yes", "--json")
	first := parseJSON[discardJSON](t, s.succeed(ours.Bare(), args...).Stdout)
	assert.True(t, first.Discarded)
	assert.False(t, first.Unverified)
	assert.Len(t, first.Archives, 1)
	assert.Subset(t, first.Steps, append(slices.Clone(scenePending), sceneDone))
	assert.Equal(t, []string{"r0", "r1"}, s.export(upstream).Names())
	assert.False(t, parseJSON[discardJSON](t, s.succeed(ours.Bare(), args...).Stdout).Discarded)
}

func TestALostGuardIsRecoveredFromTheBak(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)
	s.truncate(s.CheckpointKey())
	s.remove(s.CheckpointKey())
	s.fail(ours, "up")

	s.put(s.CheckpointKey(), s.object(s.CheckpointKey()+".bak"))
	assert.Contains(t, s.fail(ours, "up").Stderr, "was put back to what it was")
	for _, command := range s.status("interrupted").Next {
		s.paste(ours.Bare(), command)
	}
	s.assertRecovered()
}

func TestAJournalThatOnlyAnotherCLICanReadIsLeftAlone(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]struct{ old, replacement, advice string }{
		"another fork": {"unfinished-journal-v1", "pulumiJournalingV1", "recover it with the CLI that wrote it"},
		"newer format": {`-v1"],"unfinishedJournal":{"format":1`, `-v2"],"unfinishedJournal":{"format":2`, "upgrade pulumi-journaling"},
	}, func(t *testing.T, c struct{ old, replacement, advice string }) {
		s := stage(t, servers.Files, unfinished)
		s.rewrite(s.CheckpointKey(), c.old, c.replacement)
		before := s.contents("")
		assert.Empty(t, s.status("damaged").Next)
		for _, args := range [][]string{
			{"up"}, s.journalArgs("discard", "--yes"), {"stack", "import", "--force", "--file", s.importable(deployed)},
		} {
			refusal := s.fail(ours, args...).Stderr
			assert.Contains(t, refusal, s.CheckpointKey())
			assert.Contains(t, refusal, c.advice)
		}
		assert.Equal(t, before, s.contents(""))
	})
}

// importable returns a file for `stack import`.
func (s *stack) importable(which scene) string {
	return s.file("import.json", imageOf(s.t, which).Objects[s.CheckpointKey()])
}

func TestACorruptCheckpointIsReplacedByImportingABackup(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.truncate(s.CheckpointKey())
	bak := s.object(s.CheckpointKey() + ".bak")
	assert.Contains(t, s.succeed(ours, "stack", "import", "--file", s.importable(deployed)).Stderr, "damaged checkpoint is kept")
	assert.Equal(t, bak, s.object(s.CheckpointKey()+".bak"))
	s.assertAtRest("r0", "r1")
}
