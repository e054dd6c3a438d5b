package journal

import (
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// ErrJournalDenied means that the role lacks a right under [keys.Journals].
var ErrJournalDenied = errors.New("this role may not use the journal")

func journalDenied(err error) error {
	if errors.Is(err, store.ErrDenied) {
		return fmt.Errorf("%w: %w", ErrJournalDenied, err)
	}
	return err
}

// explain adds the next step to damage that the log reports.
func (s *Stack) explain(err error) error {
	if damage, ok := errors.AsType[*wal.DamageError](err); ok {
		return s.Damaged(damage.Key, damage.Reason)
	}
	return err
}

// UnfinishedError refuses to work on a stack that has to be recovered first.
type UnfinishedError struct {
	// Restored is set if the checkpoint is clean, but is the one that a surviving journal started from.
	Restored bool
	Stack    keys.Layout
}

// Unfinished returns the refusal for a guarded stack.
func (s *Stack) Unfinished() error { return &UnfinishedError{Stack: s.Layout} }

func (e *UnfinishedError) Error() string {
	if e.Restored {
		return fmt.Sprintf("the state of %s was put back to what it was before an update whose journal is still in %s, "+
			"so it may lack resources that exist.", e.Stack.FullName(), e.Stack.JournalFolder())
	}
	return fmt.Sprintf("%s has an unfinished update, whose changes are not in its checkpoint yet.", e.Stack.FullName())
}

// InvalidError is a state that fails the integrity check. It does not wrap upstream's error, which prints as a crash.
type InvalidError struct{ Key, Reason string }

func (e *InvalidError) Error() string {
	return fmt.Sprintf("the state fails the integrity check.\n  %s: %s", e.Key, e.Reason)
}
