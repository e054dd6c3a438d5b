// Package credentials gets a cloud's credentials outside any request's deadline, and gets them afresh when asked.
package credentials

import (
	"context"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	// fetchTimeout only keeps a dead token service from hanging a command. It leaves a person time to find a phone.
	fetchTimeout = 5 * time.Minute
	// renewalWait is how long requests wait for credentials that would replace unexpired ones. The refusal that
	// led to the renewal may have passed by then, and a slow helper must not hold up the lock's renewals.
	renewalWait = 2 * time.Second
)

// Provider fetches credentials, and says until when they may be used. The zero time means for ever.
type Provider[T any] func(ctx context.Context) (value T, expires time.Time, err error)

// Source keeps credentials for a store's requests.
type Source[T any] struct {
	cloud string
	load  func(context.Context) (Provider[T], error)

	mu       sync.Mutex
	provider Provider[T]
	value    T
	expires  time.Time
	// obtained is set once provider has given a value, and stale while the next fetch must load another provider.
	obtained, stale bool
	running         *fetch
}

type fetch struct {
	started time.Time
	done    chan struct{}
	err     error
}

// NewSource starts with the provider first, which may be nil. load reads the configuration again and returns a
// provider that has nothing cached. The cloud's name is for messages.
func NewSource[T any](cloud string, first Provider[T], load func(context.Context) (Provider[T], error)) *Source[T] {
	return &Source[T]{cloud: cloud, provider: first, load: load, stale: first == nil}
}

// Reauthenticate makes the next Get load the configuration again. If that fails, the old credentials stay in use.
func (s *Source[T]) Reauthenticate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale = s.stale || s.running == nil
}

// Get returns usable credentials. Requests share one fetch, which outlives any of them.
func (s *Source[T]) Get(ctx context.Context) (value T, err error) {
	s.mu.Lock()
	usable := s.usable()
	if s.running == nil && (s.stale || !usable) {
		s.running = &fetch{started: time.Now(), done: make(chan struct{})}
		go s.run(store.Unwatched(context.WithoutCancel(ctx)), s.running)
	}
	value, f := s.value, s.running
	s.mu.Unlock()
	if f == nil {
		return value, nil
	}

	var patience <-chan time.Time
	if usable {
		left := renewalWait - time.Since(f.started)
		if left <= 0 {
			return value, nil
		}
		patience = time.After(left)
	}
	defer store.Untimed(ctx)()
	select {
	case <-ctx.Done():
		return value, ctx.Err()
	case <-patience:
		return value, nil
	case <-f.done:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usable() {
		return s.value, nil
	}
	return s.value, f.err
}

func (s *Source[T]) usable() bool {
	// The wall clock, unlike the monotonic one, goes on while a laptop sleeps.
	return s.obtained && (s.expires.IsZero() || time.Now().Before(s.expires.Round(0)))
}

func (s *Source[T]) run(ctx context.Context, f *fetch) {
	s.mu.Lock()
	old, reload, obtained, usable := s.provider, s.stale, s.obtained, s.usable()
	s.mu.Unlock()

	var err error
	if reload {
		err = s.adopt(ctx, s.load)
	}
	if !reload || err != nil && obtained && !usable {
		err = s.adopt(ctx, func(context.Context) (Provider[T], error) { return old, nil })
	}
	if err != nil {
		f.err = explain(s.cloud, err, obtained)
		logging.V(7).Infof("store: %v", f.err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	// A provider that failed may be stuck on a dead connection, or its files may be put right.
	s.stale, s.running = err != nil && !s.usable(), nil
	close(f.done)
}

// adopt keeps a provider, with its credentials, if it gives any.
func (s *Source[T]) adopt(ctx context.Context, load func(context.Context) (Provider[T], error)) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	provider, err := load(ctx)
	if err != nil {
		return err
	}
	value, expires, err := provider(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.provider, s.value, s.expires, s.obtained = provider, value, expires, true
	return nil
}
