package rapidstore

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// sealAttempts bounds the takeovers that one Seal may lose to other sealers, or to a reconnecting appender.
const sealAttempts = 10

var (
	reconnectBackoff = gax.Backoff{Initial: 20 * time.Millisecond, Max: time.Second, Multiplier: 2}
	errClosed        = errors.New("the appender is closed")
)

func (s *rapidStore) Start(ctx context.Context, key string) (store.Appender, error) {
	// Once the object exists, the library reconnects to that generation and resends at explicit offsets, which
	// is safe: a finalized object takes no more bytes. Before that, a retry would meet its own object.
	var created atomic.Bool
	object := s.bucket.Object(key).Retryer(storage.WithPolicy(storage.RetryAlways),
		storage.WithErrorFunc(func(err error) bool { return created.Load() && storage.ShouldRetry(err) }))

	lasting, release := context.WithCancel(context.WithoutCancel(ctx))
	a := &appender{store: s, key: key, writer: newWriter(lasting, object), release: release}
	if err := a.within(ctx, a.flush); err != nil {
		release()
		return nil, s.failure("starting", key, classifyConditional(err))
	}
	created.Store(true)
	return a, nil
}

// Seal takes the object over, which cuts off its writer, and finalizes it. It never appends: of two takeovers
// that both append, the service can lose acknowledged bytes.
func (s *rapidStore) Seal(ctx context.Context, key string) error {
	object, backoff := s.bucket.Object(key), reconnectBackoff
	for attempt := 1; ; attempt++ {
		attrs, err := object.Attrs(ctx)
		if err != nil || !attrs.Finalized.IsZero() {
			return s.failure("sealing", key, classify(err))
		}
		finalized, err := finalize(ctx, object.Generation(attrs.Generation))
		switch {
		case finalized:
			return nil
		case err != nil && !isFenced(err):
			return s.failure("sealing", key, classify(err))
		case attempt == sealAttempts:
			return s.failure("sealing", key, errors.Join(errors.New("other writers keep taking it over"), err))
		}
		if err := gax.Sleep(ctx, backoff.Pause()); err != nil {
			return s.failure("sealing", key, err)
		}
	}
}

func finalize(ctx context.Context, object *storage.ObjectHandle) (finalized bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	writer, _, err := object.NewWriterFromAppendableObject(ctx, &storage.AppendableWriterOpts{FinalizeOnClose: true})
	if err != nil {
		return false, err
	}
	if err := writer.Close(); err != nil {
		return false, err
	}
	return writer.Attrs() != nil && !writer.Attrs().Finalized.IsZero(), nil
}

type appender struct {
	store   *rapidStore
	key     string
	writer  *storage.Writer
	release context.CancelFunc

	size     int64
	checksum uint32
	// spent is the error that ended the appender.
	spent error
}

func (a *appender) Append(ctx context.Context, data []byte) error {
	if a.spent == nil {
		if a.spent = classifyStream(a.append(ctx, data)); a.spent != nil {
			a.release()
		}
	}
	return a.store.failure("appending to", a.key, a.spent)
}

func (a *appender) append(ctx context.Context, data []byte) error {
	if len(data) == 0 {
		// The library answers an empty flush by itself, sealed or not.
		attrs, err := a.store.bucket.Object(a.key).Attrs(ctx)
		if err == nil && !attrs.Finalized.IsZero() {
			return store.ErrConflict
		}
		return err
	}
	if a.size += int64(len(data)); a.size > store.MaxObjectSize {
		return store.ErrTooLarge
	}
	a.checksum = crc32.Update(a.checksum, castagnoli, data)
	return a.within(ctx, func() error {
		if _, err := a.writer.Write(data); err != nil {
			return err
		}
		return a.flush()
	})
}

func (a *appender) flush() error {
	durable, err := a.writer.Flush()
	if err == nil && durable != a.size {
		return fmt.Errorf("the service has %d of the stream's %d bytes", durable, a.size)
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
	case spent != nil:
		return a.store.Seal(ctx, a.key)
	}
	a.writer.SendAppendFinalCRC32C, a.writer.AppendFinalCRC32C = true, a.checksum
	err := a.within(ctx, a.writer.Close)
	if isFenced(err) {
		// Another writer got there first, or this one did and the reply was lost.
		if err := a.store.Seal(ctx, a.key); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	}
	return a.store.failure("closing", a.key, classify(err))
}

// within ends the stream if ctx ends during a call, since the writer's methods take no context.
func (a *appender) within(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, a.release)
	err := call()
	if !stop() {
		return ctx.Err()
	}
	return err
}

func classifyStream(err error) error {
	if isFenced(err) {
		return mark(store.ErrConflict, err)
	}
	return classify(err)
}
