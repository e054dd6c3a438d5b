package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
)

// releaseTimeout bounds giving up the lock for a process that has been told to stop at once.
const releaseTimeout = 2 * time.Second

// tenure is one holding of a stack's lock. While it lasts, signals are held off and a failing store is waited for.
type tenure struct {
	stack       *Stack
	held        *lease.Held
	signals     *signals
	endPatience func()
	timing      timing
}

func (s *Stack) acquire(ctx context.Context, lock lease.Lock) (*tenure, error) {
	b := s.backend
	if b.Invocation.signalled.Load() {
		return nil, errInterrupted
	}
	t := &tenure{stack: s, signals: watchSignals(ctx, b.Invocation.process, b.Store.Hurry)}
	defer t.timing.measure("lock")()
	// A signal may come after the lock file has landed and before the store has said so, and must still remove it.
	t.signals.beforeExit(func() { t.unlockInHaste(lock.Withdraw) })
	var err error
	if t.held, err = lock.Acquire(t.signals.waiting); err != nil {
		t.stopSignals()
		return nil, s.Explain(ctx, err)
	}
	t.signals.beforeExit(func() { t.unlockInHaste(t.held.Release) })
	t.endPatience = b.persevere(t.held.Witness)
	return t, nil
}

// mayPrepare is mayBegin as far as that is known without waiting.
func (t *tenure) mayPrepare() error {
	if err := t.signals.interrupted(); err != nil {
		return err
	}
	return t.held.Prepare()
}

// mayBegin returns an error if nothing new may start.
func (t *tenure) mayBegin() error {
	if err := t.signals.interrupted(); err != nil {
		return err
	}
	if err := t.held.Check(); err != nil {
		return err
	}
	return t.signals.interrupted() // The check can wait.
}

// end releases the lock, even after a signal. cleanup waits for work that needs no lock.
func (t *tenure) end(cleanup func()) {
	t.signals.enter(finishing)
	stop := t.timing.measure("unlock and clean up")
	if ctx := t.signals.durable; ctx.Err() == nil {
		t.unlock(ctx, t.held.Release)
	} else {
		t.unlockInHaste(t.held.Release)
	}
	cleanup()
	stop()
	t.endPatience()
	t.stopSignals()
	t.timing.log(t.stack.backend.Store.Stats())
}

func (t *tenure) stopSignals() {
	if signalled := t.signals.stop(); signalled {
		t.stack.backend.Invocation.signalled.Store(true)
	}
}

func (t *tenure) unlockInHaste(release func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.signals.durable), releaseTimeout)
	defer cancel()
	t.unlock(ctx, release)
}

func (t *tenure) unlock(ctx context.Context, release func(context.Context) error) {
	s := t.stack
	if err := release(ctx); err != nil {
		s.backend.Sink.Errorf(diag.RawMessage("", fmt.Sprintf("there was a problem deleting the lock at %s; `%s` tells what to do: %v",
			s.backend.locate(s.lock.Key), advice.Journal(s.Layout, "status"), err)))
	}
}
