package journal

import (
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// ErrChanged means that the checkpoint is no longer the one that was read, so it was not written.
var ErrChanged = errors.New("another process changed the stack's state")

// DamagedError is an unfinished update that cannot be replayed. Nothing was changed.
type DamagedError struct {
	// Key is the object at fault.
	Key    string
	Reason string
	stack  *Stack
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the unfinished update of %s is damaged, and was left as it is.\n  %s: %s\n"+
		"If you have a copy of that object, put it back and run `%s`.\n"+
		"Otherwise `%s` archives the journal and goes back to the state before that update.",
		e.stack.FullName(), e.Key, e.Reason, e.stack.Command("recover"), e.stack.Command("discard --yes"))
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
			"so it may lack resources that exist.\nRun `%s` to apply that update's changes, or `%s` to archive them.",
			e.stack.FullName(), e.stack.logRoot(), e.stack.Command("recover"), e.stack.Command("discard --yes"))
	}
	return fmt.Sprintf("%s has an unfinished update, whose changes are not in its checkpoint yet.\n"+
		"Wait for it if it is running, or else run `%s`. `%s` tells which.",
		e.stack.FullName(), e.stack.Command("recover"), e.stack.Command("status"))
}
