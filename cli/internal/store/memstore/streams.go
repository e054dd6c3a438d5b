package memstore

import (
	"context"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Streams implements store.Store.
func (s *Store) Streams() store.Streams {
	if !s.hasStreams {
		return nil
	}
	return streams{s}
}

type streams struct{ store *Store }

func (s streams) Start(ctx context.Context, key string) (started store.Appender, err error) {
	err = s.store.step(ctx, func() error {
		if s.store.objects[key] != nil {
			return store.ErrConflict
		}
		stream := s.store.set(key, nil)
		stream.appendable = true
		started = appender{s.store, key, stream}
		return nil
	})
	return started, err
}

func (s streams) Seal(ctx context.Context, key string) error {
	return s.store.step(ctx, func() error {
		stream := s.store.objects[key]
		if stream == nil {
			return store.ErrNotFound
		}
		stream.appendable = false
		return nil
	})
}

type appender struct {
	store  *Store
	key    string
	stream *object
}

func (a appender) Append(ctx context.Context, data []byte) error {
	return a.store.step(ctx, func() error {
		if !a.stream.appendable || a.store.objects[a.key] != a.stream {
			return store.ErrConflict
		}
		a.stream.data = append(a.stream.data, data...)
		return nil
	})
}

func (a appender) Close(ctx context.Context) error {
	return a.store.step(ctx, func() error {
		a.stream.appendable = false
		return nil
	})
}
