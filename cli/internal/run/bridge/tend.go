package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// RecoverOptions are the flags of `state journal recover`.
type RecoverOptions struct {
	// TakeOver waits out a dead holder's lease.
	TakeOver bool
	// FromBackup first puts back a damaged or missing checkpoint.
	FromBackup bool
	// RescueFile is a run's own state, which may go further than its journal.
	RescueFile string
}

// Recovered is what [Stack.Recover] did.
type Recovered struct {
	// Source is set if a copy of the checkpoint was put back.
	Source     *journal.Source
	Recoveries []*journal.Recovery
	// Rescued is set if a rescue file was applied.
	Rescued *journal.Rescued
}

// Recover applies the stack's unfinished update, under its lock.
func (s *Stack) Recover(ctx context.Context, options RecoverOptions) (done Recovered, err error) {
	given, err := s.UseRescueFile(options.RescueFile)
	if err != nil {
		return done, err
	}
	t, err := s.acquireOrTakeOver(ctx, options.TakeOver)
	if err != nil {
		return done, err
	}
	if options.FromBackup {
		if done.Source, err = s.journal.PutBack(t.signals.durable); err != nil {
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
	if _, err := s.journal.Readable(locked.session.Head()); err != nil {
		return done, s.Explain(ctx, err)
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

// UseRescueFile makes recoveries and inspections go by a file from anywhere. With no path it returns nil.
func (s *Stack) UseRescueFile(path string) (*journal.Rescued, error) {
	if path == "" {
		return nil, nil
	}
	given, err := s.shelf.Read(path)
	if err != nil {
		return nil, err
	}
	// The file may be an early copy of one that is still here, and applying it deletes that one.
	if own := s.shelf.Find(given.Epoch); own != nil && own.Entries > given.Entries {
		given = own
	}
	s.journal.FindRescued = func(epoch wal.ID) *journal.Rescued {
		if epoch == given.Epoch {
			return given
		}
		return s.shelf.Find(epoch)
	}
	return given, nil
}

func (l *Locked) applyRescued(rescued *journal.Rescued) (bool, error) {
	applied, err := l.session.ApplyRescued(l.signals.durable, rescued)
	if errors.Is(err, journal.ErrNewerState) {
		return false, fmt.Errorf("%w.\n%s", err, l.stack.compareRescued(rescued, l.session.Head()))
	}
	if err == nil {
		l.stack.shelf.Remove(rescued.Epoch)
	}
	return applied, err
}

// compareRescued says what a state that has moved on lacks of a rescue file.
func (s *Stack) compareRescued(rescued *journal.Rescued, present *head.Head) string {
	if present.Checkpoint != nil {
		if state, err := present.Checkpoint.State(); err == nil {
			return report.OnlyRescued(rescued, state.Latest)
		}
	}
	return report.OnlyRescued(rescued, nil)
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
	if holder.Lease() > 0 {
		return nil
	}
	facts, err := s.Diagnose(ctx)
	if err != nil || !facts.IsBroken(holder) {
		return err
	}
	return s.lock.Store.Delete(ctx, holder.Key)
}
