package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var nanoseconds = regexp.MustCompile(`\d{19}`)

// layout lists the backend's keys, with T for each time.
func (s *stack) layout() []string {
	var keys []string
	for _, key := range s.keys("") {
		keys = append(keys, nanoseconds.ReplaceAllString(strings.TrimPrefix(key, ".pulumi/"), "T"))
	}
	return keys
}

func TestAnUpdateLeavesWhatUpstreamsSettingsSay(t *testing.T) {
	t.Parallel()
	type expectation struct {
		setting string
		keys    []string
	}
	history := []string{"history/project/dev/dev-T.checkpoint.json", "history/project/dev/dev-T.history.json", "history/project/dev/dev-versions.idx"}
	always := append([]string{"meta.yaml", "stacks/project/dev.json", "stacks/project/dev.json.bak"}, history...)
	const backup = "backups/project/dev/dev.T.json"
	subtests(t, map[string]expectation{
		"default":    {"", []string{backup}},
		"retained":   {"PULUMI_DIY_BACKEND_RETAIN_CHECKPOINTS=true", []string{backup, "stacks/project/dev.json.T"}},
		"no backups": {"PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS=true", nil},
	}, func(t *testing.T, want expectation) {
		s := stage(t, servers.Files, deployed)
		before := s.object(s.CheckpointKey())
		s.Program = sceneProgram(3)
		s.succeed(ours.With(strings.Fields(want.setting)...), "up")
		found := s.keys(".pulumi/history/")[:2]
		assert.Equal(t, before, s.object(found[0]), "a scene's state is in no version, and becomes one")
		s.remove(found...)

		assert.ElementsMatch(t, slices.Concat(always, want.keys), s.layout())
		s.assertAtRest("r0", "r1", "r2")
		assert.Equal(t, before, s.object(s.CheckpointKey()+".bak"))
		for _, key := range s.keys("") {
			if nanoseconds.MatchString(key) && !strings.Contains(key, ".history.") {
				assert.Equal(t, s.object(s.CheckpointKey()), s.object(key), key)
			}
		}
	})
}

func TestCompressionCanBeSwitchedAndItsCopiesImport(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	for i, step := range []struct{ setting, suffix, magic string }{
		{"PULUMI_DIY_BACKEND_GZIP=true", ".gz", "\x1f\x8b"},
		{"PULUMI_DIY_BACKEND_ZSTD=true", ".zst", "\x28\xb5\x2f\xfd"},
		{"PULUMI_DIY_BACKEND_GZIP=false", "", "{"},
	} {
		s.Program = sceneProgram(3 + i)
		s.succeed(ours.With(step.setting), "up")
		current := slices.DeleteFunc(s.keys(".pulumi/stacks/"), func(key string) bool { return strings.HasSuffix(key, ".bak") })
		require.Equal(t, []string{s.CheckpointKey() + step.suffix}, current)
		assert.True(t, strings.HasPrefix(string(s.object(current[0])), step.magic))
		assert.Equal(t, s.Provider.Names(), s.export(upstream).Names())
	}
	assert.Empty(t, s.keys(".pulumi/journal/"))
	assert.Len(t, parseJSON[[]any](t, s.succeed(upstream, "stack", "history", "--json").Stdout), 4)

	backups, history := s.keys(".pulumi/backups/"), s.keys(".pulumi/history/")
	for _, source := range []struct {
		key, suffix string
		resources   int
	}{
		{backups[0], ".json.gz", 3}, {history[4], ".checkpoint.json.zst", 4}, {s.CheckpointKey() + ".gz.bak", ".bak", 3}, {backups[2], ".json", 5},
	} {
		require.True(t, strings.HasSuffix(source.key, source.suffix), source.key)
		s.succeed(ours, "stack", "import", "--file", s.file("copy", s.object(source.key)))
		assert.Len(t, s.checkpoint().Names(), source.resources, source.key)
	}
	assert.Contains(t, s.succeed(ours, "stack", "import", "--file", s.importable(unfinished)).Stderr, "none of its changes")
	assert.Equal(t, []string{"r0", "r1"}, s.checkpoint().Names())
}

func TestAKilledDestroyRefreshOrImportIsRecovered(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(*stack){
		"destroy": func(s *stack) {
			s.killAt(testbed.Nth(2, testbed.Before(testbed.Delete)), ours, "destroy", "--parallel", "1")
			commands := printedCommands(s.recoverAfterKill("destroy"))
			assert.Len(s.t, s.checkpoint().Names(), 1)
			assert.Equal(s.t, s.Provider.Names(), s.checkpoint().Pending(apitype.OperationTypeDeleting))
			require.Len(s.t, commands, 1)
			s.paste(ours.With("PULUMI_SKIP_CONFIRMATIONS=true"), commands[0])
			s.assertAtRest(s.Provider.Names()...)
		},
		"refresh": func(s *stack) {
			require.NoError(s.t, s.Provider.Change("r0-1", testbed.Values{"drift": "seen"}))
			process, _ := s.startUntil(testbed.Before(testbed.Read, "r1"), ours, "refresh", "--parallel", "4")
			s.awaitCondition(process, func() bool {
				found, err := testbed.Search(s.t.Context(), s.backend, s.JournalPrefix(), "drift")
				return err == nil && len(found) > 0
			})
			process.Kill()
			process.Wait()
			s.recoverAfterKill("refresh")
			assert.Equal(s.t, "seen", s.checkpoint().Resource("r0").Outputs["drift"])
		},
		"import": func(s *stack) {
			s.killAt(testbed.Nth(2, testbed.Before(testbed.Read)), ours, s.importTwo("--parallel", "1")...)
			s.recoverAfterKill("resource-import")
			assert.Len(s.t, s.checkpoint().Names(), 3)
			assert.Len(s.t, s.checkpoint().Pending("importing"), 1)
		},
	}, func(t *testing.T, test func(*stack)) { test(stage(t, servers.Files, deployed)) })
}

