package wal

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

func onBothKinds(t *testing.T, test func(*testing.T, Log)) {
	t.Run("slots", func(t *testing.T) { test(t, logIn(memstore.New())) })
	t.Run("stream", func(t *testing.T) { test(t, logIn(memstore.NewWithStreams())) })
}

func taking(delay time.Duration) intercept.Hook {
	return func(_ context.Context, r intercept.Request) intercept.Reply {
		time.Sleep(delay)
		return r.Send()
	}
}

func TestTheFenceOutlivesTheLog(t *testing.T) {
	onBothKinds(t, func(t *testing.T, log Log) {
		w := writeLog(t, log, 3)
		contents, err := log.Seal(ctx, accept)
		require.NoError(t, err)
		assert.Equal(t, records(3), contents.Records)
		require.NoError(t, log.Delete(ctx, contents.Keys))

		assert.ErrorIs(t, w.Sync(w.Append([]byte("late"))), ErrFenced)
		active, err := Find(ctx, log.Store, log.Root)
		require.NoError(t, err)
		assert.Empty(t, active, "a fence alone is not a journal")
	})
}

func TestSealCatchesAWriterThatIsFasterThanIt(t *testing.T) {
	onBothKinds(t, func(t *testing.T, log Log) {
		synctest.Test(t, func(t *testing.T) {
			const giveUp = 20_000
			w := writerOf(log.through(taking(time.Millisecond)))
			defer w.Close()
			acknowledged := make(chan int)
			go func() {
				n := 0
				for n < giveUp && w.Sync(w.Append([]byte("record"))) == nil {
					n++
				}
				acknowledged <- n
			}()
			time.Sleep(10 * time.Millisecond)
			contents, err := log.through(taking(30*time.Millisecond)).Seal(ctx, accept)
			n := <-acknowledged
			require.NoError(t, err)
			assert.ErrorIs(t, w.Err(), ErrFenced)
			assert.Len(t, contents.Records, n)
		})
	})
}

func TestSealSetsApartSegmentsBeyondTheGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, release := logIn(memstore.New()), make(chan struct{})
		w := writeLog(t, log.through(holding(log.slotKey(2), release)), 1)
		second, third := syncing(w, "in flight"), syncing(w, "landed")
		contents, err := log.Seal(ctx, accept)
		close(release)
		require.NoError(t, err)
		assert.Equal(t, records(1), contents.Records)
		assert.Equal(t, []Object{{log.slotKey(3), read(t, log, log.slotKey(3))}}, contents.Beyond)
		assert.ErrorIs(t, <-second, ErrFenced)
		assert.ErrorIs(t, <-third, ErrFenced)
	})
}

func TestSealWritesNothingIfItsCheckRefuses(t *testing.T) {
	onBothKinds(t, func(t *testing.T, log Log) {
		w, refusal := writeLog(t, log, 1), errors.New("refused")
		_, err := log.Seal(ctx, func(Contents) error { return refusal })
		assert.ErrorIs(t, err, refusal)
		assert.NoError(t, w.Sync(w.Append([]byte("still open"))))
	})
}

func TestFenceAllFinishesAnAttemptThatPlacedOnlyItsLastFence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, release := logIn(memstore.New()), make(chan struct{})
		w := writeLog(t, log.through(holding(log.slotKey(2), release)), 1)
		second, _ := syncing(w, "in flight"), syncing(w, "landed")
		_, err := log.createFence(ctx, 3+maxSegmentsInFlight)
		assert.NoError(t, err)
		assert.NoError(t, log.FenceAll(ctx))
		close(release)
		assert.ErrorIs(t, <-second, ErrFenced)
	})
}

func TestDeleteIfEmptyKeepsARecordThatArrivesFirst(t *testing.T) {
	onBothKinds(t, func(t *testing.T, log Log) {
		sink, err := log.Create(ctx, []byte("manifest"))
		require.NoError(t, err)
		var raced atomic.Bool
		require.NoError(t, log.through(func(_ context.Context, r intercept.Request) intercept.Reply {
			if r.Writes() && !raced.Swap(true) {
				assert.NoError(t, sink.write(ctx, 1, 0, records(1)))
			}
			return r.Send()
		}).DeleteIfEmpty(ctx))
		contents, err := log.Read(ctx)
		require.NoError(t, err)
		assert.Equal(t, records(1), contents.Records)
	})
}

func TestDeleteIfEmptyStopsTheWriter(t *testing.T) {
	onBothKinds(t, func(t *testing.T, log Log) {
		sink, err := log.Create(ctx, []byte("manifest"))
		require.NoError(t, err)
		require.NoError(t, log.DeleteIfEmpty(ctx))
		assert.NotContains(t, snapshot(t, log.Store), log.ManifestKey())
		assert.ErrorIs(t, sink.write(ctx, 1, 0, records(1)), ErrFenced)
	})
}
