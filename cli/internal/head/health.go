package head

import (
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// maxEmptySize is far above the size of a state with no resources.
const maxEmptySize = 16 << 10

// DamagedError is a checkpoint that cannot be read, or an unfinished update that cannot be replayed.
type DamagedError struct {
	Stack keys.Layout
	// Key is the object at fault.
	Key    string
	Reason string
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the state of %s is damaged, and was left as it is.\n  %s: %s", e.Stack.FullName(), e.Key, e.Reason)
}

// Damaged returns a [DamagedError].
func (s *Stack) Damaged(key string, reason any) error {
	return &DamagedError{Stack: s.Layout, Key: key, Reason: fmt.Sprint(reason)}
}

// Loads reports whether upstream would work on the state.
func (h *Head) Loads() bool {
	if h.Checkpoint == nil {
		return false
	}
	state, err := h.Checkpoint.Parsed()
	return err == nil && snapshot.VerifyIntegrity(state.Latest) == nil
}

// IsEmpty reports whether the state has no resource and no pending operation.
func (h *Head) IsEmpty() bool {
	if h.Checkpoint == nil || len(h.Checkpoint.Body) > maxEmptySize {
		return false
	}
	state, err := h.Checkpoint.Parsed()
	return err == nil && (state.Latest == nil || len(state.Latest.Resources)+len(state.Latest.PendingOperations) == 0)
}

// Readable returns the checkpoint, or the error that tells a person why there is none.
func (s *Stack) Readable(head *Head) (*checkpoint.Checkpoint, error) {
	if head.IsForeign() {
		return nil, fmt.Errorf("%s: %w", head.Key, head.Unreadable)
	}
	if head.Unreadable != nil {
		return nil, s.Damaged(head.Key, head.Unreadable)
	}
	if !head.Exists() {
		return nil, fmt.Errorf("%s: %w", head.Key, store.ErrNotFound)
	}
	return head.Checkpoint, nil
}

// Blocked returns an error if head is the mark of an unfinished update that this CLI cannot make sense of.
// A checkpoint that is merely corrupt does not block, so that an import can replace it.
func (s *Stack) Blocked(head *Head) error {
	_, isGuard := errors.AsType[*checkpoint.GuardError](head.Unreadable)
	if !isGuard && !head.IsForeign() {
		return nil
	}
	_, err := s.Readable(head)
	return err
}

// IsForeign reports a checkpoint that only another CLI can work on.
func (h *Head) IsForeign() bool {
	return errors.Is(h.Unreadable, checkpoint.ErrForeignGuard) || errors.Is(h.Unreadable, checkpoint.ErrNewerFormat)
}
