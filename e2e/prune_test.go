package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

type pruneJSON struct {
	Removed bool
	Stacks  []struct {
		Stack                          string
		HistoryEntries, Backups, Bytes int
		Keys                           []string
	}
}

// addPast adds the three objects of an update of some days ago, and returns their keys.
func (s *stack) addPast(name string, days int) []string {
	nanos := time.Now().AddDate(0, 0, -days).UnixNano()
	keys := []string{
		fmt.Sprintf(".pulumi/history/project/%s/%[1]s-%d.checkpoint.json", name, nanos),
		fmt.Sprintf(".pulumi/history/project/%s/%[1]s-%d.history.json", name, nanos),
		fmt.Sprintf(".pulumi/backups/project/%s/%[1]s.%d.json", name, nanos),
	}
	for _, key := range keys {
		s.put(key, []byte("{}"))
	}
	return keys
}

func TestPrunePreviewsAsksAndSparesWhatMatters(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.S3, killed)
	s.addOtherStack()
	s.put(".pulumi/backups/project/dev/journal-0123/dev.1.json", []byte("evidence"))
	s.put(s.JournalPrefix()+"00000000000000000000000000000000/0000000003.seg", []byte("fence"))
	spared := s.contents("")
	oldest, old, newest := s.addPast("dev", 100), s.addPast("dev", 50), s.addPast("dev", 40)
	s.addPast("other", 100)
	othersNewest := s.addPast("other", 90)
	before := s.contents("")
	prune := func(flags ...string) []string { return append([]string{"state", "prune"}, flags...) }

	assert.Contains(t, s.fail(ours, prune("--yes")...).Stderr, "say what to keep")
	assert.Contains(t, s.fail(ours, prune("--yes", "--older-than", "30")...).Stderr, `--older-than is "30"`)
	unasked := s.fail(ours, prune("--keep", "1")...)
	assert.Contains(t, unasked.Stdout, "2 history entries and 2 backups to remove")
	assert.Contains(t, unasked.Stderr, "pass --yes")
	plan := parseJSON[pruneJSON](t, s.succeed(ours, prune("--older-than", "60d", "--dry-run", "--json")...).Stdout)
	require.Len(t, plan.Stacks, 1)
	assert.False(t, plan.Removed)
	assert.ElementsMatch(t, oldest, plan.Stacks[0].Keys)
	require.Equal(t, before, s.contents(""))

	require.NoError(t, s.converse(ours, "typing", "prune\n", prune("--keep", "1")...).Err())
	for _, key := range append(oldest, old...) {
		delete(before, key)
	}
	const index, othersIndex = ".pulumi/history/project/dev/dev-versions.idx", ".pulumi/history/project/other/other-versions.idx"
	before[index] = string(s.object(index))
	require.Equal(t, before, s.contents(""))

	assert.True(t, parseJSON[pruneJSON](t, s.succeed(ours.Bare(), prune("--all", "--keep", "0", "--yes", "--json")...).Stdout).Removed)
	want := maps.Clone(spared)
	for _, key := range []string{newest[0], newest[1], othersNewest[0], othersNewest[1]} {
		want[key] = "{}"
	}
	want[index], want[othersIndex] = before[index], string(s.object(othersIndex))
	assert.Equal(t, want, s.contents(""))
}

func TestPruneKnowsTheNamesThatBothCLIsWrite(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(upstream.With("PULUMI_DIY_BACKEND_GZIP=true"), "up")
	s.succeed(ours.With("PULUMI_DIY_BACKEND_ZSTD=true"), "up")
	s.succeed(ours, "up", "--message", "the newest")
	assert.Contains(t, s.succeed(ours, "state", "prune", "--keep", "1", "--yes").Stdout, "Removed 6 objects")

	assert.Len(t, s.keys(".pulumi/backups/"), 1)
	assert.Equal(t, []struct{ Message string }{{"the newest"}},
		parseJSON[[]struct{ Message string }](t, s.succeed(upstream, "stack", "history", "--json").Stdout))
}

func TestNothingUnderAnOldKeyIsLeftByTheAdvisedPrune(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)
	cli := ours.With("PULUMI_DIY_BACKEND_RETAIN_CHECKPOINTS=true")
	assert.Contains(t, s.fail(cli, "state", "prune", "--old-keys", "--yes").Stderr, "unfinished work")
	s.succeed(cli, s.journalArgs("discard", "--yes")...)
	s.put(".pulumi/backups/project/dev/dev.1.json", s.object(s.CheckpointKey())[1:])
	oldKey := s.checkpoint().SecretsProviders.State
	_, advice, found := strings.Cut(s.succeed(cli, "stack", "change-secrets-provider", "hashivault://testbed").Stderr, "with `")
	require.True(t, found)
	rekeyed := s.log()[0].Version
	s.Program = sceneProgram(3)
	s.Program.Resources[2].Name = "late"
	s.killAt(testbed.After(testbed.Create, "late"), cli, "up")
	s.remove(s.keys(s.LockPrefix())...)
	archives := s.keys(".pulumi/backups/project/dev/journal-")
	s.succeed(cli, s.journalArgs("discard", "--yes")...)
	newArchive := slices.DeleteFunc(s.keys(".pulumi/backups/project/dev/journal-"), func(key string) bool { return slices.Contains(archives, key) })
	s.put(s.CheckpointKey()+".bak", imageOf(t, deployed).Objects[s.CheckpointKey()])

	command, _, _ := strings.Cut(advice, "`")
	assert.Contains(t, s.paste(cli, command+" --yes").Stdout, "and 1 archive to remove")
	for key, data := range s.contents("") {
		assert.NotContains(t, data, parseJSON[struct{ EncryptedKey string }](t, string(oldKey)).EncryptedKey, key)
	}
	assert.Equal(t, newArchive, s.keys(".pulumi/backups/project/dev/journal-"))
	assert.Equal(t, []int{rekeyed + 1, rekeyed}, numbersOf(s.log()))
	s.succeed(cli, "state", "verify", "--secrets")
}

func TestVerifyAndPruneCoverARemovedStack(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.succeed(ours, "up")
	s.succeed(ours, "stack", "rm", "--yes", "--force")
	assert.Contains(t, s.succeed(ours.Bare(), "state", "verify", "--all").Stdout, s.FullName()+": ok, removed")
	s.put(s.keysWith(".pulumi/backups/", ".json")[0], []byte("{"))
	assert.Equal(t, 22, s.fail(ours, "state", "verify", "--stack", "dev").ExitCode)

	assert.Contains(t, s.succeed(ours.Bare(), "state", "prune", "--all", "--keep", "0", "--yes").Stdout, "could no longer be restored")
	assert.Empty(t, s.keysWith("", "/dev"))
	assert.Contains(t, s.fail(ours, "state", "verify", "--stack", "dev").Stderr, "no stack named")
}
