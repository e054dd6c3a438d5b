package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

type statusJSON struct {
	Stack, Status, Problem string
	Journal                *journalJSON
	Locks                  []struct {
		Key, Holder, User, Host string
		PID                     int
	}
	Next []string
}

// status asks outside the project's folder, and checks the exit code against the answer.
func (s *stack) status(want string) statusJSON {
	s.t.Helper()
	result := s.run(ours.Bare(), s.journalArgs("status", "--json")...)
	status := parseJSON[statusJSON](s.t, result.Stdout)
	require.Equal(s.t, want, status.Status, result)
	assert.Equal(s.t, map[string]int{"clean": 0, "running": 20, "interrupted": 21, "damaged": 22}[want], result.ExitCode)
	assert.Empty(s.t, result.Stderr)
	return status
}

func TestStatusOfAKilledRunGivesCommandsThatWork(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, killed)

	status := s.status("interrupted")
	host, err := os.Hostname()
	require.NoError(t, err)
	require.NotNil(t, status.Journal)
	require.Len(t, status.Locks, 1)
	assert.Positive(t, status.Journal.PID)
	assert.Equal(t, "gone", status.Locks[0].Holder)
	assert.Equal(t, journalJSON{
		Kind: "update", Host: host, User: status.Locks[0].User, PID: status.Journal.PID, Resources: 5, PendingOperations: 2,
		Epoch: status.Journal.Epoch, StartedAt: status.Journal.StartedAt, Entries: status.Journal.Entries,
	}, *status.Journal)
	assert.Contains(t, s.keys(s.JournalPrefix())[0], "/"+status.Journal.Epoch+"/")
	assert.GreaterOrEqual(t, status.Journal.Entries, 4)
	started, err := time.Parse(time.RFC3339, status.Journal.StartedAt)
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now(), started, time.Hour)

	assert.Empty(t, tap.takeWrites())

	require.Len(t, status.Next, 1)
	s.paste(ours.Bare(), status.Next[0])
	s.assertRecovered()
	assert.Equal(t, []string{"pulumi state pending resolve --yes --stack " + s.FullName()}, s.status("clean").Next)
}

func TestStatusOfEveryStack(t *testing.T) {
	t.Parallel()
	s := newProject(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{})
	all := []string{"state", "journal", "status", "--all", "--json"}
	assert.JSONEq(t, "[]", s.succeed(ours.Bare(), all...).Stdout)

	require.NoError(t, s.Restore(t.Context(), imageOf(t, unfinished), s.backend))
	clean := imageOf(t, deployed).Objects[s.CheckpointKey()]
	s.put(".pulumi/stacks/another/clean.json", clean)
	s.put(".pulumi/stacks/project/held.json", clean)
	s.put(".pulumi/locks/organization/project/held/empty.json", nil)
	s.put(".pulumi/stacks/project/broken.json", clean[:100])

	result := s.run(ours.Bare(), all...)
	assert.Equal(t, 22, result.ExitCode)
	var got []string
	for _, status := range parseJSON[[]statusJSON](t, result.Stdout) {
		got = append(got, status.Stack+" "+status.Status)
	}
	assert.Equal(t, []string{
		"organization/another/clean clean", "organization/project/broken damaged",
		"organization/project/dev interrupted", "organization/project/held running",
	}, got)

	missing := s.fail(ours.Bare(), "state", "journal", "status", "--stack", "organization/project/missing")
	assert.Equal(t, 6, missing.ExitCode)
}

