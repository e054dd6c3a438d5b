package journal

import (
	"bytes"
	"context"
	"errors"
	"path"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

func (r *rig) edit(key, old, replacement string) string {
	r.t.Helper()
	require.Contains(r.t, string(r.get(key)), old)
	r.put(key, bytes.Replace(r.get(key), []byte(old), []byte(replacement), 1))
	return key
}

// requireRefused checks that damage names its object and the way out, changes nothing, and is refused again.
func (r *rig) requireRefused(key string) {
	r.t.Helper()
	untouched := r.objects("")
	for _, policy := range []Policy{RecoverGuarded, RecoverRestored} {
		_, err := r.Open(ctx, policy)
		damage, ok := errors.AsType[*head.DamagedError](err)
		require.True(r.t, ok, "got %v", err)
		require.Equal(r.t, key, damage.Key)
	}
	found, err := r.Inspect(ctx)
	require.NoError(r.t, err)
	require.ErrorContains(r.t, found.Problem, key)
	require.Equal(r.t, untouched, r.objects(""))
}

// requireDiscarded checks that a discard restores "first", archives all that there is, and stops the writer.
func (r *rig) requireDiscarded(epoch *Epoch) *Discarded {
	r.t.Helper()
	evidence := r.objects(epoch.log.Folder())
	evidence["dev.json.guard"] = r.get(stateKey)
	result, err := r.Discard(ctx)
	require.NoError(r.t, err)
	archived := map[string][]byte{}
	for _, folder := range result.Archives {
		for key, data := range r.objects(folder) {
			archived[path.Base(key)] = data
		}
	}
	for key, data := range evidence {
		require.Equal(r.t, data, archived[path.Base(key)], key)
	}
	r.open(RecoverNothing)
	r.requireClean("first")
	require.Empty(r.t, r.warnings)
	return result
}

func TestDamageIsRefusedUntilItIsDiscarded(t *testing.T) {
	// Each case damages an update of three segments, and returns the object to blame.
	for name, damage := range map[string]func(r *rig, e *Epoch, log []string) string{
		"manifest gone":    func(r *rig, _ *Epoch, log []string) string { r.delete(log[0]); return log[0] },
		"manifest changed": func(r *rig, _ *Epoch, log []string) string { return r.edit(log[0], "update", "import") },
		"segment gone":     func(r *rig, _ *Epoch, log []string) string { r.delete(log[2]); return log[2] },
		"segment changed":  func(r *rig, _ *Epoch, log []string) string { return r.edit(log[3], "::c", "::d") },
		"segment emptied":  func(r *rig, _ *Epoch, log []string) string { r.put(log[1], nil); return log[1] },
		"segment swapped":  func(r *rig, _ *Epoch, log []string) string { r.put(log[1], r.get(log[2])); return log[1] },
		"log gone":         func(r *rig, _ *Epoch, log []string) string { r.delete(log...); return log[0] },
		"log and .bak gone": func(r *rig, _ *Epoch, log []string) string {
			r.delete(append(log, stateKey+keys.Bak)...)
			return log[0]
		},
		"record makes no sense": func(r *rig, e *Epoch, _ []string) string {
			require.NoError(r.t, e.Sync(e.Append([]byte(`{"version":1,"kind":1,"removeOld":99}`))))
			return e.log.Folder()
		},
		"guard's body changed":    func(r *rig, _ *Epoch, _ []string) string { return r.edit(stateKey, "::first", "::worst") },
		"guard's author changed":  func(r *rig, _ *Epoch, _ []string) string { return r.edit(stateKey, `"pid":0`, `"pid":1`) },
		"guard's format changed":  func(r *rig, _ *Epoch, _ []string) string { return r.edit(stateKey, `"format":1`, `"format":0`) },
		"guard's feature changed": func(r *rig, _ *Epoch, _ []string) string { return r.edit(stateKey, "unfinished-", "") },
		"guard cut short":         func(r *rig, _ *Epoch, _ []string) string { r.put(stateKey, r.get(stateKey)[:99]); return stateKey },
		"guard's epoch changed": func(r *rig, e *Epoch, _ []string) string {
			other := wal.NewID()
			r.edit(stateKey, e.guard.Epoch.String(), other.String())
			return r.log(other).ManifestKey()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, memstore.New())
			epoch := r.run("a", "b", "c")
			r.requireRefused(damage(r, epoch, r.keys(r.JournalFolder())))
			assert.False(t, r.requireDiscarded(epoch).Unverified)
			assert.ErrorIs(t, epoch.Sync(epoch.Append(fixture.Intent(4, "d"))), wal.ErrFenced)
			assert.ErrorIs(t, epoch.Commit(ctx, fixture.State()), head.ErrChanged)
		})
	}
}

