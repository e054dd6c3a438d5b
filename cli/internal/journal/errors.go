package journal

import (
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// ErrChanged means that the checkpoint is no longer the one that was read, so it was not written.
var ErrChanged = errors.New("another process changed the stack's state")

// ErrJournalDenied means that the role lacks a right under [Root].
var ErrJournalDenied = errors.New("this role may not use the journal")

// ErrListingDenied means that the role may read the checkpoint, and may not list its folder. A conditional write
// needs the listing, to be sure that no copy with another compression is newer.
var ErrListingDenied = errors.New("this role may not list the stack's checkpoints, which journaling needs")

func journalDenied(err error) error {
	if errors.Is(err, store.ErrDenied) {
		return fmt.Errorf("%w: %w", ErrJournalDenied, err)
	}
	return err
}

// DamagedError is a checkpoint that cannot be read, or an unfinished update that cannot be replayed.
type DamagedError struct {
	// Key is the object at fault.
	Key    string
	Reason string
	stack  *Stack
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the state of %s is damaged, and was left as it is.\n  %s: %s", e.stack.FullName(), e.Key, e.Reason)
}

func (s *Stack) damaged(key string, reason any) error {
	return &DamagedError{Key: key, Reason: fmt.Sprint(reason), stack: s}
}

// explain adds the next step to damage that the log reports.
func (s *Stack) explain(err error) error {
	if damage, ok := errors.AsType[*wal.DamageError](err); ok {
		return s.damaged(damage.Key, damage.Reason)
	}
	return err
}

// UnfinishedError refuses to work on a stack that has to be recovered first.
type UnfinishedError struct {
	// Restored is set if the checkpoint is clean, but is the one that a surviving journal started from.
	Restored bool
	stack    *Stack
}

// Unfinished returns the refusal for a guarded stack.
func (s *Stack) Unfinished() error { return &UnfinishedError{stack: s} }

func (e *UnfinishedError) Error() string {
	if e.Restored {
		return fmt.Sprintf("the state of %s was put back to what it was before an update whose journal is still in %s, "+
			"so it may lack resources that exist.", e.stack.FullName(), e.stack.logRoot())
	}
	return fmt.Sprintf("%s has an unfinished update, whose changes are not in its checkpoint yet.", e.stack.FullName())
}
