package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

type loggedVersion struct {
	Version                                  int
	User, Host, Command, Kind, Result, CIJob string
	Message, ErrorsLocked                    string
	ResourceChanges                          map[string]int
	Steps                                    []struct{ Operation, Outcome, URN string }
	Changes                                  []stateChange
	Errors                                   []struct{ URN, Message string }
}

type stateChange struct {
	Op, URN string
	Fields  []string
}

type stateDiff struct {
	Changes       []stateChange
	SecretsUnsure bool
}

func (s *stack) log(flags ...string) []loggedVersion {
	s.t.Helper()
	args := append([]string{"state", "log", "--json", "--stack", s.FullName()}, flags...)
	return parseJSON[[]loggedVersion](s.t, s.succeed(ours.Bare(), args...).Stdout)
}

func numbersOf(versions []loggedVersion) (numbers []int) {
	for _, v := range versions {
		numbers = append(numbers, v.Version)
	}
	return numbers
}

func (s *stack) history(cli testbed.CLI) []loggedVersion {
	s.t.Helper()
	return parseJSON[[]loggedVersion](s.t, s.succeed(cli, "stack", "history", "--json").Stdout)
}

// keysWith lists the keys under a prefix that hold some text.
func (s *stack) keysWith(prefix, text string) []string {
	return slices.DeleteFunc(s.keys(prefix), func(key string) bool { return !strings.Contains(key, text) })
}

func TestEveryWriteIsAVersionThatCanBeShownAndRestored(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(upstream, "up", "--config", "colour=blue")
	before := s.contents("")
	assert.Equal(t, []int{1}, numbersOf(s.history(ours)))
	assert.Equal(t, before, s.contents(""), "looking writes no index")

	s.Program = sceneProgram(3)
	s.succeed(ours, "up")
	s.succeed(ours.With("GITHUB_ACTIONS=true", "GITHUB_RUN_ID=77", "GITHUB_REPOSITORY=a/b"), "state", "delete", "--yes", urnOf("r1"))
	versions := s.log("--since", "1h")
	require.Equal(t, []int{3, 2, 1}, numbersOf(versions))
	assert.Equal(t, []string{"pulumi state delete", "pulumi up", ""}, []string{versions[0].Command, versions[1].Command, versions[2].Command})
	assert.Equal(t, map[string]int{"delete": 1}, versions[0].ResourceChanges)
	assert.Contains(t, versions[0].CIJob, "77")
	assert.NotEmpty(t, versions[0].Host)
	assert.Equal(t, []int{3, 1}, numbersOf(s.log("--urn", urnOf("r1"))))
	assert.Equal(t, []int{3, 2, 0}, numbersOf(s.history(upstream)))
	require.NoError(t, os.Remove(s.ConfigPath()))
	s.succeed(upstream, "config", "refresh")
	assert.Equal(t, "blue\n", s.succeed(upstream, "config", "get", "colour").Stdout, "an edit carries the configuration forward")

	assert.Equal(t, []string{"r0", "r1", "r2"}, s.export(ours, "--version", "2").Names())
	assert.Contains(t, s.fail(ours, "stack", "export", "--version", "9").Stderr, "the newest is 3")
	diff := s.succeed(ours, "state", "diff", "1", "--properties").Stdout
	t.Log(diff)
	assert.Contains(t, diff, "1 added, 0 changed, 1 removed")
	assert.Contains(t, diff, "[secret]")
	assert.NotContains(t, diff, scenePassword)

	before = s.contents("")
	unasked := s.fail(ours, "state", "restore", "--version", "1")
	assert.Contains(t, unasked.Stdout, "1 live resource would stop being managed, and stay in the cloud:\n  "+urnOf("r2"))
	assert.Contains(t, unasked.Stdout, "The cloud is not rolled back")
	assert.Contains(t, s.fail(ours, "state", "restore", "--yes").Stderr, "say which version")
	assert.Equal(t, before, s.contents(""))
	assert.Contains(t, s.succeed(ours.Bare(), "state", "restore", "--version", "2", "--yes", "--stack", s.FullName()).Stdout, "as version 4")
	s.assertAtRest("r0", "r1", "r2")
}

func TestAFailedRunKeepsItsStepsAndItsErrorsEncrypted(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(3)
	s.Provider.Fail(testbed.Before(testbed.Create, "r2"), fmt.Errorf("the quota is spent"))
	s.fail(ours, "up")
	for key, data := range s.contents("") {
		assert.NotContains(t, data, "quota", key)
	}
	v := parseJSON[loggedVersion](t, s.succeed(ours, "state", "log", "--version", "2", "--json").Stdout)
	assert.Equal(t, "failed", v.Result)
	assert.Contains(t, v.Steps, struct{ Operation, Outcome, URN string }{"create", "failed", urnOf("r2")})
	require.NotEmpty(t, v.Errors)
	assert.Contains(t, v.Errors[0].Message, "the quota is spent")
	assert.Contains(t, s.succeed(ours.Bare(), "state", "log", "--version", "2", "--stack", s.FullName()).Stdout, "the key is not at hand")
}

