package reliable

import (
	"context"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Streams implements store.Store. An empty stream carries no nonce, so a Start whose reply was lost meets its own
// stream on the next attempt and returns ErrConflict: it cannot tell that stream from a fence.
func (s *Store) Streams() store.Streams {
	if inner := s.inner.Streams(); inner != nil {
		return streams{s, inner}
	}
	return nil
}

type streams struct {
	store *Store
	inner store.Streams
}

func (s streams) Start(ctx context.Context, key string) (store.Appender, error) {
	var inner store.Appender
	err := s.store.do(ctx, request{name: "start", key: key}, func(ctx context.Context) (err error) {
		inner, err = s.inner.Start(ctx, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return appender{s.store, key, inner}, nil
}

func (s streams) Seal(ctx context.Context, key string) error {
	return s.store.do(ctx, request{name: "seal", key: key}, func(ctx context.Context) error {
		return s.inner.Seal(ctx, key)
	})
}

type appender struct {
	store *Store
	key   string
	inner store.Appender
}

func (a appender) Append(ctx context.Context, data []byte) error {
	return a.store.do(ctx, request{name: "append", key: a.key, upload: int64(len(data))}, func(ctx context.Context) error {
		return a.inner.Append(ctx, data)
	})
}

// Close is not retried, because it releases the appender whatever it returns.
func (a appender) Close(ctx context.Context) error {
	return a.store.Once().do(ctx, request{name: "close", key: a.key}, a.inner.Close)
}
