package bridge

import (
	"cmp"
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
)

// RecoverOptions are the flags of `state journal recover`.
type RecoverOptions struct {
	// TakeOver waits out a dead holder's lease.
	TakeOver bool
	// FromBackup first puts back a damaged or missing checkpoint.
	FromBackup bool
	// RescueFile is a run's own state, which may go further than its journal.
	RescueFile string
	// AsPending records the resources of that file as pending creates, if the state has moved on without them.
	AsPending bool
	// Confirm, which may be nil, is asked before FromBackup takes a copy that no journal vouches for.
	Confirm func(*journal.Source) error
}

// Recovered is what [Stack.Recover] did.
type Recovered struct {
	// Source is set if a copy of the checkpoint was put back.
	Source     *journal.Source
	Recoveries []*journal.Recovery
	// Rescued is set if a rescue file was applied.
	Rescued *journal.Rescued
	// Pending are the creates that AsPending recorded.
	Pending []apitype.OperationV2
}

// Recover applies the stack's unfinished update, under its lock.
func (s *Stack) Recover(ctx context.Context, options RecoverOptions) (done Recovered, err error) {
	given, err := s.UseRescueFile(ctx, options.RescueFile)
	if err != nil {
		return done, err
	}
	t, err := s.acquireOrTakeOver(ctx, options.TakeOver)
	if err != nil {
		return done, err
	}
	if options.FromBackup {
		if done.Source, err = s.putBack(t, options.Confirm); err != nil {
			t.end(func() {})
			return done, s.Explain(ctx, err)
		}
	}
	locked, err := t.open(journal.RecoverRestored)
	if err != nil {
		return done, s.Explain(ctx, err)
	}
	defer locked.release()
	done.Recoveries, done.Rescued = locked.session.Recovered, locked.rescued
	for _, recovery := range done.Recoveries {
		done.Rescued = cmp.Or(recovery.Rescued, done.Rescued)
	}
	if err := locked.unmarkIfAbandoned(); err != nil {
		return done, s.Explain(ctx, err)
	}
	if err := s.journal.Fault(locked.session.Head()); err != nil {
		return done, s.Explain(ctx, err)
	}
	if given != nil && options.AsPending && given.Fit(locked.session.Head()) == journal.Outdated {
		done.Pending, err = locked.addAsPending(given)
		return done, err
	}
	if given != nil {
		applied, err := locked.applyRescued(given)
		if applied {
			done.Rescued = given
		}
		return done, err
	}
	return done, nil
}

// putBack takes no copy that would give a resource a second owner, as one from before another CLI's move would.
func (s *Stack) putBack(t *tenure, confirm func(*journal.Source) error) (source *journal.Source, err error) {
	ctx, survey := t.signals.durable, s.Survey()
	return s.journal.PutBack(ctx, func(source *journal.Source, write func() error) error {
		state, err := source.State.Parsed()
		if err == nil && confirm != nil {
			err = confirm(source)
		}
		if err != nil {
			return err
		}
		return survey.Alone(ctx, func() error {
			if err := survey.Refuse(ctx, owners.Claims(state.Latest), false); err != nil {
				return err
			}
			return write()
		})
	})
}

// unmarkIfAbandoned frees a stack that has taken the new name of a rename that can never finish.
func (l *Locked) unmarkIfAbandoned() error {
	marked, err := l.stack.journal.Marked(l.signals.durable, l.session.Head())
	switch {
	case marked == nil:
		return err
	case marked.Abandoned && l.session.Head().Exists():
		return l.Unmark()
	}
	return marked
}

// Discard gives up the stack's unfinished update, under its lock. With salvage it keeps what can still be read.
func (s *Stack) Discard(ctx context.Context, salvage, takeOver bool) (*journal.Discarded, error) {
	t, err := s.acquireOrTakeOver(ctx, takeOver)
	if err != nil {
		return nil, err
	}
	defer t.end(func() {})
	discard := s.journal.Discard
	if salvage {
		discard = s.journal.Salvage
	}
	discarded, err := discard(t.signals.durable)
	return discarded, s.Explain(ctx, err)
}

// acquireOrTakeOver waits, with takeOver, for as long as it can take to see that the present holders are dead.
func (s *Stack) acquireOrTakeOver(ctx context.Context, takeOver bool) (*tenure, error) {
	lock := s.lock
	if takeOver {
		holders, err := lock.Others(ctx)
		if err != nil {
			return nil, err
		}
		for _, holder := range holders {
			if err := s.removeIfBroken(ctx, holder); err != nil {
				return nil, err
			}
			if holder.Lease() > 0 {
				lock.Timeout = max(lock.Timeout, 2*holder.Lease()+lease.Comeback)
			}
		}
	}
	return s.acquire(ctx, lock)
}

// removeIfBroken deletes a journaled run's lock that damage has left with no lease to wait out.
func (s *Stack) removeIfBroken(ctx context.Context, holder lease.Holder) error {
	if holder.Lease() > 0 || holder.IsHold() {
		return nil
	}
	facts, err := s.Diagnose(ctx)
	if err != nil || !facts.IsBroken(holder) {
		return err
	}
	return s.lock.Store.Delete(ctx, holder.Key)
}