func TestAVersionFromBeforeARenameAndANewPassphraseIsRestored(t *testing.T) {
	t.Parallel()
	backend, tap := newTappedBackend(t)
	s := newStackOn(t, backend, testbed.StackOptions{UsePassphrase: true})
	s.Program = sceneProgram(2)
	s.succeed(ours, "config", "set", "--secret", "token", "t0ken")
	s.succeed(ours, "up")
	s.succeed(ours, "stack", "tag", "set", "team", "storage")

	cmd := s.Command(ours, "stack", "change-secrets-provider", "passphrase")
	cmd.Stdin = strings.NewReader("new phrase\n")
	tap.take()
	process, err := testbed.Start(t.Context(), cmd)
	require.NoError(t, err)
	changed := process.Wait()
	require.NoError(t, changed.Err())
	assert.Contains(t, changed.Stderr, "stay encrypted with the old key")
	requests := tap.take()
	isLock := func(r tapped) bool { return strings.Contains(r.path, s.LockPrefix()) }
	unlock := slices.IndexFunc(requests, func(r tapped) bool { return isLock(r) && r.method == http.MethodDelete })
	lock := slices.IndexFunc(requests, func(r tapped) bool { return isLock(r) && r.method == http.MethodPut })
	require.Less(t, lock, unlock)
	for i, r := range requests {
		if strings.HasSuffix(r.path, s.CheckpointKey()) {
			assert.True(t, lock < i && i < unlock, "%v is outside the one holding of the lock", r)
		}
	}

	cli := ours.With("PULUMI_CONFIG_PASSPHRASE=new phrase")
	s.succeed(cli, "stack", "rename", "prod")
	s.Name = "prod"
	assert.Empty(t, s.keysWith("", "/dev"), "nothing stays under the old name")
	assert.Len(t, s.keys(".pulumi/backups/project/prod/prod."), 1)
	assert.Equal(t, "storage\n", s.succeed(cli, "stack", "tag", "get", "team").Stdout)

	old := []string{"--old-passphrase-file", s.file("old", []byte(testbed.Passphrase+"\r\n"))}
	unsure := parseJSON[stateDiff](t, s.succeed(cli, "state", "diff", "1", "--json").Stdout)
	assert.True(t, unsure.SecretsUnsure)
	assert.Len(t, unsure.Changes, 2)
	assert.Empty(t, parseJSON[stateDiff](t, s.succeed(cli, append([]string{"state", "diff", "1", "--json"}, old...)...).Stdout).Changes)
	for _, wrong := range []testbed.CLI{cli, ours} {
		unchecked := s.fail(wrong, "state", "verify", "--secrets")
		assert.Equal(t, 1, unchecked.ExitCode, "a key that is not at hand is no damage")
		assert.Contains(t, unchecked.Stderr, "--old-passphrase-file")
	}
	s.succeed(cli, append([]string{"state", "verify", "--secrets"}, old...)...)
	assert.Contains(t, s.fail(cli, "state", "restore", "--version", "1", "--yes").Stderr, "--old-passphrase-file")
	s.succeed(cli, append([]string{"state", "restore", "--version", "1", "--yes"}, old...)...)

	stock := upstream.With(cli.Env...)
	assertPasswordsDecrypt(t, s.export(stock, "--show-secrets"))
	assert.Contains(t, s.succeed(stock, "stack", "history", "--json", "--show-secrets", "--page-size", "1").Stdout, "t0ken")
	s.succeed(stock, "preview", "--expect-no-changes")
}

func TestARemovedStackComesBackByThePrintedCommand(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(ours, "config", "set", "--secret", "token", "t0ken")
	s.succeed(ours, "up")
	s.succeed(ours, "stack", "tag", "set", "team", "storage")
	_, advice, found := strings.Cut(s.succeed(ours, "stack", "rm", "--yes", "--force").Stderr, "run `")
	require.True(t, found)
	assert.Empty(t, s.keys(".pulumi/history/"))
	assert.NoFileExists(t, s.ConfigPath())

	command, _, _ := strings.Cut(advice, "`")
	assert.Contains(t, s.paste(ours, command+" --yes").Stdout, "as version 3")
	s.assertAtRest("r0", "r1")
	assert.Equal(t, "t0ken\n", s.succeed(upstream, "config", "get", "token").Stdout)
	assert.Equal(t, "storage\n", s.succeed(upstream, "stack", "tag", "get", "team").Stdout)
}