func TestStatusAndShowBesideALiveRun(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.S3, deployed)
	s.Program = sceneProgram(4)
	process, gate := s.startUntil(testbed.Before(testbed.Create, "r3"), ours, "up")

	status := s.status("running")
	require.Len(t, status.Locks, 1)
	assert.Equal(t, "alive", status.Locks[0].Holder)
	assert.Empty(t, status.Next)
	shown := parseJSON[replayJSON](t, s.succeed(ours.Bare(), s.journalArgs("show", "--json")...).Stdout)
	assert.Equal(t, []stepJSON{sceneDone, scenePending[0]}, shown.Steps)
	assert.Contains(t, s.fail(ours.Bare(), s.journalArgs("recover")...).Stderr, "its holder still renews it")
	assert.Contains(t, s.fail(ours.Bare(), s.journalArgs("discard", "--yes")...).Stderr, lockedMessage)

	gate.Open()
	require.NoError(t, process.Wait().Err())
	s.assertAtRest("r0", "r1", "r2", "r3")
}

func TestShowOnlyReadsAndItsFileImports(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, unfinished)
	tap.refuse(anyWrite, http.StatusForbidden, "AccessDenied")

	// This CLI has the key, so it could show a secret.
	file := filepath.Join(s.Dir, "replayed.json")
	result := s.succeed(ours, "state", "journal", "show", "--json", "--file", file)
	assert.Empty(t, tap.takeWrites())
	shown := parseJSON[replayJSON](t, result.Stdout)
	assert.Contains(t, shown.Steps, sceneDone)
	assert.ElementsMatch(t, scenePending, shown.Pending)
	assert.NotContains(t, result.Output(), scenePassword)
	assertPrivateAndEncrypted(t, file)

	elsewhere := stage(t, servers.Files, deployed)
	elsewhere.succeed(upstream, "stack", "import", "--file", file)
	state := elsewhere.export(upstream, "--show-secrets")
	assert.Equal(t, []string{"r0", "r1", "r2"}, state.Names())
	assertPasswordsDecrypt(t, state)
	assert.Contains(t, elsewhere.fail(ours, "state", "journal", "show", "--file", file).Stderr, "no unfinished update")
}

func assertPrivateAndEncrypted(t *testing.T, file string) {
	t.Helper()
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Contains(t, string(data), `"ciphertext"`)
	assert.False(t, testbed.Reveals(data, scenePassword))
}

// assertPasswordsDecrypt takes an export made with --show-secrets.
func assertPasswordsDecrypt(t *testing.T, state testbed.State) {
	t.Helper()
	require.NotEmpty(t, state.Names())
	for _, name := range state.Names() {
		secret, _ := state.Resource(name).Outputs["password"].(map[string]any)
		assert.Equal(t, `"`+scenePassword+`"`, secret["plaintext"], name)
	}
}

func TestNamesStayTextOnTheTerminalAndInTheShell(t *testing.T) {
	t.Parallel()
	const name = "-a\x1b[2J\u202e\u009b<{%fg 1%}> it's $(touch ran)"
	s := stage(t, servers.Files, deployed)
	s.Program.Resources = append(s.Program.Resources,
		testbed.Resource{Name: "group", IsComponent: true}, testbed.Resource{Name: name, Parent: "group"})
	s.killAt(testbed.After(testbed.Create, name), ours, "up")
	s.remove(s.keys(s.LockPrefix())...)

	var output string
	for _, args := range [][]string{{"show", "--json"}, {"show"}, {"recover"}} {
		output = s.succeed(ours.Bare(), append(s.journalArgs(args...), "--color=always")...).Output()
		assert.Contains(t, output, "touch ran")
		assert.False(t, strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), "%q", output)
	}

	for _, args := range [][]string{{"list", "--json"}, {"list"}, {"resolve", "--yes"}, {"adopt", "--yes", "--", name, name + "-1"}} {
		output = s.run(resolving(), append([]string{"state", "pending", "--color=always"}, args...)...).Output()
		assert.Contains(t, output, "touch ran")
		assert.False(t, strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), "%q", output)
	}
	assert.NoFileExists(t, filepath.Join(s.Dir, "ran"))
	s.succeed(ours, "up")
	s.assertAtRest(name, "r0", "r1")
	assert.Equal(t, name+"-1", string(s.checkpoint().Resource(name).ID), "the program should have found what was adopted")
}
