package wal

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

// syncing appends a record in a segment of its own, and returns where its Sync will report.
func syncing(w *Writer, record string) chan error {
	result := make(chan error, 1)
	position := w.Append([]byte(record))
	go func() { result <- w.Sync(position) }()
	time.Sleep(time.Second)
	return result
}

func TestNothingIsWrittenUntilARecordMustBeDurable(t *testing.T) {
	log := logIn(memstore.New())
	w := writerOf(log)
	position := w.Append([]byte("elided"))
	assert.ErrorContains(t, w.Sync(position+1), "never appended")
	assert.Zero(t, w.Close())
	assert.ErrorIs(t, w.Sync(position), ErrClosed)
	assert.Empty(t, snapshot(t, log.Store))
}

func TestOnlyAPrefixWithNoGapIsAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, release := logIn(memstore.New()), make(chan struct{})
		w := writerOf(log.through(holding(log.slotKey(1), release)))
		defer w.Close()
		first, second := syncing(w, "a"), syncing(w, "b")
		assert.Contains(t, snapshot(t, log.Store), log.slotKey(2))
		assert.Empty(t, first)
		assert.Empty(t, second)
		close(release)
		assert.NoError(t, <-first)
		assert.NoError(t, <-second)
	})
}

func TestAFailedSegmentFailsAllAfterItAndNoneBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, release, outage := logIn(memstore.New()), make(chan struct{}), errors.New("outage")
		w := writerOf(log.through(func(ctx context.Context, r intercept.Request) intercept.Reply {
			if r.Key == log.slotKey(2) {
				return intercept.Reply{Err: outage}
			}
			return holding(log.slotKey(1), release)(ctx, r)
		}))
		defer w.Close()
		first, second, third := syncing(w, "a"), syncing(w, "b"), syncing(w, "c")
		close(release)
		assert.NoError(t, <-first)
		assert.ErrorIs(t, <-second, outage)
		assert.ErrorIs(t, <-third, outage)
		assert.ErrorIs(t, w.Err(), outage)
	})
}

func TestALogThatHasFailedTakesItsRecordsWhenTheStoreIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, outage, back := logIn(memstore.New()), errors.New("outage"), time.Now().Add(time.Hour)
		w := writerOf(log.through(func(_ context.Context, r intercept.Request) intercept.Reply {
			if r.Key != log.ManifestKey() && time.Now().Before(back) {
				return intercept.Reply{Err: outage}
			}
			return r.Send()
		}))
		defer w.Close()
		for _, record := range records(2 * maxSegmentsInFlight) {
			assert.ErrorIs(t, <-syncing(w, string(record)), outage)
		}
		time.Sleep(time.Hour)
		contents, err := log.Read(ctx)
		require.NoError(t, err)
		assert.Equal(t, records(2*maxSegmentsInFlight), contents.Records)
		assert.NoError(t, <-syncing(w, "later"))
		assert.ErrorIs(t, w.Err(), outage)
	})
}

// slowStore takes a second for each segment, and measures what is in flight.
type slowStore struct {
	mu                        sync.Mutex
	segments, bytes           int
	peakSegments, peakBytes   int
	totalSegments, totalBytes int
}

func (s *slowStore) add(segments, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments, s.bytes = s.segments+segments, s.bytes+bytes
	s.peakSegments, s.peakBytes = max(s.peakSegments, s.segments), max(s.peakBytes, s.bytes)
	s.totalSegments, s.totalBytes = s.totalSegments+max(segments, 0), s.totalBytes+max(bytes, 0)
}

func (s *slowStore) hook(_ context.Context, r intercept.Request) intercept.Reply {
	if r.Op == intercept.Start || strings.HasSuffix(r.Key, "0000000000.seg") {
		return r.Send()
	}
	s.add(1, len(r.Data))
	time.Sleep(time.Second)
	s.add(-1, -len(r.Data))
	return intercept.Reply{}
}

func TestASlowStoreBoundsWhatIsInFlight(t *testing.T) {
	for name, c := range map[string]struct {
		store                     store.Store
		records, size             int
		peakSegments, maxSegments int
	}{
		"small records share segments":    {memstore.New(), 3000, 100, maxSegmentsInFlight, 50},
		"large records are held by bytes": {memstore.New(), 8, 12 << 20, 3, 8},
		"a stream takes one at a time":    {memstore.NewWithStreams(), 3000, 100, 1, 5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				slow, record := &slowStore{}, make([]byte, c.size)
				w := writerOf(logIn(c.store).through(slow.hook))
				var last Position
				for range c.records {
					last = w.Append(record)
					w.Flush()
					time.Sleep(time.Millisecond)
				}
				require.NoError(t, w.Sync(last))
				w.Close()
				assert.Equal(t, c.peakSegments, slow.peakSegments)
				assert.LessOrEqual(t, slow.peakBytes, maxBytesInFlight+c.size)
				assert.LessOrEqual(t, slow.totalSegments, c.maxSegments)
				assert.Equal(t, c.records*(lengthSize+c.size)+slow.totalSegments*fenceSize, slow.totalBytes)
			})
		})
	}
}

func TestCloseDoesNotWaitForAHungWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := logIn(memstore.New())
		w := writerOf(log.through(func(ctx context.Context, r intercept.Request) intercept.Reply {
			if r.Key != log.slotKey(1) {
				return r.Send()
			}
			<-ctx.Done()
			return intercept.Reply{Err: ctx.Err()}
		}))
		result := syncing(w, "a")
		assert.EqualValues(t, 1, w.Close())
		assert.Error(t, <-result)
	})
}
