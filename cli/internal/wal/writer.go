package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	// maxSegmentsInFlight is part of the format: [Log.FenceAll] relies on no writer being further ahead.
	maxSegmentsInFlight = 8
	maxBytesInFlight    = 32 << 20
	// segmentTarget is where a batch is split. One larger record still gets a segment of its own.
	segmentTarget = 4 << 20
	// cutsPerRoundTrip paces a busy writer: a record waits an eighth of a round trip on average to share a request.
	cutsPerRoundTrip = 4
	// firstRoundTrip stands in until a write has been timed.
	firstRoundTrip = 20 * time.Millisecond
	// stallPause separates the attempts at a segment that the store has given up on.
	stallPause = 250 * time.Millisecond
	// drainTimeout is how long Close waits for writes that nobody needs any more.
	drainTimeout = time.Second
)

// ErrClosed is returned for records that were not durable when the writer closed.
var ErrClosed = errors.New("the journal is closed")

// Position counts records: the first has position 1.
type Position uint64

// flight is a segment that has been cut, that is, given its records and its slot, and is not yet acknowledged.
type flight struct {
	slot        uint64
	first, last Position
	size        int
	done        bool
	// err is final if done is set. Otherwise the segment is stalled, and is being written again.
	err error
}

// Writer appends records to a log by group commit. It writes nothing until a record is asked to be durable.
//
// A segment that the store fails is stalled: those who wait for it are told, and it is written again until it
// lands, is fenced or the writer is closed. So a log that has failed still takes each record as soon as it can.
type Writer struct {
	ctx     context.Context
	cancel  context.CancelFunc
	closed  chan struct{}
	open    func(context.Context) (*Sink, error)
	active  sync.WaitGroup
	closing sync.Once

	mu       sync.Mutex
	progress *sync.Cond
	opening  bool
	sink     *Sink
	queue    [][]byte  // appended and not yet cut
	flights  []*flight // in slot order

	// These are the last record that was appended, asked to be durable, put in a segment, and acknowledged.
	appended, wanted, cut, durable Position
	cutSlot, durableSlot           uint64
	bytesInFlight                  int

	roundTrip time.Duration
	lastCut   time.Time
	pace      *time.Timer

	// stopped means that no further segment is cut. Those in flight may still land, and err is set once none can.
	stopped bool
	err     error
	// firstStall is the first failure of a segment, even if a later attempt wrote it.
	firstStall error
}

// NewWriter returns a writer that calls open once, before its first segment.
func NewWriter(ctx context.Context, open func(context.Context) (*Sink, error)) *Writer {
	w := &Writer{open: open, roundTrip: firstRoundTrip, closed: make(chan struct{})}
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.progress = sync.NewCond(&w.mu)
	return w
}

// Append queues a record, which the caller must not change afterwards. It never waits.
func (w *Writer) Append(record []byte) Position {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.appended++
	if !w.stopped {
		w.queue = append(w.queue, record)
	}
	return w.appended
}

// Flush starts to write all that has been appended, and does not wait.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wanted = w.appended
	w.advance()
}

// Sync returns once the record at p, and every record before it, is durable. After an error they may yet become so.
func (w *Writer) Sync(p Position) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p > w.appended {
		return fmt.Errorf("record %d was never appended to the journal", p)
	}
	w.wanted = max(w.wanted, p)
	w.advance()
	for w.durable < p {
		if w.err != nil {
			return w.err
		}
		for _, f := range w.flights {
			if f.first <= p && !f.done && f.err != nil {
				return f.err
			}
		}
		w.progress.Wait()
	}
	return nil
}

// Durable returns the position up to which every record is durable.
func (w *Writer) Durable() Position {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.durable
}

// Err returns the failure that stopped the writer, or else the first that stalled it.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.err, w.firstStall)
}

