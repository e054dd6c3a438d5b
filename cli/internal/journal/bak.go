package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const (
	bakSuffix = ".bak"
	// maxEmptySize is far above the size of a state with no resources.
	maxEmptySize = 16 << 10
)

// Loads reports whether upstream would work on the state.
func (h *Head) Loads() bool {
	if h.Checkpoint == nil {
		return false
	}
	state, err := h.Checkpoint.State()
	return err == nil && snapshot.VerifyIntegrity(state.Latest) == nil
}

// IsEmpty reports whether the state has no resource and no pending operation.
func (h *Head) IsEmpty() bool {
	if h.Checkpoint == nil || len(h.Checkpoint.Body) > maxEmptySize {
		return false
	}
	state, err := h.Checkpoint.State()
	return err == nil && (state.Latest == nil || len(state.Latest.Resources)+len(state.Latest.PendingOperations) == 0)
}

// saveBak copies a checkpoint that is about to be replaced. An existing .bak stays if the state is empty or does not
// load. It also stays if the checkpoint has changed, since another run has then written it.
func (s *Stack) saveBak(ctx context.Context, head *Head, loads bool) (err error) {
	key := head.Key + bakSuffix
	if !loads || head.IsEmpty() {
		_, err = store.Stat(ctx, s.optional(), key)
		if err == nil {
			return nil
		}
	}
	if err == nil || errors.Is(err, store.ErrNotFound) {
		err = s.optional().Copy(ctx, key, head.Key, head.Version)
	}
	switch {
	case errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrNotFound):
		return fmt.Errorf("%w (%s)", ErrChanged, head.Key)
	case errors.Is(err, store.ErrDenied), errors.Is(err, store.ErrRejected):
		s.warnf("%s was not written, so it does not hold the state from before this command: %v", key, err)
		return nil
	}
	return err
}

// keepCopy is saveBak for a state that nobody has loaded, and that is about to be replaced or removed. One that does
// not load is kept apart, since no other copy of it need exist.
func (s *Stack) keepCopy(ctx context.Context, head *Head) error {
	loads := head.Loads()
	if !loads {
		if err := s.keepApart(ctx, head); err != nil {
			return err
		}
	}
	if head.Unreadable != nil {
		return nil
	}
	return s.saveBak(ctx, head, loads)
}

// keepApart falls back to the checkpoint's own folder. It goes without a copy only for a role that may not write a
// .bak there, with which upstream would keep none either.
func (s *Stack) keepApart(ctx context.Context, head *Head) error {
	key, err := s.keepDamaged(ctx, s.optional(), head)
	if err != nil {
		key = head.Key + ".damaged-" + wal.NewID().String() + bakSuffix
		err = s.optional().Put(ctx, key, head.stored)
	}
	switch {
	case err == nil:
		s.warnf("the damaged checkpoint is kept at %s", key)
	case errors.Is(err, store.ErrDenied):
		s.warnf("the damaged checkpoint could not be kept: %v", err)
	default:
		return fmt.Errorf("the damaged checkpoint could not be copied, so it was left as it is: %w", err)
	}
	return nil
}
