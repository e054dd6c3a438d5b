package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// These are habits from upstream that the sequences of the drop-in test do not reach.

func TestAnImportOverAKilledRunMustHaveWhatItMade(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)
	before := s.contents("")
	for range 2 {
		assert.Contains(t, s.fail(ours, "stack", "import", "--file", s.importable(deployed)).Stderr, "lacks 1 resource")
	}
	export := s.succeed(ours, "stack", "export").Stdout
	assert.Equal(t, before, s.contents(""))
	exported, err := testbed.ParseExport([]byte(export))
	require.NoError(t, err)
	assert.Equal(t, []string{"r3", "r4"}, exported.Pending(apitype.OperationTypeCreating))

	edited := s.file("edited.json", []byte(strings.ReplaceAll(export, "::r2", "::renamed")))
	assert.Contains(t, s.succeed(ours, "stack", "import", "--file", edited).Stderr, "Recovered "+s.FullName())
	assert.Equal(t, []string{"r0", "r1", "renamed"}, s.export(upstream).Names())
}

func TestAnExportOfADamagedUpdateSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)
	segment := s.keys(s.JournalPrefix())[1]
	s.flipBit(segment)
	export := s.succeed(ours, "stack", "export")
	assert.Contains(t, export.Stderr, "lacks its changes")
	assert.Contains(t, export.Stderr, segment)
	assert.Contains(t, s.fail(ours, "stack", "import", "--file", s.file("export.json", []byte(export.Stdout))).Stderr, segment)
}

func TestAGuardThatIsPutBackIsTheStateThatItHolds(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]bool{"its journal is gone": true, "the role may not delete": false}, func(t *testing.T, mayDelete bool) {
		s, tap := stageTapped(t, deployed)
		if !mayDelete {
			tap.refuse(func(r *http.Request) bool {
				return r.Method == http.MethodDelete && strings.Contains(r.URL.Path, s.JournalPrefix())
			}, http.StatusForbidden, "AccessDenied")
		}
		s.Program = sceneProgram(3)
		process, gate := s.startUntil(testbed.Before(testbed.Create), ours, "up")
		guard := s.object(s.CheckpointKey())
		gate.Open()
		require.NoError(t, process.Wait().Err())
		s.succeed(ours, "state", "taint", "--yes", urnOf("r0"))
		s.put(s.CheckpointKey(), guard)

		assert.Equal(t, []string{"r0", "r1"}, s.export(ours).Names())
		s.status("interrupted")
		assert.Contains(t, s.succeed(ours, "refresh").Output(), "put back to the state from before it")
		assert.Equal(t, []string{"r0", "r1"}, s.export(upstream).Names())
		s.status("clean")
	})
}

func TestAGuardThatWasKeptAloneNamesTheLikelyCause(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)
	s.remove(s.keys(s.JournalPrefix())...)
	assert.Regexp(t, "a wrapper keeps the checkpoint.*in no record", s.fail(ours, "up").Stderr)
	s.status("damaged")
}

func TestALeftoverSkipCheckpointsLosesNoRun(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	s.Program = sceneProgram(4)
	s.killAt(testbed.Before(testbed.Create, "r3"), ours.SkippingCheckpoints(), "up")
	assert.Equal(t, []string{"r0", "r1", "r2"}, s.export(ours).Names())
}

func TestTheLosersOfARaceToCreateAStackAreToldThatItExists(t *testing.T) {
	t.Parallel()
	backend, tap := newTappedBackend(t)
	s := newStackOn(t, backend, testbed.StackOptions{})
	// No lock is written until all are on their way, so that they meet.
	const racers = 5
	gate := testbed.NewGate()
	tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if writeUnder(".pulumi/locks/")(r) {
			_ = gate.Pass(r.Context())
		}
		store.ServeHTTP(w, r)
	})
	var processes []*testbed.Process
	for range racers {
		processes = append(processes, s.start(ours, "stack", "init", "other", "--secrets-provider", "hashivault://testbed", "--no-select"))
	}
	s.awaitCondition(processes[0], func() bool { return gate.Arrivals() == racers })
	gate.Open()
	winners := 0
	for _, process := range processes {
		if result := process.Wait(); result.ExitCode == 0 {
			winners++
		} else {
			assert.Regexp(t, "stack '.*other' already exists", result.Stderr)
		}
	}
	assert.Equal(t, 1, winners)
	assert.Empty(t, s.keys(".pulumi/locks/"))
}

func TestAStoreThatRemembersDeletedKeysIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	s := stageQuirky(t, servers.RemembersDeletedKeys, unfinished)
	// This takes the lock twice.
	s.succeed(ours, "stack", "import", "--file", s.importable(advanced))
	s.succeed(ours, "stack", "rm", "--yes", "--force", "--preserve-config")
	refusal := s.fail(ours, "stack", "init", "dev").Stderr
	assert.Contains(t, refusal, "Run this one command with "+journalingOff)
	assert.NotContains(t, refusal, "paused")

	s.succeed(ours.WithoutJournal(), "stack", "init", "dev")
	s.Program = sceneProgram(1)
	assert.Empty(t, s.succeed(ours, "up").Stderr)
	assert.Equal(t, []string{"r0"}, s.checkpoint().Names())
}

func TestAnArchivedObjectIsAskedForOnce(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, unfinished)
	segment := s.keys(s.JournalPrefix())[1]
	tap.refuse(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, segment) }, http.StatusForbidden, "InvalidObjectState")
	assert.Contains(t, s.fail(ours, "up").Stderr, "the object is archived")
	asked := 0
	for _, request := range tap.take() {
		if strings.HasSuffix(request.path, segment) {
			asked++
		}
	}
	assert.Equal(t, 1, asked)
}