func TestADamagedStreamIsRefusedUntilItIsDiscarded(t *testing.T) {
	r := newRig(t, memstore.NewWithStreams())
	epoch := r.run("a", "b")
	r.requireRefused(r.edit(epoch.log.Folder()+"stream", "::b", "::d"))
	assert.Len(t, r.requireDiscarded(epoch).Steps, 1)
}

func TestEveryFlippedBitOfAGuardIsRecoveredWholeOrRefusedAndDiscarded(t *testing.T) {
	original := newRig(t, memstore.New())
	epoch := original.run("a")
	objects := original.objects("")
	stride := 1
	if testing.Short() {
		stride = 17
	}
	for bit := 0; bit < 8*len(objects[stateKey]); bit += stride {
		r := (&rig{t: t, raw: memstore.New()}).process(head.Options{}, nil)
		for key, data := range objects {
			r.put(key, data)
		}
		flipped := bytes.Clone(objects[stateKey])
		flipped[bit/8] ^= 1 << (bit % 8)
		r.put(stateKey, flipped)
		if session, err := r.Open(ctx, RecoverGuarded); err == nil {
			session.Close()
			r.requireClean("first", "a")
		} else if errors.Is(err, checkpoint.ErrNewerFormat) {
			// Nothing tells this from a later release's guard, which not even a discard may touch.
			require.True(t, bytes.HasSuffix(flipped[:bit/8], []byte(`"format":`)), "%s", flipped)
		} else {
			r.requireDiscarded(epoch)
		}
	}
}

func TestDiscardOfAWholeJournalListsWhatIsGivenUp(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig) {
		assert.Len(t, r.requireDiscarded(r.run("a", "b")).Steps, 2)
		again, err := r.Discard(ctx)
		require.NoError(t, err)
		assert.Empty(t, again.Archives)
	})
}

func TestDiscardSaysWhenNoHashVouchesForTheState(t *testing.T) {
	r := newRig(t, memstore.New())
	r.run("a")
	r.edit(stateKey, "::first", "::worst")
	r.delete(append(r.keys(r.HistoryFolder()), stateKey+keys.Bak)...)
	result, err := r.Discard(ctx)
	require.NoError(t, err)
	assert.True(t, result.Unverified)
	r.requireClean("worst")
}

func TestDiscardWithNoStateToGoBackToChangesNothing(t *testing.T) {
	r := newRig(t, memstore.New())
	epoch, bak := r.run("a"), r.get(stateKey+keys.Bak)
	r.put(stateKey, nil)
	r.delete(append(r.keys(r.HistoryFolder()), stateKey+keys.Bak)...)
	untouched := r.objects("")
	_, err := r.Discard(ctx)
	assert.ErrorContains(t, err, "put a copy of the state")
	assert.Equal(t, untouched, r.objects(""))

	r.put(stateKey+keys.Bak, bak)
	r.requireDiscarded(epoch)
}

