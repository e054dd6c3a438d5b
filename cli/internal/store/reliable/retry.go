package reliable

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// maxLearnedWait keeps one request that was held through an outage from slowing all that follow.
const maxLearnedWait = 20 * time.Second

// operation is one call of a Store method: one or more attempts, each of one or two requests.
type operation struct {
	store     *Store
	name, key string
	timeouts  int
	// failingSince is when its first failed request last moved, and refusedSince when a run of refusals began.
	failingSince, refusedSince time.Time
	// refusedAlone is set when the store has refused this operation and yet accepted [Patience.Witness]. One more refusal
	// then shows that the role lacks the right.
	refusedAlone bool
	waiting      bool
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

func (op *operation) retry(ctx context.Context, attempt func() error) (err error) {
	s := op.store
	defer func() { s.recent.leave(op, err == nil || isAnswer(err)) }()
	backoff := s.options.FirstBackoff
	for attempts := 1; ; attempts++ {
		hadTimedOut := op.timeouts > 0
		err := attempt()
		switch {
		case err == nil:
			return nil
		case isAnswer(err):
			return op.fail(err, 1)
		case ctx.Err() != nil:
			return op.fail(interrupted(ctx, err), attempts)
		case isFinal(err) || attempts == s.options.MaxAttempts || s.retries == once:
			return op.fail(err, attempts)
		}
		if op.failingSince.IsZero() {
			op.failingSince = time.Now()
		}

		patience, short := s.recent.current()
		left := op.budgetLeft()
		// One hung request can use up the budget, and a new connection usually cures it.
		owedRetry := op.timeouts > 0 && !hadTimedOut && !short
		if left <= 0 && !owedRetry {
			s.recent.spend()
			if patience != nil && patience.Setting != "" && !short {
				err = fmt.Errorf("gave up after %s (%s): %w", patience.Limit, patience.Setting, err)
			}
			return op.fail(err, attempts)
		}
		if !isRefusal(err) {
			op.refusedSince, op.refusedAlone = time.Time{}, false
		} else if op.lacksTheRight(ctx, patience) {
			if s.retries == needed {
				s.recent.noteDenial(op.right())
			}
			return op.fail(err, attempts)
		}
		if patience != nil && !short && !op.refusedAlone {
			s.recent.wait(op, patience, op.fail(err, 1), left)
		}

		pause := min(s.jitter(backoff), left)
		if !op.refusedSince.IsZero() {
			pause = min(pause, s.options.DeniedBudget-time.Since(op.refusedSince))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return op.fail(interrupted(ctx, err), attempts)
		}
		backoff = min(2*backoff, s.options.MaxBackoff)
	}
}

// budgetLeft is how much longer a failing operation may be retried.
func (op *operation) budgetLeft() time.Duration {
	s := op.store
	left := s.options.Budget - time.Since(op.failingSince)
	shortLeft := s.options.ShortBudget - time.Since(op.failingSince)
	patience, short := s.recent.current()
	if patience != nil {
		// Patience is spent on the outage, and not anew on each operation that meets it.
		left = min(patience.Limit-time.Since(op.failingSince), max(patience.Limit-s.recent.outage(), shortLeft))
	}
	if short {
		return min(left, shortLeft)
	}
	return left
}

// lacksTheRight tells a refusal that waiting cannot cure from credentials that are being rotated.
func (op *operation) lacksTheRight(ctx context.Context, patience *Patience) bool {
	s := op.store
	if patience != nil && s.recent.wasGranted(op.right()) {
		s.reauthenticate()
		return false
	}
	if op.refusedSince.IsZero() {
		op.refusedSince = time.Now()
	}
	expected := s.retries == optional || s.recent.wasNeverListed(op.right())
	switch {
	case op.refusedAlone:
		return true
	case !expected && time.Since(op.refusedSince) < s.options.DeniedBudget:
		return false
	case patience == nil || patience.Witness == nil:
		return true
	case patience.Witness(ctx) != nil:
		s.reauthenticate()
		op.refusedSince = time.Time{}
		return false
	}
	// The refusals may have ended just before the witness was accepted, which one more attempt shows.
	op.refusedAlone = true
	return expected && !op.waiting
}

// send makes one request under a deadline that progress restarts. call returns the bytes that it downloaded.
func (op *operation) send(ctx context.Context, r request, call func(context.Context) (int, error)) error {
	if r.upload > store.MaxObjectSize {
		return store.ErrTooLarge
	}
	s := op.store
	if s.readOnly.Load() && r.name != "read" && r.name != "stat" && r.name != "list" {
		return final{ErrReadOnly}
	}
	slack := 1.0
	if op.timeouts > 0 {
		slack = 4
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := s.startDeadline(op.timeout(), r.upload+r.work, slack, cancel)
	defer s.recent.track(deadline)()

	started := time.Now()
	downloaded, err := call(store.Watch(limited, deadline))
	took, moved := time.Since(started), deadline.end()
	if err != nil && ctx.Err() == nil && !isAnswer(err) && !isAny(err, store.ErrNotDurable, store.ErrArchived) {
		if limited.Err() == nil {
			moved = time.Now()
		} else {
			op.timeouts++
			err = fmt.Errorf("no answer in %s: %w", time.Since(moved).Round(time.Second), context.DeadlineExceeded)
		}
		if op.failingSince.IsZero() {
			op.failingSince = moved
		}
		s.failures.Add(1)
		if limited.Err() != nil || isBrokenConnection(err) {
			s.reconnect()
		}
	}
	if (err == nil || isAnswer(err)) && r.upload+r.work == 0 {
		s.recent.answeredAfter(min(max(time.Since(moved), deadline.longestStill()), maxLearnedWait))
	}
	s.record(r, int64(downloaded), took, err)
	return err
}

// timeout is how long the next request may stand still.
func (op *operation) timeout() time.Duration {
	options := op.store.options
	shortest := min(options.Timeout, options.ShortBudget)
	patience, short := op.store.recent.current()
	usual := max(options.Timeout, 2*op.store.recent.answeredAfter(0))
	switch {
	case short:
		return shortest
	case patience == nil && op.failingSince.IsZero():
		return usual + shortest // It has one real chance, and one retry on a new connection.
	case op.failingSince.IsZero():
		return usual
	}
	// A store may be slower than usual rather than gone. Most attempts stay short, to notice an outage's end soon.
	usual *= []time.Duration{1, 1, 2, 1, 1, 4}[op.timeouts%6]
	return min(usual, max(op.budgetLeft(), shortest))
}

func (op *operation) fail(err error, attempts int) error {
	return &Error{Operation: op.name, Key: op.key, Attempts: attempts, Err: err}
}

func (s *Store) reconnect() {
	if inner, ok := s.inner.(store.Reconnecter); ok {
		inner.Reconnect()
	}
}

func (s *Store) reauthenticate() {
	if inner, ok := s.inner.(store.Reconnecter); ok && s.recent.mayReauthenticate() {
		inner.Reauthenticate()
	}
}

func (s *Store) jitter(pause time.Duration) time.Duration {
	if s.options.NoJitter {
		return pause
	}
	return pause/2 + rand.N(pause/2+1)
}

func isFinal(err error) bool {
	return errors.As(err, new(final)) ||
		isAny(err, store.ErrUnsupported, store.ErrTooLarge, store.ErrNotDurable, store.ErrArchived, context.Canceled)
}

func interrupted(ctx context.Context, last error) error {
	if errors.Is(last, ctx.Err()) {
		return last
	}
	return fmt.Errorf("%w after: %w", ctx.Err(), last)
}