func TestNoCopyFromBeforeAMoveIsPutBack(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(ours, "up")
	s.succeed(ours, "stack", "init", "other", "--secrets-provider", "hashivault://testbed")
	s.succeed(ours, "state", "move", "--yes", "--source", "dev", "--dest", "other", urnOf("r1"))
	assert.Len(t, s.keysWith(".pulumi/history/project/other/", ".history."), 1)
	// As a tool that copies a backend would, this makes the state from before the move the last to be stored.
	s.put(s.CheckpointKey()+".bak", s.object(s.CheckpointKey()+".bak"))
	s.put(s.CheckpointKey(), nil)
	s.succeed(ours, s.journalArgs("recover", "--from-backup")...)
	assert.Equal(t, []string{"r0"}, s.checkpoint().Names())
	assert.Equal(t, []int{4, 3, 2, 1}, numbersOf(s.log()))

	for _, key := range s.keysWith(".pulumi/history/project/dev/", ".checkpoint.")[2:] {
		s.put(key, []byte("{"))
	}
	s.put(s.CheckpointKey(), nil)
	s.fail(ours, s.journalArgs("recover", "--from-backup")...)
	assert.Contains(t, s.fail(ours, "state", "restore", "--yes").Stderr, "from before a `pulumi state move`")
	assert.Contains(t, s.fail(ours, "state", "restore", "--version", "2", "--yes").Stderr, "(id r1-1) is in organization/project/other")
	assert.Contains(t, s.succeed(ours, "state", "restore", "--version", "2", "--yes", "--allow-shared").Stdout, "Version 3 was a `pulumi state move`")

	before := s.contents("")
	verified := s.fail(ours.Bare(), "state", "verify", "--all", "--json")
	assert.Equal(t, 22, verified.ExitCode)
	report := parseJSON[struct {
		Stacks []struct{ Problems []struct{ Key string } }
		Shared []struct{ Stacks []string }
	}](t, verified.Stdout)
	require.Len(t, report.Stacks, 2)
	assert.Len(t, report.Stacks[0].Problems, 2)
	assert.Empty(t, report.Stacks[1].Problems)
	assert.Equal(t, []struct{ Stacks []string }{{[]string{s.FullName(), "organization/project/other"}}}, report.Shared)
	assert.Equal(t, before, s.contents(""))

	s.remove(s.keys(".pulumi/history/project/dev/")...)
	s.remove(s.keys(".pulumi/backups/project/dev/")...)
	assert.Equal(t, 24, s.fail(ours.Bare(), "state", "verify", "--all").ExitCode)
}

func TestUpstreamsNewestCopyIsPutBackAndARemovedStacksIsNot(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(3)
	s.succeed(upstream, "up")
	last, bak := s.object(s.CheckpointKey()), s.CheckpointKey()+".bak"

	// A removal that was cut short looks the same as this, so nothing is advised that does not ask.
	s.put(bak, last)
	s.remove(s.CheckpointKey())
	assert.Contains(t, s.fail(ours, s.journalArgs("status")...).Stderr, "pulumi state restore --stack")
	assert.Contains(t, s.fail(ours, "state", "verify", "--all").Stdout, "it is missing")

	// As a tool that copies a backend would, this makes an older state the last to be stored.
	s.put(bak, imageOf(t, deployed).Objects[s.CheckpointKey()])
	assert.Len(t, s.followAdvice(), 1)
	s.assertAtRest("r0", "r1", "r2")
	s.remove(s.CheckpointKey())
	s.put(bak, imageOf(t, deployed).Objects[s.CheckpointKey()])
	assert.NotContains(t, s.succeed(ours, "state", "restore", "--yes", "--stack", s.FullName()).Stderr, "warning")
	assert.Equal(t, map[string]int{"create": 4}, s.log()[0].ResourceChanges)

	s.succeed(upstream, "stack", "rm", "--yes", "--force", "--preserve-config")
	s.succeed(upstream, "stack", "init", "dev", "--secrets-provider", "hashivault://testbed")
	s.put(s.CheckpointKey(), nil)
	assert.Contains(t, s.fail(ours, s.journalArgs("recover", "--from-backup")...).Stderr, "removed or renamed")
	assert.Empty(t, s.object(s.CheckpointKey()))
	assert.Contains(t, s.succeed(ours, "state", "restore", "--yes").Stdout, "from before a removal")
	s.assertAtRest("r0", "r1", "r2")
}

