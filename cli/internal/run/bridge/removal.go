package bridge

import (
	"errors"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
)

// mayUseMarked refuses a stack that is being renamed or copied to, unless the command is a way out of that.
func (l *Locked) mayUseMarked() error {
	marked, err := l.stack.journal.Marked(l.signals.durable, l.session.Head())
	traits := l.stack.backend.Invocation.traits
	if marked == nil || marked.MayBeGivenUp() && (traits.Removes && l.Journals() || traits.Restores) {
		return err
	}
	return marked
}

// mayCreate refuses to make a new stack over one that has only lost its checkpoint, since the next update would make
// all of its resources again. With journaling off it warns, and goes on as upstream does.
func (l *Locked) mayCreate() error {
	s := l.stack
	found, err := s.journal.Inspect(l.signals.durable)
	if err != nil || found.Problem == nil && !found.HasOnlyHistory {
		return nil
	}
	if !l.Journals() {
		s.backend.warn(advice.OnlyHistory(s.Layout) + " The new stack manages none of its resources.")
		return nil
	}
	return errors.New(advice.NotOverALostStack(s.Layout))
}

// Remove deletes the checkpoint, unless it has changed since it was read. Upstream then deletes the tags and the history.
func (l *Locked) Remove(withBackups bool) error {
	ctx, s := l.signals.durable, l.stack
	mark, err := s.journal.ReadMark(ctx, l.session.Head())
	if err == nil {
		err = l.mayBegin()
	}
	// What an unfinished rename or copy has brought is no stack to bring back.
	isPartial := mark != nil && !l.session.Head().Exists()
	if err == nil && !withBackups && !isPartial {
		l.keepForUndelete()
	}
	if err == nil {
		err = l.session.Remove(ctx, !withBackups)
	}
	if err == nil && withBackups {
		err = l.session.DeleteBackups(ctx)
	}
	switch {
	case err != nil:
	case isPartial:
		err = l.session.GiveUp(ctx, *mark)
	default:
		if err = l.session.Unmark(ctx); !withBackups {
			s.backend.inform(advice.AfterRemoval(s.Layout))
		}
	}
	return s.Explain(ctx, err)
}

// keepForUndelete comes before a removal, which goes on without it.
func (l *Locked) keepForUndelete() {
	if err := l.session.NoteRemoval(l.signals.durable); err != nil && !errors.Is(err, store.ErrDenied) {
		l.stack.backend.warn("the stack's last state, configuration and tags could not be kept with its backups: " + err.Error())
	}
}
