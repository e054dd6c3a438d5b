package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestAKilledRenameIsFinishedByThePrintedCommand(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]string{"while it copies": ".history.json", "between the two names": "prod.json"}, func(t *testing.T, at string) {
		s, tap := stageTapped(t, deployed)
		s.succeed(ours, "up")
		s.killAtWrite(tap, writeTo(at), ours, "stack", "rename", "prod")
		status := s.fail(ours, "state", "journal", "status", "--all", "--json")
		assert.Equal(t, 21, status.ExitCode)
		assert.Equal(t, 22, s.fail(ours, "state", "verify", "--all").ExitCode)
		refusal := s.fail(waiting(), "stack", "select", "--create", "prod").Stderr
		require.Len(t, printedCommands(refusal), 1)
		assert.Contains(t, status.Stdout, printedCommands(refusal)[0])

		s.paste(ours, printedCommands(refusal)[0])
		s.Name = "prod"
		assert.Empty(t, s.keysWith("", "/dev"))
		assert.FileExists(t, s.ConfigPath())
		assert.Equal(t, []int{3, 2, 1}, numbersOf(s.log()))
		s.succeed(upstream, "preview", "--expect-no-changes")
	})
}

func TestAKilledCopyIsFinishedByThePrintedCommand(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(ours, "up")
	backend, tap := newTappedBackend(t)
	target := s.at(backend)
	s.killAtWrite(tap, writeTo(s.keysWith(".pulumi/history/", ".history.")[1]), ours.With(backend.Env()...), copyArgs(backend)...)
	_, command, found := strings.Cut(target.fail(waiting(), "state", "restore", "--yes", "--stack", s.FullName()).Stderr, "Run:\n")
	require.True(t, found)
	target.paste(ours.Bare(), strings.TrimSpace(command))
	target.assertIsCopyOf(s)
}

func TestAStackThatHasLostItsCheckpointIsNotMadeAgainUnasked(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(ours, "up")
	s.remove(s.CheckpointKey())
	refusal := s.fail(ours, "stack", "select", "--create", "dev").Stderr
	assert.Equal(t, []string{"pulumi state restore --stack " + s.FullName()}, printedCommands(refusal))
	_, afresh, _ := strings.Cut(refusal, "first run `")
	afresh, _, _ = strings.Cut(afresh, "`")
	s.paste(ours, afresh+" --yes")
	s.succeed(ours, "stack", "select", "--create", "dev")
	assert.Empty(t, s.log())
}

func TestEveryCommandJudgesACheckpointAlike(t *testing.T) {
	t.Parallel()
	subtests(t, map[string][3]string{
		"it does not parse":            {`"custom":true`, `"custom":"yes"`, "recover --from-backup"},
		"it fails the integrity check": {`"parent":"urn:pulumi:dev::project::pulumi:pulumi:Stack::project-dev"`, `"parent":"` + urnOf("gone") + `"`, "state repair"},
	}, func(t *testing.T, c [3]string) {
		s := stage(t, servers.Files, deployed)
		s.succeed(ours, "up")
		s.rewrite(s.CheckpointKey(), c[0], c[1])
		for _, args := range [][]string{s.journalArgs("status"), {"state", "journal", "status", "--all"}, {"state", "verify"}} {
			assert.Equal(t, 22, s.fail(ours, args...).ExitCode, args)
		}
		assert.Positive(t, s.run(ours, "up").ExitCode) // Upstream's report of a failed integrity check has a stack trace.
		if c[2] == "state repair" {
			assert.Contains(t, s.fail(ours, s.journalArgs("recover", "--from-backup")...).Stderr, c[2])
		}
		next := parseJSON[statusJSON](t, s.fail(ours, s.journalArgs("status", "--json")...).Stdout).Next
		require.Len(t, next, 1)
		assert.Contains(t, next[0], c[2])
		s.paste(ours, next[0])
		s.succeed(ours, "state", "verify")
		s.assertAtRest("r0", "r1")
	})
}

func TestVerifySaysThatACheckpointWasChangedByHand(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(ours, "up")
	s.rewrite(s.CheckpointKey(), `"id":"r1-1"`, `"id":"r1-9"`)
	assert.Contains(t, s.fail(ours, "state", "verify").Stdout, "changed outside this CLI")
	assert.Contains(t, s.succeed(ours, "state", "diff", "--properties").Stdout, "r1-9")
	s.succeed(ours, "state", "protect", "--yes", urnOf("r0"))
	s.succeed(ours, "state", "verify")
}

func TestOnATerminalRecoverAsksBeforeItTakesACopyThatNoJournalVouchesFor(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(ours, "up")
	s.put(s.CheckpointKey(), nil)
	args := s.journalArgs("recover", "--from-backup")
	assert.NotZero(t, s.converse(ours, "No journal vouches", "no\n", args...).ExitCode)
	assert.Empty(t, s.object(s.CheckpointKey()))
	process, _ := s.startOnTerminal(ours, append(args, "--yes")...)
	require.NoError(t, process.Wait().Err())
	s.assertAtRest("r0", "r1")
}

func TestWithJournalingOffAPendingCreateIsAdoptedOnAStoreWithNoConditions(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, unfinished)
	s.recoverJournal()
	tap.refuse(func(r *http.Request) bool {
		return !isRead(r.Method) && r.Header.Get("If-Match")+r.Header.Get("If-None-Match")+r.Header.Get("X-Amz-Copy-Source-If-Match") != ""
	}, http.StatusNotImplemented, "NotImplemented")
	s.succeed(ours.WithoutJournal(), "refresh", "--import-pending-creates", urnOf("r3"), "--import-pending-creates", "r3-1")
	assert.Contains(t, s.checkpoint().Names(), "r3")
	s.succeed(ours.WithoutJournal(), "refresh")
}

func TestNumbersHoldWhileTheHistoryIsArchived(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	s.succeed(ours, "up")
	s.succeed(ours, "state", "prune", "--keep", "1", "--yes")
	archived := s.keys(".pulumi/history/")
	tap.refuse(func(r *http.Request) bool {
		return r.Method == http.MethodGet && slices.ContainsFunc(archived, func(key string) bool { return strings.HasSuffix(r.URL.Path, key) })
	}, http.StatusForbidden, "InvalidObjectState")
	assert.Contains(t, s.fail(ours, "state", "log").Stderr, "numbers of the stack's versions cannot be read")
	s.succeed(ours, "up")
	s.succeed(ours, "stack", "history", "--page-size", "1")
	tap.set(nil)
	assert.Equal(t, []int{3, 2}, numbersOf(s.log()))
}