func TestARoleThatCannotReachTheBackupsStillRenames(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(*http.Request) string{
		"list": func(r *http.Request) string { return r.URL.Query().Get("prefix") },
		"copy": func(r *http.Request) string { return r.URL.Path },
	}, func(t *testing.T, target func(*http.Request) string) {
		s, tap := stageTapped(t, deployed)
		s.succeed(ours, "up")
		backups := s.contents(".pulumi/backups/project/dev/")
		require.NotEmpty(t, backups)
		tap.refuse(func(r *http.Request) bool { return strings.Contains(target(r), ".pulumi/backups/") }, http.StatusForbidden, "AccessDenied")
		renamed := s.succeed(ours.With("PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS=true"), "stack", "rename", "prod")
		assert.Contains(t, renamed.Stderr, "backups stay under the old name")
		tap.set(nil)
		s.Name = "prod"
		assert.Equal(t, []int{3, 2, 1}, numbersOf(s.log()))
		assert.Equal(t, backups, s.contents(".pulumi/backups/project/dev/"))
	})
}

func TestOneBadStackHidesNoOther(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	const empty, forbidden = ".pulumi/stacks/project/empty.json", ".pulumi/stacks/project/forbidden.json"
	s.put(empty, nil)
	s.put(forbidden, s.object(s.CheckpointKey()))
	tap.refuse(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, forbidden) }, http.StatusForbidden, "AccessDenied")

	listed := s.succeed(ours, "stack", "ls", "--json")
	assert.Len(t, parseJSON[[]any](t, listed.Stdout), 3)
	assert.Contains(t, listed.Stderr, "organization/project/empty cannot be read")
	assert.Contains(t, listed.Stderr, "organization/project/forbidden cannot be read")
	assert.Equal(t, []struct{ Status string }{{"clean"}, {"damaged"}, {"damaged"}},
		parseJSON[[]struct{ Status string }](t, s.fail(ours, "state", "journal", "status", "--all", "--json").Stdout))

	s.fail(ours, "stack", "rm", "--yes", "--stack", "empty")
	s.succeed(ours, "stack", "rm", "--yes", "--force", "--stack", "empty")
	assert.Empty(t, s.keys(empty))

	stray := s.file("export.json", []byte("{\n  \"version\": 3,\n  \"deployment\": {},\n}\n"))
	assert.Contains(t, s.fail(ours, "stack", "import", "--file", stray).Stderr, "line 4, column 1")
}

func TestALongHistoryCostsAnUpdateFewRequests(t *testing.T) {
	t.Parallel()
	const entries = 3000
	s, tap := stageTapped(t, deployed)
	start := time.Now().AddDate(-1, 0, 0).UnixNano()
	for i := range int64(entries) {
		for _, kind := range []string{"history", "checkpoint"} {
			s.put(fmt.Sprintf(".pulumi/history/project/dev/dev-%d.%s.json", start+i, kind), []byte("{}"))
		}
	}
	// The first lists the folder, in six pages, asks three entries for a number, and gives the stack its lineage and
	// its state a version.
	for i, most := range []int{14, 3} {
		tap.take()
		log := s.succeed(ours, "up", "--logtostderr", "-v=7").Stderr
		requests := tap.take()
		lists := strings.Count(log, "store: list ") - strings.Count(log, "store: list .pulumi/history/")
		extra := len(slices.DeleteFunc(requests, func(r tapped) bool {
			isList := r.method == http.MethodGet && !strings.Contains(r.path, ".pulumi/")
			return !isList && !strings.HasSuffix(r.path, ".idx") && (r.method != http.MethodGet || !strings.Contains(r.path, "/history/"))
		})) - lists
		t.Logf("update %d made %d requests for its number", i+1, extra)
		assert.LessOrEqual(t, extra, most)
		assert.Positive(t, extra)
	}
	assert.Equal(t, []int{entries + 3, entries + 2, entries + 1}, numbersOf(s.log("--limit", "3")))
}

func TestARoleThatCannotSeeTheHistoryStillUpdates(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	s.succeed(ours, "up")
	tap.refuse(func(r *http.Request) bool {
		return isRead(r.Method) && strings.Contains(r.URL.Path+r.URL.Query().Get("prefix"), ".pulumi/history/")
	}, http.StatusForbidden, "AccessDenied")
	assert.NotContains(t, s.succeed(ours, "up", "--message", "blind").Output(), "warning")
	tap.set(nil)
	versions := s.log()
	assert.Equal(t, []int{3, 2, 1}, numbersOf(versions))
	assert.Equal(t, "blind", versions[0].Message)
}
