package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/terminal"
)

// releaseTimeout bounds giving up the lock for a process that has been told to stop.
const releaseTimeout = 2 * time.Second

// tenure is one holding of a stack's lock.
type tenure struct {
	held    *lease.Held
	signals *signals
	session *journal.Session
	// opened is the checkpoint that the session started from.
	opened *journal.Head
	// parsed is what the last read of the session's checkpoint returned.
	parsed atomic.Pointer[apitype.CheckpointV3]
	// prepared is an epoch that no run has taken yet.
	prepared *journal.Epoch
	timing   timing
}

func (t *tenure) mayBegin() error {
	if err := t.signals.interrupted(); err != nil {
		return err
	}
	return t.held.Check()
}

// Lock takes the stack's lock, and recovers an unfinished update whether or not journaling is on.
func (s *Stack) Lock(ctx context.Context) error {
	if s.current() != nil {
		return nil
	}
	policy, overwriting, forced := journal.RecoverGuarded, isOverwriting(ctx), intentOf(ctx).forced
	if overwriting && forced {
		policy = journal.RecoverRestored
	} else if overwriting {
		policy = journal.RecoverNothing
	}
	if overwriting && s.lock.Timeout > 0 {
		if err := s.lookBeforeWaiting(ctx); err != nil {
			return err
		}
	}
	t, err := s.open(ctx, policy)
	if err != nil {
		return explainRefusal(err, overwriting)
	}
	for _, recovery := range t.session.Recovered {
		s.backend.warn(report.Recovered(s.Journal.FullName(), recovery))
	}
	if err = t.signals.interrupted(); err == nil && overwriting {
		err = s.mayOverwrite(t)
	}
	if err != nil {
		s.release(t)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tenure, s.guard = t, nil
	return nil
}

// lookBeforeWaiting keeps an import, which reads nothing, from erasing the very update that it waits for.
func (s *Stack) lookBeforeWaiting(ctx context.Context) error {
	if s.lastSeen() != nil {
		return nil
	}
	_, err := s.head(ctx)
	return err
}

func explainRefusal(err error, overwriting bool) error {
	_, isHeld := errors.AsType[*lease.HeldError](err)
	_, isUnfinished := errors.AsType[*journal.UnfinishedError](err)
	if overwriting && (isHeld || isUnfinished) {
		return fmt.Errorf("%w\nNothing was written; run the command again after that", err)
	}
	return err
}

func (s *Stack) mayOverwrite(t *tenure) error {
	// Only a forced import recovers on its way to overwriting.
	if len(t.session.Recovered) == 0 {
		if seen := s.lastSeen(); seen != nil && !seen.Same(t.session.Head()) {
			return runAgain(journal.ErrChanged)
		}
		return nil
	}
	key, err := t.session.KeepRecovered(t.signals.durable)
	if err == nil {
		s.backend.warn("the import replaces the recovered state, which is kept at " + s.backend.locate(key))
	}
	return err
}

func (s *Stack) acquire(ctx context.Context) (*tenure, error) {
	if s.backend.signalled.Load() {
		return nil, errInterrupted
	}
	t := &tenure{signals: watchSignals(ctx, s.Journaling())}
	defer t.timing.measure("lock")()
	// The lock file can be in the store long before a slow store says so.
	t.signals.beforeExit(func() { s.releaseLock(t, s.lock.Withdraw) })
	var err error
	if t.held, err = s.lock.Acquire(t.signals.waiting); err != nil {
		t.signals.stop()
		return nil, advise(err)
	}
	t.signals.beforeExit(func() { s.releaseLock(t, t.held.Release) })
	return t, nil
}

func (s *Stack) open(ctx context.Context, policy journal.Policy) (*tenure, error) {
	t, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer t.timing.measure("open")()
	if t.session, err = s.Journal.Open(t.signals.durable, policy); err != nil {
		s.release(t)
		return nil, terminal.Error(err)
	}
	t.opened = t.session.Head().Identity()
	return t, nil
}

// Unlock releases the lock, even after a signal.
func (s *Stack) Unlock(context.Context) {
	s.mu.Lock()
	t := s.tenure
	s.tenure = nil
	if t != nil && !s.Journaling() {
		s.seen = nil // Upstream's writes do not say which version they made.
	} else if t != nil && (s.seen == nil || !t.opened.Same(t.session.Head())) {
		s.seen = t.session.Head().Identity()
	}
	s.mu.Unlock()
	if t != nil {
		s.release(t)
	}
}

func (s *Stack) release(t *tenure) {
	stop := t.timing.measure("unlock and clean up")
	if t.prepared != nil {
		t.prepared.Abandon(t.signals.durable)
	}
	s.releaseLock(t, t.held.Release)
	if t.session != nil {
		t.session.Close()
	}
	stop()
	if signalled := t.signals.stop(); signalled {
		s.backend.signalled.Store(true)
	}
	t.timing.log(s.backend.store.Stats())
}

func (s *Stack) releaseLock(t *tenure, release func(context.Context) error) {
	ctx := context.WithoutCancel(t.signals.durable)
	if t.signals.interrupted() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, releaseTimeout)
		defer cancel()
	}
	if err := release(ctx); err != nil {
		s.backend.sink.Errorf(diag.RawMessage("", fmt.Sprintf(
			"there was a problem deleting the lock at %s; `pulumi cancel` removes it: %v", s.backend.locate(s.lock.Key), err)))
	}
}

// Holders returns the other processes that hold the stack's lock.
func (s *Stack) Holders(ctx context.Context) ([]lease.Holder, error) { return s.lock.Others(ctx) }

// Recover applies the stack's unfinished update, under its lock.
func (s *Stack) Recover(ctx context.Context) ([]*journal.Recovery, error) {
	t, err := s.open(ctx, journal.RecoverRestored)
	if err != nil {
		return nil, err
	}
	defer s.release(t)
	return t.session.Recovered, nil
}

// Discard gives up the stack's unfinished update, under its lock.
func (s *Stack) Discard(ctx context.Context) (*journal.Discarded, error) {
	t, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer s.release(t)
	discarded, err := s.Journal.Discard(t.signals.durable)
	return discarded, runAgain(err)
}
