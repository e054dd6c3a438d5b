package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// WriteAs is Write for a command that describes its own version. It returns that version's number, if it has one.
func (l *Locked) WriteAs(next *checkpoint.Checkpoint, edit versions.Edit) (version int, err error) {
	if err = l.mayBegin(); err == nil {
		// A signal must not come between the state and its version.
		l.signals.enter(finishing)
		defer l.signals.enter(idle)
		err = l.session.Commit(l.signals.durable, next, edit)
	}
	return l.session.Version, l.stack.Explain(l.signals.durable, err)
}

// IsStill fails unless the checkpoint is the one that was read without the lock.
func (l *Locked) IsStill(seen *head.Head) error {
	if present := l.session.Head(); seen.Same(present) && seen.Marked == present.Marked {
		return nil
	}
	return l.stack.Explain(l.signals.durable, head.ErrChanged)
}

// PassOver names a stack that cannot be read, so that a list can go on. It returns false if the store is at fault.
func (s *Stack) PassOver(err error) bool {
	if !IsOneStacksFault(err) {
		return false
	}
	s.backend.warn(fmt.Sprintf("%s cannot be read: %s", terminal.Text(s.FullName()), err))
	return true
}

// IsOneStacksFault is false for an error that says that the store is failing, or that the command was stopped.
func IsOneStacksFault(err error) bool {
	if _, isRequest := errors.AsType[*reliable.Error](err); isRequest {
		return errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrRejected) || errors.Is(err, store.ErrTooLarge)
	}
	return !errors.Is(err, context.Canceled) && !errors.Is(err, errInterrupted)
}

// LockToReceive locks the target of a copy. It recovers nothing, since a copy must not change what it finds.
func (s *Stack) LockToReceive(ctx context.Context, takeOver bool) (*Locked, error) {
	if !s.HasOwnFolders() {
		return nil, s.badName()
	}
	t, err := s.acquireOrTakeOver(ctx, takeOver)
	if held, isHeld := errors.AsType[*lease.HeldError](err); isHeld && held.IsHold() {
		return nil, fmt.Errorf("at the target, the stack is %s", held.Holders[slices.IndexFunc(held.Holders, lease.Holder.IsHold)])
	} else if isHeld {
		// The usual advice would be run against the source.
		return nil, fmt.Errorf("at the target, %w\nIf a copy died with that lock, run this one again with --take-over", held)
	}
	if err != nil {
		return nil, err
	}
	locked, err := t.open(journal.RecoverNothing)
	if err != nil {
		return nil, fmt.Errorf("at the target: %w", err)
	}
	return locked, nil
}

// UntilInterrupted returns a context for long work under the lock, which a signal ends.
func (l *Locked) UntilInterrupted(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.signals.waiting, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Receive replaces the whole state with one whose history has been copied here, and so makes no version.
func (l *Locked) Receive(next *checkpoint.Checkpoint) error {
	if err := l.mayBegin(); err != nil {
		return err
	}
	return l.session.Receive(l.signals.durable, next)
}

// PutMark says that a copy to this stack has begun.
func (l *Locked) PutMark(mark versions.Mark) error { return l.session.PutMark(l.signals.durable, mark) }

// Unmark says that it has ended.
func (l *Locked) Unmark() error { return l.session.Unmark(l.signals.durable) }
