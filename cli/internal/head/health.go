package head

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// maxEmptySize is far above the size of a state with no resources.
const maxEmptySize = 16 << 10

// Health is the one judgement of a checkpoint, which every command shares. A guard is judged by the state inside it.
type Health int

const (
	// Sound: upstream would work on the state.
	Sound Health = iota
	// Invalid: it parses, and fails the integrity check. It may hold the newest work, so it is repaired, not replaced.
	Invalid
	// Damaged: it does not parse.
	Damaged
	// Foreign: only a newer CLI, or another fork, can work on it.
	Foreign
	// Missing: there is no checkpoint.
	Missing
)

// Health also returns the cause of any fault but absence. It parses the state, once.
func (h *Head) Health() (Health, error) {
	cause := h.Unreadable
	if h.Checkpoint == nil && cause == nil {
		return Missing, nil
	}
	if cause == nil {
		if cause = h.Checkpoint.Integrity(); cause == nil {
			return Sound, nil
		}
		if _, err := h.Checkpoint.Parsed(); err == nil {
			return Invalid, cause
		}
	}
	if isForeignGuard(cause) || isNewer(cause) {
		return Foreign, cause
	}
	return Damaged, cause
}

func isForeignGuard(err error) bool {
	return errors.Is(err, checkpoint.ErrForeignGuard) || errors.Is(err, checkpoint.ErrNewerFormat)
}

func isNewer(err error) bool {
	return errors.As(err, new(*stack.ErrDeploymentUnsupportedFeatures)) || errors.Is(err, stack.ErrDeploymentSchemaVersionTooNew)
}

// Is reports whether the checkpoint's health is one of some.
func (h *Head) Is(some ...Health) bool {
	health, _ := h.Health()
	return slices.Contains(some, health)
}

// Loads reports whether upstream would work on the state.
func (h *Head) Loads() bool { return h.Is(Sound) }

// Fault returns the error that tells a person why there is no state to work on. It is nil if the state parses.
func (s *Stack) Fault(head *Head) error {
	switch health, cause := head.Health(); {
	case health == Missing:
		return fmt.Errorf("%s: %w", head.Key, store.ErrNotFound)
	case health == Damaged:
		return s.Damaged(head.Key, cause)
	case health == Foreign && isNewer(cause):
		return fmt.Errorf("%s is from a newer CLI; upgrade pulumi-journaling and run the command again: %w", head.Key, cause)
	case health == Foreign:
		return fmt.Errorf("%s: %w", head.Key, cause)
	}
	return nil
}

// Readable returns the checkpoint without parsing its state, or else its [Stack.Fault].
func (s *Stack) Readable(head *Head) (*checkpoint.Checkpoint, error) {
	if head.Checkpoint == nil {
		return nil, s.Fault(head)
	}
	return head.Checkpoint, nil
}

// Blocked returns an error if head is the mark of an unfinished update that this CLI cannot make sense of.
// A checkpoint that is merely corrupt does not block, so that an import can replace it.
func (s *Stack) Blocked(head *Head) error {
	if errors.As(head.Unreadable, new(*checkpoint.GuardError)) || isForeignGuard(head.Unreadable) {
		return s.Fault(head)
	}
	return nil
}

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

// IsEmpty reports whether the state has no resource and no pending operation.
func (h *Head) IsEmpty() bool {
	if h.Checkpoint == nil || len(h.Checkpoint.Body) > maxEmptySize {
		return false
	}
	state, err := h.Checkpoint.Parsed()
	return err == nil && (state.Latest == nil || len(state.Latest.Resources)+len(state.Latest.PendingOperations) == 0)
}
