package reliable

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// operation is one call of a Store method: one or more attempts, each of one or two requests.
type operation struct {
	store     *Store
	name, key string
	timedOut  bool
}

type request struct {
	name, key string
	// upload is the bytes sent; work is further bytes to allow time for.
	upload, work int64
}

// final marks an error that must not be retried, whatever its kind.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func (s *Store) begin(name, key string) *operation {
	return &operation{store: s, name: name, key: key}
}

// do runs an operation whose attempts are one request each.
func (s *Store) do(ctx context.Context, r request, call func(context.Context) error) error {
	op := s.begin(r.name, r.key)
	return op.retry(ctx, func() error {
		return op.send(ctx, r, func(ctx context.Context) (int, error) { return 0, call(ctx) })
	})
}

func (op *operation) retry(ctx context.Context, attempt func() error) error {
	s := op.store
	started, backoff := time.Now(), s.options.FirstBackoff
	var refusedSince time.Time
	for attempts := 1; ; attempts++ {
		hadTimedOut := op.timedOut
		err := attempt()
		switch {
		case err == nil:
			s.down.Store(false)
			return nil
		case isAny(err, store.ErrNotFound, store.ErrConflict):
			s.down.Store(false)
			return op.fail(err, 1)
		case ctx.Err() != nil:
			return op.fail(interrupted(ctx, err), attempts)
		case isFinal(err) || attempts == s.options.MaxAttempts:
			return op.fail(err, attempts)
		}

		left := s.capIfDown(s.options.Budget) - time.Since(started)
		// One hung request can use up the budget, and a new connection usually cures it.
		owedRetry := op.timedOut && !hadTimedOut && !s.down.Load()
		if left <= 0 && !owedRetry {
			s.down.Store(true)
			return op.fail(err, attempts)
		}
		if isAny(err, store.ErrDenied, store.ErrRejected) {
			if refusedSince.IsZero() {
				refusedSince = time.Now()
			}
			if left = min(left, s.options.DeniedBudget-time.Since(refusedSince)); left <= 0 {
				return op.fail(err, attempts)
			}
		} else {
			refusedSince = time.Time{}
		}

		select {
		case <-time.After(min(s.jitter(backoff), left)):
		case <-ctx.Done():
			return op.fail(interrupted(ctx, err), attempts)
		}
		backoff = min(2*backoff, s.options.MaxBackoff)
	}
}

// send makes one request under a deadline that progress restarts. call returns the bytes that it downloaded.
func (op *operation) send(ctx context.Context, r request, call func(context.Context) (int, error)) error {
	if r.upload > store.MaxObjectSize {
		return store.ErrTooLarge
	}
	s := op.store
	slack := 1.0
	if op.timedOut {
		slack = 4
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := s.startDeadline(s.capIfDown(s.options.Timeout), r.upload+r.work, slack, cancel)
	defer deadline.end()

	started := time.Now()
	downloaded, err := call(store.Watch(limited, deadline))
	took := time.Since(started)
	if err != nil && limited.Err() != nil && ctx.Err() == nil && !errors.Is(err, store.ErrNotDurable) {
		op.timedOut = true
		err = fmt.Errorf("no answer in %s: %w", took.Round(100*time.Millisecond), context.DeadlineExceeded)
	}
	s.record(r, int64(downloaded), took, err)
	return err
}

func (op *operation) fail(err error, attempts int) error {
	return &Error{Operation: op.name, Key: op.key, Attempts: attempts, Err: err}
}

func (s *Store) capIfDown(limit time.Duration) time.Duration {
	if s.down.Load() {
		return min(limit, s.options.ShortBudget)
	}
	return limit
}

func (s *Store) jitter(pause time.Duration) time.Duration {
	if s.options.NoJitter {
		return pause
	}
	return pause/2 + rand.N(pause/2+1)
}

func isFinal(err error) bool {
	return errors.As(err, new(final)) ||
		isAny(err, store.ErrUnsupported, store.ErrTooLarge, store.ErrNotDurable, context.Canceled)
}

func interrupted(ctx context.Context, last error) error {
	if errors.Is(last, ctx.Err()) {
		return last
	}
	return fmt.Errorf("%w after: %w", ctx.Err(), last)
}
