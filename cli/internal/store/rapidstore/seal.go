package rapidstore

import (
	"context"
	"errors"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
)

// sealAttempts bounds the takeovers that one Seal may lose to other sealers, or to a reconnecting appender.
const sealAttempts = 10

var reconnectBackoff = gax.Backoff{Initial: 20 * time.Millisecond, Max: time.Second, Multiplier: 2}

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
		case err == nil && attempt < sealAttempts:
			continue // The reply had no finalize time, so the attributes must tell.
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
