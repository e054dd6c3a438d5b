package journal

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync/atomic"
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
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

func TestARunWritesTheStateTwiceOrOnce(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig) {
		var uploads atomic.Int32
		counted := r.process(head.Options{}, func(_ context.Context, request intercept.Request) intercept.Reply {
			if request.Writes() && request.Key == stateKey {
				uploads.Add(1)
			}
			return request.Send()
		})
		counted.finish(counted.run("a", "b", "c"), "first", "a", "b", "c")
		assert.EqualValues(t, 2, uploads.Swap(0))
		counted.finish(counted.run(), "first", "a", "b", "c")
		assert.EqualValues(t, 1, uploads.Load(), "a run with nothing durable needs no guard")
		assert.Empty(t, r.keys(r.JournalFolder()))
	})
}

func TestWhatARunLeavesBesideTheCheckpoint(t *testing.T) {
	for name, c := range map[string]struct {
		options head.Options
		want    string
	}{
		"default":    {head.Options{}, "backups/dev.N.json history/dev-N.checkpoint.json history/dev-N.history.json history/dev-versions.idx stacks/dev.json stacks/dev.json.bak"},
		"no backups": {head.Options{DisableBackups: true}, "history/dev-N.checkpoint.json history/dev-N.history.json history/dev-versions.idx stacks/dev.json stacks/dev.json.bak"},
		"retained": {
			head.Options{DisableBackups: true, RetainCheckpoints: true},
			"history/dev-N.checkpoint.json history/dev-N.history.json history/dev-versions.idx stacks/dev.json stacks/dev.json.N stacks/dev.json.bak",
		},
		"gzip": {
			head.Options{Compression: encoding.CompressionGzip},
			"backups/dev.N.json.gz history/dev-N.checkpoint.json.gz history/dev-N.history.json.gz history/dev-versions.idx stacks/dev.json.bak stacks/dev.json.gz",
		},
		"zstd": {
			head.Options{Compression: encoding.CompressionZstd},
			"backups/dev.N.json.zst history/dev-N.checkpoint.json.zst history/dev-N.history.json.zst history/dev-versions.idx stacks/dev.json.bak stacks/dev.json.zst",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, memstore.New()).process(c.options, nil)
			preRun := r.get(stateKey)
			epoch := r.run("a")
			assert.Equal(t, []string{stateKey, stateKey + keys.Bak}, r.keys(stateKey), "an epoch has one key")
			found := r.keys(r.HistoryFolder() + "dev-1")
			require.Len(t, found, 2, "the state that it replaces was in no version")
			assert.Equal(t, preRun, r.get(found[0]))
			r.delete(found...)
			r.finish(epoch, "first", "a")

			stored := strings.NewReplacer(".pulumi/", "", "app/dev/", "", "app/", "").Replace(strings.Join(r.keys(""), " "))
			assert.Equal(t, c.want, regexp.MustCompile(`\d+`).ReplaceAllString(stored, "N"))
			assert.Equal(t, preRun, r.get(stateKey+keys.Bak))
			for key, data := range r.objects("") {
				if key != stateKey+keys.Bak && key != r.History().IndexKey() {
					assert.Equal(t, c.options.Compression, encoding.DetectCompression(data), key)
				}
			}
			r.requireClean("first", "a")
		})
	}
}

func TestASuccessorsGuardReachesNoCopy(t *testing.T) {
	r := newRig(t, memstore.New()).process(head.Options{RetainCheckpoints: true}, nil)
	slow := r.run("a")
	require.NoError(t, slow.Commit(ctx, fixture.State("first", "a")))
	slow.session.Close()
	r.run("b")

	require.NoError(t, slow.session.Record(ctx, history.Entry{UpdateInfo: update}))
	assert.ErrorIs(t, slow.session.Commit(ctx, fixture.State(), versions.Edit{}), head.ErrChanged)
	assert.ErrorIs(t, slow.session.Remove(ctx, true), head.ErrChanged)
	assert.ErrorIs(t, slow.session.Remove(ctx, false), head.ErrChanged)
	for key, data := range r.objects("") {
		if state, err := checkpoint.Decode(data); err == nil && state.Guard != nil {
			assert.Equal(t, stateKey, key)
		}
	}
}

func TestAReplacedWriterCanDoNoHarm(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig) {
		stalled := r.run("a")
		require.NoError(t, stalled.Verify(ctx))
		r.open(RecoverGuarded)
		assert.ErrorIs(t, stalled.Verify(ctx), head.ErrChanged)
		assert.ErrorIs(t, stalled.Sync(stalled.Append(fixture.Intent(2, "b"))), wal.ErrFenced)
		assert.ErrorIs(t, stalled.Commit(ctx, fixture.State()), head.ErrChanged)
		r.requireClean("first", "a")
	})
}