func TestAWriteKeepsAStateThatDoesNotLoad(t *testing.T) {
	for name, stored := range map[string]string{
		"a newer CLI's": `{"version":4,"features":["of-the-future"],"checkpoint":{"latest":{"resources":[{"id":"only-here"}]}}}`,
		"a hand edit":   `{"version":3,"checkpoint":{"latest":{"resources":[{"id":"only-here","custom":"yes"}]}}}`,
		"a lost parent": `{"version":3,"checkpoint":{"latest":{"resources":[{"urn":"urn:pulumi:d::p::a:b:C::n","parent":"gone"}]}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, memstore.New())
			r.write("first", "a")
			bak := r.get(stateKey + keys.Bak)
			r.put(stateKey, []byte(stored))

			r.write("imported")
			assert.Equal(t, bak, r.get(stateKey+keys.Bak))
			kept := r.keys(r.BackupFolder() + "journal-")
			require.Len(t, kept, 1)
			assert.Equal(t, stored, string(r.get(kept[0])))
			assert.Equal(t, []string{"the damaged checkpoint is kept at " + kept[0]}, r.warnings)
		})
	}
}

func TestADamagedStateIsNotOverwrittenForWantOfABackupFolder(t *testing.T) {
	const damaged = `{"version":3,"checkpoint":{"latest":{"resources":"only here"}}}`
	for _, failing := range []string{".pulumi/backups/", ".damaged"} {
		r := newRig(t, memstore.New()).process(head.Options{}, func(_ context.Context, request intercept.Request) intercept.Reply {
			if request.Writes() && strings.Contains(request.Key, failing) {
				return intercept.Reply{Err: store.ErrRejected}
			}
			return request.Send()
		})
		r.put(stateKey, []byte(damaged))
		session, err := r.Open(ctx, RecoverNothing)
		require.NoError(t, err)
		err = session.Commit(ctx, fixture.State("imported"), versions.Edit{})
		session.Close()

		kept := stateKey
		if failing == ".damaged" {
			require.ErrorContains(t, err, "left as it is")
		} else {
			require.NoError(t, err)
			kept = r.keys(stateKey + ".damaged-")[0]
		}
		assert.Equal(t, damaged, string(r.get(kept)))
	}
}

func TestOtherWritersGuardsAreNeverTouched(t *testing.T) {
	for want, guard := range map[error]string{
		checkpoint.ErrForeignGuard: `{"version":4,"features":["pulumiJournalingV1"],"checkpoint":{}}`,
		checkpoint.ErrNewerFormat:  `{"version":4,"features":["unfinished-journal-v2"],"unfinishedJournal":{"format":2}}`,
	} {
		r := newRig(t, memstore.New())
		r.put(stateKey, []byte(guard))
		_, err := r.Open(ctx, RecoverRestored)
		assert.ErrorIs(t, err, want)
		_, err = r.Discard(ctx)
		assert.ErrorIs(t, err, want)
		assert.Equal(t, map[string][]byte{stateKey: []byte(guard)}, r.objects(""))
	}
}

func TestALogThatAnotherRecoveryHasDeletedIsNotDamage(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig) {
		r.run("a")
		loser := r.process(head.Options{}, before(intercept.Read, "0.seg", func() { r.open(RecoverGuarded) }))
		assert.Empty(t, loser.open(RecoverGuarded).Recovered)
		r.requireClean("first", "a")
	})
}

func TestRecoveryKeepsTheKeyAndIsInTheHistory(t *testing.T) {
	r := newRig(t, memstore.New()).process(head.Options{Compression: encoding.CompressionZstd}, nil)
	r.write("first")
	epoch := r.run("a")
	require.NoError(t, epoch.Sync(epoch.Append(fixture.Intent(2, "b"))))

	_, err := r.Open(ctx, RecoverNothing)
	require.ErrorAs(t, err, new(*UnfinishedError))
	session := r.process(head.Options{}, nil).open(RecoverGuarded)
	assert.Equal(t, stateKey+".zst", session.Head().Key)
	r.requireClean("first", "a", "b?")

	history := r.keys(r.HistoryFolder())
	require.Len(t, history, 7)
	require.True(t, strings.HasSuffix(history[5], ".history.json.zst"))
	entry, err := checkpoint.Decompress(r.get(history[5]))
	require.NoError(t, err)
	assert.Contains(t, string(entry), "Recovered from the journal of an interrupted update")
}