func (s *stack) recoverAfterKill(kind string) (report string) {
	s.t.Helper()
	s.remove(s.keys(s.LockPrefix())...)
	report = s.recoverJournal().Stdout
	require.Contains(s.t, report, "from the "+kind+" started by")
	return report
}

func (s *stack) importTwo(flags ...string) []string {
	var resources []string
	for _, name := range []string{"alpha", "beta"} {
		resources = append(resources, `{"type":"`+testbed.ResourceType+`","name":"`+name+`","id":"`+s.Provider.Add(name, nil)+`"}`)
	}
	file := s.file("resources.json", []byte(`{"resources":[`+strings.Join(resources, ",")+`]}`))
	return append([]string{"import", "--yes", "--skip-preview", "--file", file}, flags...)
}

func TestImportGeneratesCode(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]bool{"whole": false, "after a partial failure": true}, func(t *testing.T, betaFails bool) {
		s := stage(t, servers.Files, deployed)
		want := []string{"alpha", "beta", "r0", "r1"}
		if betaFails {
			s.Provider.Fail(testbed.Before(testbed.Read, "beta"), errors.New("out of reach"))
			want = slices.Delete(want, 1, 2)
		}
		result := s.run(ours, s.importTwo("--parallel", "1")...)
		assert.Equal(t, betaFails, result.ExitCode != 0, result)
		assert.Contains(t, result.Stdout, "  alpha:\n    type: testbed:")
		assert.Equal(t, !betaFails, strings.Contains(result.Stdout, "  beta:\n    type: testbed:"))
		assert.Equal(t, want, s.checkpoint().Names())
		assert.Empty(t, s.keys(s.JournalPrefix()))
	})
}

func TestStateStaysDecryptableWhenTheSecretsManagerChanges(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]func(*stack){
		"targeted refresh": func(s *stack) { s.succeed(ours, "refresh", "--target", urnOf("r0")) },
		"killed update": func(s *stack) {
			s.Program = sceneProgram(4)
			s.killAt(testbed.Before(testbed.Create, "r3"), ours, "up", "--target", urnOf("r2"), "--target", urnOf("r3"))
			s.recoverAfterKill("update")
		},
	}, func(t *testing.T, run func(*stack)) {
		s := stage(t, servers.Files, deployed)
		before := s.checkpoint().SecretsProviders
		// With no key in the configuration, the CLI makes a new one.
		require.NoError(t, os.WriteFile(s.ConfigPath(), []byte("secretsprovider: hashivault://another\n"), 0o600))
		run(s)
		assert.NotEqual(t, before, s.checkpoint().SecretsProviders)
		assertPasswordsDecrypt(t, s.export(upstream, "--show-secrets"))
	})
}

func TestRefreshWithTheProgramUploadsTheStateAtMostTwice(t *testing.T) {
	t.Parallel()
	const resources = 130
	s, tap := stageTapped(t, deployed)
	s.Program.Resources = testbed.Resources(resources, testbed.Values{"payload": testbed.Payload(12<<10, 1)})
	s.succeed(ours, "up")
	tap.take()
	s.succeed(ours, "refresh", "--run-program", "--parallel", "16")

	requests, uploaded := tap.take(), int64(0)
	for _, request := range requests {
		uploaded += request.uploaded
	}
	size := int64(len(s.object(s.CheckpointKey())))
	t.Logf("%d requests uploaded %d bytes for a state of %d", len(requests), uploaded, size)
	assert.Less(t, uploaded, size*9/4)
	assert.Less(t, len(requests), resources/2)
}

func TestVerbosity7LogsEachRequestAndASummary(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	s.Program = sceneProgram(3)
	log := s.succeed(ours, "up", "--logtostderr", "-v=7").Stderr

	// A line for deletes covers a batch, and one for a failed write covers the HEAD that checks the failure.
	lines := regexp.MustCompile(`store: (\w+) .* bytes up, \d+ down`).FindAllStringSubmatch(log, -1)
	assert.Regexp(t, fmt.Sprintf(`persistence time: lock .*commit .*history and backup .*; %d requests, \d+ bytes up`, len(lines)), log)
	assert.Len(t,
		slices.DeleteFunc(lines, func(line []string) bool { return line[1] == "delete" }),
		len(slices.DeleteFunc(tap.take(), func(r tapped) bool { return r.method != http.MethodGet && r.method != http.MethodPut })))
	for _, secret := range []string{scenePassword, "test-secret-key"} {
		assert.NotContains(t, log, secret)
	}
}