func TestVerifyNoticesAnotherCheckpointOfTheSameSize(t *testing.T) {
	r := newRig(t, memstore.New())
	epoch := r.run("a")
	defer epoch.Close()
	guard, err := r.raw.Read(ctx, stateKey)
	require.NoError(t, err)
	require.NoError(t, r.raw.Put(ctx, stateKey, make([]byte, len(guard.Data))))
	assert.ErrorIs(t, epoch.Verify(ctx), head.ErrChanged)
}

func TestTheFenceOutlivesTheStack(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig) {
		stalled := r.run("a")
		require.NoError(t, r.open(RecoverGuarded).Remove(ctx, false))
		r.write("again")
		assert.ErrorIs(t, stalled.Sync(stalled.Append(fixture.Intent(2, "b"))), wal.ErrFenced)
		assert.Empty(t, r.warnings)
	})
}

func TestAWriteThatLandsAndReportsAnErrorHasNotFailed(t *testing.T) {
	for _, reported := range []error{store.ErrConflict, store.ErrNotFound, io.EOF} {
		r := newRig(t, memstore.New()).process(head.Options{}, func(_ context.Context, request intercept.Request) intercept.Reply {
			reply := request.Send()
			if reply.Err == nil && (request.Op == intercept.Create || request.Op == intercept.Replace) {
				return intercept.Reply{Err: reported}
			}
			return reply
		})
		r.finish(r.run("a", "b"), "first", "a", "b")
		r.requireClean("first", "a", "b")
	}
}

func TestALostReplyToStartingAStreamCostsOnlyAnEpoch(t *testing.T) {
	var lost atomic.Bool
	r := newRig(t, memstore.NewWithStreams()).process(head.Options{}, func(_ context.Context, request intercept.Request) intercept.Reply {
		reply := request.Send()
		if request.Op == intercept.Start && !lost.Swap(true) {
			return intercept.Reply{Err: io.EOF}
		}
		return reply
	})
	r.run("a").session.Close()
	r.open(RecoverGuarded)
	r.requireClean("first", "a")
	assert.Empty(t, r.keys(r.JournalFolder()))
}

func TestTheCommitSavesARunWhoseLogHasFailed(t *testing.T) {
	outage := errors.New("outage")
	r := newRig(t, memstore.New()).process(head.Options{}, func(_ context.Context, request intercept.Request) intercept.Reply {
		if request.Op == intercept.Create && strings.HasSuffix(request.Key, "2.seg") {
			return intercept.Reply{Err: outage}
		}
		return request.Send()
	})
	epoch := r.run("a")
	require.ErrorIs(t, epoch.Sync(epoch.Append(fixture.Result(2, "b"))), outage)
	r.finish(epoch, "first", "a", "b")
	r.requireClean("first", "a", "b")
}

func TestAStoreThatRejectsConditionsFailsTheRunBeforeAnyChange(t *testing.T) {
	for _, op := range []intercept.Op{intercept.Create, intercept.Replace} {
		t.Run(string(op), func(t *testing.T) {
			r := newRig(t, memstore.New())
			untouched := r.get(stateKey)
			epoch := r.process(head.Options{}, func(_ context.Context, request intercept.Request) intercept.Reply {
				if request.Op == op {
					return intercept.Reply{Err: store.ErrUnsupported}
				}
				return request.Send()
			}).run()
			assert.ErrorIs(t, epoch.Sync(epoch.Append(fixture.Intent(1, "a"))), wal.ErrNoConditions)
			assert.ErrorIs(t, epoch.Commit(ctx, fixture.State()), wal.ErrNoConditions)
			epoch.session.Close()
			assert.Equal(t, untouched, r.get(stateKey))
			if op == intercept.Create {
				assert.Empty(t, r.keys(r.JournalFolder()))
			}
		})
	}
}

func TestNotFoundIsNotProof(t *testing.T) {
	r := newRig(t, memstore.New())
	r.run("a", "b")
	hiding := func(suffix string) *rig {
		return r.process(head.Options{}, func(_ context.Context, request intercept.Request) intercept.Reply {
			if request.Op == intercept.Read && strings.HasSuffix(request.Key, suffix) {
				return intercept.Reply{Err: store.ErrNotFound}
			}
			return request.Send()
		})
	}
	untouched := r.objects("")
	for _, suffix := range []string{stateKey, "0.seg", "1.seg", "2.seg"} {
		_, err := hiding(suffix).Open(ctx, RecoverGuarded)
		assert.Error(t, err, suffix)
		assert.Equal(t, untouched, r.objects(""), suffix)
	}
}
