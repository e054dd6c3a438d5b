package head

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// ErrChanged means that the checkpoint is no longer the one that was read, so it was not written.
var ErrChanged = errors.New("another process changed the stack's state")

// Replace is the only way that a checkpoint is written: on head's key, and only if that is still as head saw it.
func (s *Stack) Replace(ctx context.Context, head *Head, next *checkpoint.Checkpoint) (*Head, error) {
	s.takeRecent()
	stored, err := next.Encode(head.Compression())
	if err != nil {
		return nil, err
	}
	var version store.Version
	if head.Exists() {
		version, err = s.Store.Replace(ctx, head.Key, stored, head.Version)
	} else {
		version, err = s.Store.Create(ctx, head.Key, stored)
	}
	if errors.Is(err, store.ErrUnsupported) && s.Options.JournalingOff && head.Guard() == nil {
		version, err = s.putAsUpstreamDoes(ctx, head, stored)
	}
	switch {
	case errors.Is(err, store.ErrConflict):
		return nil, fmt.Errorf("%w (%s)", ErrChanged, head.Key)
	case errors.Is(err, store.ErrUnsupported) && !errors.Is(err, store.ErrWasDeleted):
		return nil, fmt.Errorf("%w: %w", wal.ErrNoConditions, err)
	case err != nil:
		return nil, err
	}
	return &Head{Key: head.Key, Version: version, Checkpoint: next, Stored: stored, Marked: head.Marked, siblings: head.siblings}, nil
}

// putAsUpstreamDoes is for a store with no conditions, on which only the lock keeps writers apart.
func (s *Stack) putAsUpstreamDoes(ctx context.Context, head *Head, stored []byte) (store.Version, error) {
	found, err := s.Store.Read(ctx, head.Key)
	if err = store.Ignore(err, store.ErrNotFound); err != nil {
		return "", err
	}
	if found.Version != head.Version {
		return "", store.ErrConflict
	}
	if err := s.Store.Put(ctx, head.Key, stored); err != nil {
		return "", err
	}
	found, err = s.Store.Read(ctx, head.Key)
	return found.Version, err
}

// Unchanged returns [ErrChanged] unless head is still the checkpoint.
func (s *Stack) Unchanged(ctx context.Context, head *Head) error {
	current, err := s.LoadToWrite(ctx)
	if err == nil && !current.Same(head) {
		return ErrChanged
	}
	return err
}

// Delete deletes the checkpoint if it is still as head saw it, and its summary.
func (s *Stack) Delete(ctx context.Context, head *Head) error {
	// An older sibling must not be left to pass for the stack.
	if err := s.deleteIfUnchanged(ctx, append(head.siblings, head)...); err != nil {
		return err
	}
	// The delete also succeeds if another process has just moved the checkpoint to another key, so look for one.
	listing, err := s.List(ctx)
	if err != nil {
		return err
	}
	if found := s.KeysIn(listing); len(found) > 0 {
		return fmt.Errorf("%w (%s)", ErrChanged, found[0])
	}
	if listing.Has(s.SummaryKey()) {
		_ = s.Optional().Delete(ctx, s.SummaryKey()) // One that stays is never believed.
	}
	return nil
}
