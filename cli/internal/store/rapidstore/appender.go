package rapidstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// quickRetries is how many lost connections one call mends by itself. The service ends idle streams routinely.
const quickRetries = 2

var errClosed = errors.New("the appender is closed")

// appender has one writer of the client library for its whole life, and never takes its object over: a takeover
// that appends could race a Seal. The writer reconnects with its own write handle and resends at explicit offsets,
// so each byte is stored once, and none once the object is finalized.
//
// When a stream fails, the writer asks mayRetry, which holds it until a call wants it to go on. A call that fails
// leaves its work pending, and the next call takes that up.
type appender struct {
	store  *rapidStore
	key    string
	writer *storage.Writer
	line   *line
	// lasting is the writer's context, which release ends.
	lasting context.Context
	release context.CancelFunc
	created atomic.Bool
	// cutStream is set once a gRPC stream was abandoned. Its opening may still arrive and cut off the next one, which
	// looks like a fence. So the first fence after that is checked by reconnecting: a real one refuses again.
	cutStream atomic.Bool

	// The writer sends to failures, and then is held until it receives from retry.
	failures chan error
	retry    chan struct{}
	held     bool
	// pending will have the result of the work that the writer was last given. It is nil once that was seen.
	pending chan error
	// unconfirmed is the data of a pending append.
	unconfirmed []byte

	size     int64
	checksum uint32
	// spent is the error that ended the appender.
	spent error
}

func (s *rapidStore) Start(ctx context.Context, key string) (store.Appender, error) {
	a := &appender{store: s, key: key, failures: make(chan error), retry: make(chan struct{}, 1)}
	a.line, a.lasting = newLine(ctx)
	a.lasting, a.release = context.WithCancel(a.lasting)
	a.writer = newWriter(a.lasting, s.bucket.Object(key).Retryer(storage.WithPolicy(storage.RetryAlways),
		storage.WithErrorFunc(a.mayRetry), storage.WithBackoff(gax.Backoff{Initial: 10 * time.Millisecond, Max: 50 * time.Millisecond})))
	const forEver = 100 * 365 * 24 * time.Hour
	a.writer.ChunkRetryDeadline = forEver

	a.begin(func() error { return a.flush(0) })
	if err := a.await(ctx); err != nil {
		a.release()
		return nil, s.failure("starting", key, classifyConditional(err))
	}
	a.created.Store(true)
	return a, nil
}

// mayRetry runs in the writer's goroutine. Until the object exists, a retry would meet its own object.
func (a *appender) mayRetry(err error) bool {
	if err == nil || !a.created.Load() || isFenced(err) && !a.cutStream.Swap(false) {
		return false
	}
	select {
	case a.failures <- err:
	case <-a.lasting.Done():
		return false
	}
	select {
	case <-a.retry:
		return true
	case <-a.lasting.Done():
		return false
	}
}

// begin runs work apart from the call, since the writer's methods take no context.
func (a *appender) begin(work func() error) {
	result := make(chan error, 1)
	a.pending = result
	go func() { result <- work() }()
}

// await returns the result of the pending work, or an error that leaves it pending.
func (a *appender) await(ctx context.Context) error {
	a.line.serve(ctx)
	for retries := 0; ; {
		if a.held {
			a.held = false
			a.retry <- struct{}{}
		}
		select {
		case err := <-a.pending:
			a.pending = nil
			return err
		case <-ctx.Done():
			a.cutStream.Store(true)
			a.line.cut()
			return ctx.Err()
		case err := <-a.failures:
			a.held = true
			if status.Code(err) == codes.Canceled || errors.Is(err, context.Canceled) || isFenced(err) {
				continue // These come of a stream that an earlier call cut.
			}
			if retries++; retries > quickRetries || !storage.ShouldRetry(err) {
				return err
			}
		}
	}
}

func (a *appender) Append(ctx context.Context, data []byte) error {
	return a.store.failure("appending to", a.key, a.append(ctx, data))
}

func (a *appender) append(ctx context.Context, data []byte) error {
	switch {
	case a.spent != nil:
		return a.spent
	case ctx.Err() != nil:
		return ctx.Err()
	case a.pending != nil && !bytes.Equal(data, a.unconfirmed):
		return fmt.Errorf("%w: an append that failed must be repeated with the same data", store.ErrRejected)
	case a.pending != nil:
	case len(data) == 0:
		return a.checkOpen(ctx)
	case a.size+int64(len(data)) > store.MaxObjectSize:
		return store.ErrTooLarge
	default:
		own, size := bytes.Clone(data), a.size+int64(len(data))
		a.unconfirmed, a.size, a.checksum = own, size, crc32.Update(a.checksum, castagnoli, data)
		a.begin(func() error {
			if _, err := a.writer.Write(own); err != nil {
				return err
			}
			return a.flush(size)
		})
	}
	err := classifyStream(a.await(ctx))
	if a.pending == nil {
		// The writer gives up only when it is fenced.
		if a.unconfirmed, a.spent = nil, err; err != nil {
			a.release()
		}
	}
	return err
}

// checkOpen stands in for an empty flush, which the library answers by itself, sealed or not.
func (a *appender) checkOpen(ctx context.Context) error {
	attrs, err := a.store.bucket.Object(a.key).Attrs(ctx)
	if err == nil && !attrs.Finalized.IsZero() {
		return store.ErrConflict
	}
	return classifyStream(err)
}

func (a *appender) flush(size int64) error {
	durable, err := a.writer.Flush()
	if err == nil && durable != size {
		return fmt.Errorf("the service has %d of the stream's %d bytes", durable, size)
	}
	return err
}

func (a *appender) Close(ctx context.Context) error {
	defer a.release()
	spent := a.spent
	a.spent = errClosed
	switch {
	case errors.Is(spent, errClosed), errors.Is(spent, store.ErrConflict):
		return nil
	case ctx.Err() != nil:
		return a.store.failure("closing", a.key, ctx.Err())
	case spent == nil && a.pending == nil:
		a.writer.SendAppendFinalCRC32C, a.writer.AppendFinalCRC32C = true, a.checksum
		a.begin(a.writer.Close)
		// If it is fenced, another writer got there first, or this one did and the reply was lost.
		if err := a.await(ctx); !isFenced(err) {
			return a.store.failure("closing", a.key, classify(err))
		}
	}
	a.release()
	if err := a.store.Seal(ctx, a.key); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

func classifyStream(err error) error {
	if isFenced(err) {
		return store.Mark(store.ErrConflict, err)
	}
	return classify(err)
}
