package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const journalingOff = "PULUMI_DIY_BACKEND_JOURNALING=false"

func stageQuirky(t *testing.T, quirks servers.S3Quirks, which scene) *stack {
	t.Helper()
	return stageOn(t, newBackend(t, servers.S3, servers.Options{Intercept: quirks.Intercept}), which)
}

// newMinIO skips the test only where it is told to. `make test` does that if MinIO cannot be installed, and never in CI.
func newMinIO(t *testing.T, options servers.Options) *servers.MinIOBackend {
	t.Helper()
	if !slices.Contains(servers.Kinds(), servers.MinIO) {
		require.NotEmpty(t, os.Getenv("TEST_WITHOUT_MINIO"), "MinIO is not installed: run `make servers`, or set TEST_WITHOUT_MINIO=true")
		t.Skip("MINIO IS NOT INSTALLED") //nolint:forbidigo // `make test` lists it at its end.
	}
	return newBackend(t, servers.MinIO, options).(*servers.MinIOBackend)
}

// assertBlamesTheStore runs a command that must refuse the store once, and change nothing.
func (s *stack) assertBlamesTheStore(args ...string) {
	s.t.Helper()
	before, things := s.contents(""), s.Provider.Things()
	output := s.fail(ours, args...).Output()
	assert.Equal(s.t, 1, strings.Count(output, journalingOff), output)
	assert.Regexp(s.t, "the store does not honour|not supported by this store", output)
	assert.NotRegexp(s.t, "another (writer|process)", output)
	assert.Equal(s.t, before, s.contents(""))
	assert.Equal(s.t, things, s.Provider.Things())
}

func TestTheDoctorsVerdictOnEachQuirkIsWhatUpDoes(t *testing.T) {
	t.Parallel()
	const create, stale, absent, copied = "create on a present key", "replace on a stale version",
		"replace on an absent key", "copy of a stale version"
	const deleted = "delete of a stale version"
	type quirk struct {
		quirks  servers.S3Quirks
		verdict string
		faults  []string
	}
	subtests(t, map[string]quirk{
		"ignores conditions":    {servers.IgnoresConditions, "journaling-off", []string{create, stale, absent, deleted}},
		"ignores If-None-Match": {servers.IgnoresIfNoneMatch, "journaling-off", []string{create}},
		"ignores If-Match":      {servers.IgnoresIfMatch, "journaling-off", []string{stale, absent, deleted}},
		"ignores and throttles": {
			servers.IgnoresConditions | servers.ThrottlesEachKey, "journaling-off", []string{create, stale, absent, deleted},
		},
		"rejects conditions": {servers.RejectsConditions, "journaling-off", []string{
			create, stale, absent, deleted, "create on an absent key", "replace on the current version",
		}},
		"versioned Ceph 16": {servers.VersionedCeph16, "journaling-off", []string{
			create, copied, "replace on the current version", "delete of the current version", "versioning",
		}},
		"throttles":               {servers.ThrottlesEachKey, "ready", nil},
		"If-Match on absent keys": {servers.IgnoresIfMatchOnAbsentKey, "ready", []string{absent}},
		"copies any version":      {servers.IgnoresCopyCondition, "ready", []string{copied}},
		"no conditional deletes":  {servers.RejectsConditionalDeletes, "ready", []string{deleted}},
		"bare ETags":              {servers.MatchesOnlyBareETags, "ready", nil},
		"weak ETags":              {servers.WeakensETags, "ready", nil},
		"Object Lock":             {servers.RequiresChecksums, "ready", nil},
		"no copies or batches":    {servers.RejectsCopies | servers.RejectsBatchDeletes, "ready", nil},
	}, func(t *testing.T, c quirk) {
		s := stageQuirky(t, c.quirks, deployed)
		found := s.diagnose(ours)
		assert.Equal(t, c.verdict, found.Verdict)
		assert.ElementsMatch(t, c.faults, found.faults())
		for quirk, note := range map[servers.S3Quirks]string{
			servers.MatchesOnlyBareETags: "ETags", servers.RequiresChecksums: "checksums", servers.RejectsBatchDeletes: "DeleteObjects",
		} {
			assert.Equal(t, c.quirks&quirk != 0, slices.Contains(found.named("ok"), note), note)
		}

		s.Program = sceneProgram(3)
		cli := ours
		if found.Verdict != "ready" {
			s.assertBlamesTheStore("up")
			cli = ours.WithoutJournal()
		}
		assert.NotContains(t, s.succeed(cli, "up").Output(), "warning")
		s.assertAtRest("r0", "r1", "r2")
		assert.Empty(t, s.keys(".pulumi/journal/"))
		assert.Equal(t, s.object(s.CheckpointKey()), s.object(slices.Max(s.keysWith(".pulumi/history/", ".checkpoint.json"))))
	})
}

func TestAStackIsRemovedFromAStoreThatRejectsConditionalDeletes(t *testing.T) {
	t.Parallel()
	s := stageQuirky(t, servers.RejectsConditionalDeletes, deployed)
	assert.NotContains(t, s.succeed(ours, "stack", "rm", "--yes", "--force").Output(), "warning")
	assert.NotContains(t, s.keys(".pulumi/stacks/"), s.CheckpointKey())
}

