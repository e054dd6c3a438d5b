package verify_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/verify"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/jobs"
)

func check(t *testing.T, w *jobs.World) (report *verify.Report) {
	require.NoError(t, w.Job().Run("state verify", "dev", func(s *bridge.Stack) (err error) {
		report, err = verify.Stack(t.Context(), s, verify.Options{})
		return err
	}))
	return report
}

func TestEachObjectThatIsCutChangedOrGoneIsNamed(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		sound := check(t, w)
		assert.Empty(t, sound.Problems)
		assert.Equal(t, 3, sound.Versions)
		past, err := w.History(jobs.Main, "dev")
		require.NoError(t, err)
		backend, second := w.Stores[jobs.Main], past.Versions[1]
		for _, key := range []string{jobs.CheckpointKey("dev"), second.Checkpoint.Key, w.Keys(jobs.Main, jobs.Layout("dev").BackupFolder())[0]} {
			whole := w.Object(jobs.Main, key)
			for _, spoiled := range [][]byte{whole[:len(whole)/2], bytes.Replace(whole, []byte(`"id":"a"`), []byte(`"id":"z"`), 1)} {
				require.NoError(t, backend.Put(t.Context(), key, spoiled))
				problems := check(t, w).Problems
				require.Len(t, problems, 1, "%s", spoiled)
				assert.Equal(t, key, problems[0].Key)
			}
			require.NoError(t, backend.Put(t.Context(), key, whole))
		}
		require.NoError(t, backend.Delete(t.Context(), second.Checkpoint.Key))
		assert.Equal(t, []verify.Problem{{Key: second.Entry.Key, Version: 2, Problem: "it has no checkpoint beside it"}}, check(t, w).Problems)
	})
}

func TestUpstreamsEditIsNoProblemUnlessItFailsTheIntegrityCheck(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		require.True(t, w.UpstreamEdit("dev", jobs.Dropping("a")))
		assert.Empty(t, check(t, w).Problems)
		require.True(t, w.UpstreamEdit("dev", func(state *apitype.DeploymentV3) { state.Resources[0].Parent = jobs.Resource("dev", "a").URN }))
		problems := check(t, w).Problems
		require.Len(t, problems, 1)
		assert.Contains(t, problems[0].Problem, "integrity check")
	})
}

func TestARemovedStacksBackupsAreChecked(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		jobs.Must(t, w.Job().Remove("dev"))
		report := check(t, w)
		assert.True(t, report.Removed)
		assert.Positive(t, report.Backups)
		assert.Empty(t, report.Problems)
	})
}
