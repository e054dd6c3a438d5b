package journal

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// A change of compression moves the checkpoint to another key, which no store can do in one request:
//
//  1. Create a copy, marked as one. It does not count while an original is there.
//  2. Check that there is no third checkpoint.
//  3. Delete the original, if it is unchanged. This is the move.
//  4. Write the copy again as an original, so that it counts even if a mirror of the store still has the old one.
//
// A stalled process can take step 1 long after its original has moved on. Step 2 means that such a stale copy is
// always newer than the copy that counts.

func (h *Head) isCopy() bool { return h.Checkpoint != nil && h.Checkpoint.ConvertedFrom != "" }

// outlived reports whether h, which is newer, is a copy whose move ended without step 4, beside an older state.
func (h *Head) outlived(original *Head) bool {
	return h.isCopy() && !h.Checkpoint.Moving && !original.isCopy() && original.Checkpoint != nil &&
		original.Guard() == nil && original.Checkpoint.Consumed != h.Checkpoint.Consumed
}

// choose returns the newest original, as upstream would, or else the oldest copy.
func choose(newestFirst []*Head) *Head {
	at := slices.IndexFunc(newestFirst, func(h *Head) bool { return !h.isCopy() })
	if at < 0 {
		at = len(newestFirst) - 1
	}
	chosen := newestFirst[at]
	if newest := newestFirst[0]; newest.outlived(chosen) {
		chosen = newest
	}
	for _, other := range newestFirst {
		if other != chosen {
			chosen.siblings = append(chosen.siblings, other.Identity())
		}
	}
	return chosen
}

// deleteIfUnchanged is the only way to delete a checkpoint: by the time a request lands, its key may be the stack's.
func (s *Stack) deleteIfUnchanged(ctx context.Context, heads ...*Head) error {
	for _, head := range heads {
		if err := s.Store.DeleteVersion(ctx, head.Key, head.Version); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

// convert moves a clean checkpoint that this process has just written to the key for its compression.
// It returns the head that stands, which is the old one if it fails.
func (s *Stack) convert(ctx context.Context, head *Head) (*Head, error) {
	// Only now are they safe to delete: the write to head means that no stalled process will delete that instead.
	if err := s.deleteIfUnchanged(ctx, head.siblings...); err != nil {
		return head, err
	}
	head.siblings = nil
	if head.compression() == s.Options.Compression {
		return head, nil
	}
	duplicate := *head.Checkpoint
	duplicate.ConvertedFrom, duplicate.Moving = path.Base(head.Key), true
	moved, err := s.replace(ctx, &Head{Key: s.DefaultKey()}, &duplicate)
	if err != nil {
		return head, err
	}
	keys, err := s.Locate(ctx)
	if err != nil {
		return head, err
	}
	if len(keys) == 2 && slices.Contains(keys, head.Key) && slices.Contains(keys, moved.Key) {
		err = s.deleteIfUnchanged(ctx, head)
	}
	// No reply says who deleted the original, or which state it held by then.
	current, loadErr := s.Load(ctx)
	switch {
	case loadErr != nil:
		return head, errors.Join(err, loadErr)
	case current.Same(moved):
		if original, err := s.replace(ctx, current, head.Checkpoint); err == nil {
			return original, nil
		}
		return current, nil // It counts as it is, and the next write finishes the job.
	case current.Same(head) && err != nil:
		return head, err // The delete may yet land, so the copy must stay.
	}
	return head, errors.Join(ErrChanged, s.deleteIfUnchanged(ctx, moved))
}
