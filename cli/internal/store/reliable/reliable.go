// Package reliable adds what every store needs and none should write for itself: a deadline for each request,
// retries within a budget, and reading back a conditional write whose outcome is in doubt.
package reliable

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Store implements store.Store over another. It starts no goroutines.
type Store struct {
	*connection
	retries retries
}

// retries is which failures a Store retries: see [Store.Optional] and [Store.Once].
type retries int

const (
	needed retries = iota
	optional
	once
)

// connection is what the views of one store share.
type connection struct {
	inner   store.Store
	options Options
	meter   meter
	recent  recent

	readOnly atomic.Bool
	// cannotCopy is set once an upload has worked where a copy was refused.
	cannotCopy atomic.Bool
	// hasReplaced is set once the store has accepted a replace.
	hasReplaced atomic.Bool
	// largest is the size of the largest object seen, the best guess at what a copy has to move.
	largest atomic.Int64
	// unanswered counts the bytes that running requests have sent.
	unanswered atomic.Int64
	failures   atomic.Int64
}

// Wrap returns s made reliable. Closing the result closes s.
func Wrap(s store.Store, options Options) *Store {
	c := &connection{inner: s, options: options.withDefaults()}
	c.recent.running, c.recent.granted, c.recent.unlisted = map[*deadline]bool{}, map[right]bool{}, map[right]bool{}
	return &Store{connection: c}
}

// Optional is the same store for requests that the command can do without. A refusal of one is not retried.
func (s *Store) Optional() *Store { return &Store{s.connection, optional} }

// Once is the same store for a caller that must see each failure. Nothing is retried.
func (s *Store) Once() *Store { return &Store{s.connection, once} }

// SetReadOnly makes every view of the store refuse to write, or accept writes again.
func (s *Store) SetReadOnly(readOnly bool) { s.readOnly.Store(readOnly) }

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, key string) (object store.Object, err error) {
	op := s.begin("read", key)
	err = op.retry(ctx, func() (err error) {
		object, err = op.read(ctx, key)
		return err
	})
	return object, err
}

func (op *operation) read(ctx context.Context, key string) (object store.Object, err error) {
	err = op.send(ctx, request{name: "read", key: key}, func(ctx context.Context) (int, error) {
		object, err = op.store.inner.Read(ctx, key)
		return len(object.Data), err
	})
	return object, err
}

// Stat implements store.Stater.
func (s *Store) Stat(ctx context.Context, key string) (entry store.Entry, err error) {
	err = s.do(ctx, request{name: "stat", key: key}, func(ctx context.Context) (err error) {
		entry, err = store.Stat(ctx, s.inner, key)
		return err
	})
	return entry, err
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	return s.do(ctx, request{name: "put", key: key, upload: int64(len(data))}, func(ctx context.Context) error {
		return s.inner.Put(ctx, key, data)
	})
}

// Copy implements store.Store. Where the role may not copy, or the store cannot, it downloads and uploads.
func (s *Store) Copy(ctx context.Context, dst, src string, version store.Version) error {
	if !s.cannotCopy.Load() {
		const fasterThanUpload = 16
		refused := false
		copying := request{name: "copy", key: src + " to " + dst, work: s.largest.Load() / fasterThanUpload}
		err := s.do(ctx, copying, func(ctx context.Context) error {
			err := s.inner.Copy(ctx, dst, src, version)
			if refused = isAny(err, store.ErrDenied, store.ErrUnsupported, store.ErrRejected); refused {
				return final{err}
			}
			return err
		})
		if !refused {
			return err
		}
	}
	if err := store.CopyByReading(ctx, s, dst, src, version); err != nil {
		return err
	}
	s.cannotCopy.Store(true)
	return nil
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string, depth store.Depth) (entries []store.Entry, err error) {
	err = s.do(ctx, request{name: "list", key: prefix}, func(ctx context.Context) (err error) {
		entries, err = s.inner.List(ctx, prefix, depth)
		return err
	})
	return entries, err
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	what := keys[0]
	if len(keys) > 1 {
		what = fmt.Sprintf("%s and %d more", keys[0], len(keys)-1)
	}
	op, mayHaveLanded := s.begin("delete", what), false
	return op.retry(ctx, func() error {
		err := op.send(ctx, request{name: "delete", key: what}, func(ctx context.Context) (int, error) {
			return 0, s.inner.Delete(ctx, keys...)
		})
		if err == nil && mayHaveLanded {
			return op.confirm(ctx) // This attempt may have found nothing left to do.
		}
		mayHaveLanded = true
		return err
	})
}

// DeleteVersion implements store.Store. A key that is gone after an attempt whose reply was lost counts as deleted.
func (s *Store) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	op := s.begin("delete", key)
	mayHaveLanded := false
	return op.retry(ctx, func() error {
		err := op.send(ctx, request{name: "delete", key: key}, func(ctx context.Context) (int, error) {
			return 0, s.inner.DeleteVersion(ctx, key, current)
		})
		if !errors.Is(err, store.ErrConflict) || !mayHaveLanded {
			mayHaveLanded = true
			return err
		}
		switch _, readErr := op.read(ctx, key); {
		case errors.Is(readErr, store.ErrNotFound):
			return op.confirm(ctx)
		case readErr != nil:
			return readErr
		}
		return err
	})
}

// Close implements store.Store.
func (s *Store) Close() error { return s.inner.Close() }