// This quirk alone passes the check of conditions, and shows at the first write of the checkpoint.
func TestAStoreThatFailsEveryReplaceIsBlamed(t *testing.T) {
	t.Parallel()
	s := stageQuirky(t, servers.FailsEveryIfMatch, deployed)
	assert.Equal(t, "journaling-off", s.diagnose(ours).Verdict)
	s.Program = sceneProgram(3)
	output := s.fail(ours, "up").Output()
	assert.Contains(t, output, "it refuses a conditional write whose condition is true")
	assert.Contains(t, output, journalingOff)
	assert.NotRegexp(t, "another (writer|process)", output)
	s.assertAtRest("r0", "r1")
}

func TestEveryCommandThatWritesRefusesVersionedCeph(t *testing.T) {
	t.Parallel()
	s := stageQuirky(t, servers.VersionedCeph16, deployed)
	for _, args := range [][]string{
		{"stack", "init", "other", "--secrets-provider", "hashivault://testbed"},
		{"stack", "import", "--file", s.importable(advanced)},
		{"stack", "rename", "other"},
		{"stack", "rm", "--yes", "--force"},
		{"state", "protect", "--yes", urnOf("r1")},
		{"destroy"},
	} {
		s.assertBlamesTheStore(args...)
	}
	assert.NoFileExists(t, filepath.Join(s.Dir, "Pulumi.other.yaml"))

	// Versioning may have been turned on since the crash.
	s = stageQuirky(t, servers.VersionedCeph16, unfinished)
	s.assertBlamesTheStore(s.journalArgs("recover", "--yes")...)
}

func TestObjectLockAndVersioningOnMinIO(t *testing.T) {
	t.Parallel()
	backend := newMinIO(t, servers.Options{})
	require.NoError(t, backend.LockObjects(t.Context()))
	require.NoError(t, backend.SetLifecycle(t.Context(), documentedJSON(t, "README.md", "NoncurrentDays")))
	s := newStackOn(t, backend, testbed.StackOptions{})
	found := s.diagnose(ours)
	assert.Equal(t, "ready", found.Verdict)
	assert.Contains(t, found.named("warning"), "versioning")
	s.Program = sceneProgram(2)
	s.succeed(ours, "up")
	s.assertAtRest("r0", "r1")
}

func TestMinIOBringsBackNeitherALockNorAStack(t *testing.T) {
	t.Parallel()
	t.Run("a cancelled lock", func(t *testing.T) {
		t.Parallel()
		tap := &tap{}
		s := stageOn(t, newMinIO(t, servers.Options{Intercept: tap.intercept}), deployed)
		s.Program = sceneProgram(4)
		process, gate := s.startUntil(testbed.Before(testbed.Create, "r2"), ours.With("PULUMI_DIY_BACKEND_LOCK_LEASE=1s"), "up")

		// The lock goes just before the first request of a renewal, and the next request shows how that one ended.
		var mu sync.Mutex
		midRenewal, requestsSince := true, 0
		tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			mu.Lock()
			defer mu.Unlock()
			if strings.Contains(r.URL.Path, s.LockPrefix()) {
				if !midRenewal {
					if requestsSince++; requestsSince == 1 {
						s.remove(s.keys(s.LockPrefix())...)
					}
				}
				midRenewal = midRenewal && r.Method != http.MethodPut
			}
			store.ServeHTTP(w, r)
		})
		s.awaitCondition(process, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return requestsSince > 1
		})
		assert.Empty(t, s.keys(s.LockPrefix()))
		gate.Open()
		result := process.Wait()
		assert.Contains(t, result.Output(), "lost the stack's lock")
		assert.NotContains(t, s.Provider.Names(), "r3")
	})
	t.Run("a removed stack", func(t *testing.T) {
		t.Parallel()
		s := stageOn(t, newMinIO(t, servers.Options{}), deployed)
		s.Program = sceneProgram(3)
		process, gate := s.startUntil(testbed.After(testbed.Create, "r2"), ours, "up")
		s.remove(s.CheckpointKey())
		gate.Open()
		assert.Positive(t, process.Wait().ExitCode)
		assert.NotContains(t, s.keys(".pulumi/stacks/"), s.CheckpointKey())
	})
}

func TestABackupIsNeverAnotherRunsGuardThoughCopiesIgnoreTheirCondition(t *testing.T) {
	t.Parallel()
	tap := &tap{}
	s := stageOn(t, newBackend(t, servers.S3, servers.Options{Intercept: func(store http.Handler) http.Handler {
		return tap.intercept(servers.IgnoresCopyCondition.Intercept(store))
	}}), deployed)
	guard := imageOf(t, unfinished).Objects[s.CheckpointKey()]
	s.Program = sceneProgram(3)
	// Another run's guard lands straight after the commit, before the client hears of that.
	tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		reply := httptest.NewRecorder()
		store.ServeHTTP(reply, r)
		if writeTo(s.CheckpointKey())(r) && !s.checkpoint().IsGuarded() {
			s.put(s.CheckpointKey(), guard)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	s.succeed(ours, "up")

	require.Equal(t, guard, s.object(s.CheckpointKey()))
	for _, key := range []string{s.keys(".pulumi/backups/")[0], s.keys(".pulumi/history/")[2]} {
		assert.Equal(t, []string{"r0", "r1", "r2"}, s.stateAt(key).Names(), key)
	}
}