// Close stops the writer, and returns how many segments it has tried to write.
func (w *Writer) Close() uint64 {
	w.closing.Do(func() { close(w.closed) })
	w.mu.Lock()
	w.stopped, w.queue = true, nil
	if w.pace != nil {
		w.pace.Stop()
	}
	w.mu.Unlock()

	impatience := time.AfterFunc(drainTimeout, w.cancel)
	w.active.Wait()
	impatience.Stop()
	w.cancel()

	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(ErrClosed)
	return w.cutSlot
}

// advance cuts as many segments as are wanted and allowed now.
func (w *Writer) advance() {
	for !w.stopped && w.cut < w.wanted {
		if w.sink == nil {
			w.startOpening()
			return
		}
		if len(w.flights) >= w.sink.window() || w.bytesInFlight >= maxBytesInFlight {
			return
		}
		count, size := w.nextBatch()
		wait := w.roundTrip/cutsPerRoundTrip - time.Since(w.lastCut)
		if len(w.flights) > 0 && count == len(w.queue) && wait > 0 {
			w.advanceAfter(wait)
			return
		}
		w.cutSegment(count, size)
	}
}

func (w *Writer) startOpening() {
	if w.opening {
		return
	}
	w.opening = true
	w.active.Go(func() {
		sink, err := w.open(w.ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		if err != nil {
			w.fail(err)
			return
		}
		w.sink = sink
		w.advance()
	})
}

func (w *Writer) advanceAfter(wait time.Duration) {
	if w.pace != nil {
		w.pace.Reset(wait)
		return
	}
	w.pace = time.AfterFunc(wait, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.advance()
	})
}

func (w *Writer) nextBatch() (count, size int) {
	for _, record := range w.queue {
		if count > 0 && size+len(record) > segmentTarget {
			break
		}
		count++
		size += len(record)
	}
	return count, size
}

func (w *Writer) cutSegment(count, size int) {
	records := w.queue[:count:count]
	w.queue = w.queue[count:]
	w.cut += Position(count)
	w.cutSlot++
	w.lastCut = time.Now()
	f := &flight{slot: w.cutSlot, first: w.cut - Position(count) + 1, last: w.cut, size: size}
	w.flights = append(w.flights, f)
	w.bytesInFlight += size

	durable, started := w.durableSlot, w.lastCut
	w.active.Go(func() {
		err := w.sink.write(w.ctx, f.slot, durable, records)
		for mayPass(err) && w.stall(f, err) {
			err = w.sink.write(w.ctx, f.slot, durable, records)
		}
		clear(records) // They share the queue's array, which would keep them in memory.
		w.mu.Lock()
		defer w.mu.Unlock()
		w.land(f, err, time.Since(started))
	})
}

// mayPass reports whether writing the same segment again could make it durable.
func mayPass(err error) bool {
	lasting := []error{ErrFenced, context.Canceled, store.ErrTooLarge, store.ErrNotDurable}
	return err != nil && !slices.ContainsFunc(lasting, func(kind error) bool { return errors.Is(err, kind) })
}

// stall tells those who wait for a segment of its failure, and reports whether to write it again.
func (w *Writer) stall(f *flight, err error) bool {
	w.mu.Lock()
	f.err, w.firstStall = err, cmp.Or(w.firstStall, err)
	w.progress.Broadcast()
	w.mu.Unlock()
	select {
	case <-time.After(stallPause):
		return true
	case <-w.closed:
		return false
	}
}

// land acknowledges the segments that now form a prefix with no gap.
func (w *Writer) land(f *flight, err error, took time.Duration) {
	f.done, f.err = true, err
	w.stopped = w.stopped || err != nil
	// The cap keeps one stalled write from slowing the pace for long.
	w.roundTrip += (min(took, 4*w.roundTrip) - w.roundTrip) / 4
	for len(w.flights) > 0 && w.flights[0].done && w.err == nil {
		head := w.flights[0]
		if head.err != nil {
			w.fail(head.err)
			break
		}
		w.flights = w.flights[1:]
		w.bytesInFlight -= head.size
		w.durable, w.durableSlot = head.last, head.slot
	}
	w.progress.Broadcast()
	w.advance()
}

func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
	w.stopped, w.queue = true, nil
	w.progress.Broadcast()
}
