package journal

import (
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

func (r *rig) activeLogs() []wal.Log {
	logs, err := wal.Find(ctx, r.raw, r.JournalFolder())
	require.NoError(r.t, err)
	return logs
}

func TestAConsumedLogIsDeletedQuietly(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig) {
		epoch := r.run("a")
		log := r.objects(r.JournalFolder())
		r.finish(epoch, "first", "a")
		for key, data := range log {
			r.put(key, data)
		}
		r.open(RecoverNothing)
		assert.Empty(t, r.keys(r.JournalFolder()))
		assert.Empty(t, r.warnings)
	})
}

func TestAnEmptyLogIsDeletedOnlyOnceItsWriterCannotGuard(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig) {
		starting := r.run()
		_, err := starting.prepared()
		require.NoError(t, err)
		r.open(RecoverNothing)
		assert.Len(t, r.activeLogs(), 1)
		r.write("second")
		assert.Empty(t, r.activeLogs())
		assert.ErrorIs(t, starting.Sync(starting.Append(fixture.Intent(1, "a"))), head.ErrChanged)
	})
}

func TestALogThatFillsAfterItWasSeenEmptyIsKept(t *testing.T) {
	r := newRig(t, memstore.NewWithStreams(memstore.ContentHashes()))
	preRun, starting := r.get(stateKey), r.run()
	_, err := starting.prepared()
	require.NoError(t, err)
	session := r.open(RecoverNothing)
	require.NoError(t, starting.Sync(starting.Append(fixture.Intent(1, "a"))))
	r.put(stateKey, preRun)
	require.NoError(t, session.Commit(ctx, fixture.State("second"), versions.Edit{}))
	session.Close()
	contents, err := starting.log.Read(ctx)
	require.NoError(t, err)
	assert.Len(t, contents.Records, 1)
}

func TestPuttingBackThePreRunStateNeedsADecision(t *testing.T) {
	putBack := func(t *testing.T, r *rig) *Epoch {
		epoch := r.run("a")
		r.put(stateKey, r.get(stateKey+keys.Bak))
		untouched := r.objects("")
		_, err := r.Open(ctx, RecoverGuarded)
		refusal, ok := errors.AsType[*UnfinishedError](err)
		require.True(t, ok && refusal.Restored, "got %v", err)
		found, err := r.Inspect(ctx)
		require.NoError(t, err)
		assert.Equal(t, 2, found.Recovery.Entries)
		assert.Equal(t, untouched, r.objects(""))
		return epoch
	}
	t.Run("recover", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, r *rig) {
			putBack(t, r)
			r.open(RecoverRestored)
			r.requireClean("first", "a")
		})
	})
	t.Run("discard", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, r *rig) {
			epoch := putBack(t, r)
			_, err := r.Discard(ctx)
			require.NoError(t, err)
			assert.Len(t, r.keys(r.ArchiveFolder(epoch.log.Epoch)), 2)
			r.open(RecoverNothing)
			r.requireClean("first")
		})
	})
}

func TestALogUnderAnImportIsArchivedWithOneWarning(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig) {
		epoch := r.run("a")
		imported, err := fixture.State("imported").Encode(encoding.CompressionNone)
		require.NoError(t, err)
		r.put(stateKey, imported)
		r.open(RecoverRestored)
		r.open(RecoverRestored)

		r.requireClean("imported")
		require.Len(t, r.warnings, 1)
		assert.Contains(t, r.warnings[0], r.ArchiveFolder(epoch.log.Epoch))
		assert.Len(t, r.keys(r.ArchiveFolder(epoch.log.Epoch)), 2)
		assert.ErrorIs(t, epoch.Sync(epoch.Append(fixture.Intent(2, "b"))), wal.ErrFenced)
	})
}

func TestALogWhoseGuardLandedAfterTheReadIsNoOrphan(t *testing.T) {
	r := newRig(t, memstore.New())
	starting := r.run()
	_, err := starting.prepared()
	require.NoError(t, err)
	r.process(head.Options{}, before(intercept.List, starting.log.Folder(), func() {
		assert.NoError(t, starting.Sync(starting.Append(fixture.Intent(1, "a"))))
	})).open(RecoverGuarded)
	r.requireClean("first", "a?")
}
