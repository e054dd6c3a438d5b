package head

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// The compression is part of a checkpoint's key, as in dev.json and dev.json.gz. So a change of compression moves the
// checkpoint, which no store can do in one request:
//
//  1. Create the new key as a copy: it names the old key in ConvertedFrom. Readers prefer an original to a copy.
//  2. List the keys, and give up if there is a third.
//  3. Delete the original, if it is unchanged. Readers now use the copy, so this is the moment of the move.
//  4. Write the copy again as an original. A mirror of the store may keep the deleted key, and must not prefer it.
//
// A stalled process can take step 1 late, and so leave a copy of an old state. Step 2 lets no move finish beside such
// a copy. So when only copies are left, the oldest is the real state.

// IsConverted reports a copy that step 1 has made.
func (h *Head) IsConverted() bool { return h.Checkpoint != nil && h.Checkpoint.ConvertedFrom != "" }

// outlived reports whether h is a copy that is the real state, although an older original is there. The first release
// skipped step 4 and set no Moving, so a mirror of its store can hold such a copy beside an original of an earlier
// write.
func (h *Head) outlived(original *Head) bool {
	return h.IsConverted() && !h.Checkpoint.Moving && !original.IsConverted() && original.Checkpoint != nil &&
		original.Guard() == nil && original.Checkpoint.Consumed != h.Checkpoint.Consumed
}

// choose returns the newest original, as upstream would, or else the oldest copy.
func choose(newestFirst []*Head) *Head {
	at := slices.IndexFunc(newestFirst, func(h *Head) bool { return !h.IsConverted() })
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

// deleteIfUnchanged is the only way to delete a checkpoint. A delete can be delayed, and by then the key may hold newer
// state.
func (s *Stack) deleteIfUnchanged(ctx context.Context, heads ...*Head) error {
	for _, head := range heads {
		if err := s.Store.DeleteVersion(ctx, head.Key, head.Version); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

// Convert moves a clean checkpoint that this process has just written to the key for its compression.
// It returns the head that stands, which is the old one if it fails.
func (s *Stack) Convert(ctx context.Context, head *Head) (*Head, error) {
	// The siblings can go now that head has a new version. Before that, a stalled move's delete of head could have
	// landed, and left one of them as the only state.
	if err := s.deleteIfUnchanged(ctx, head.siblings...); err != nil {
		return head, err
	}
	head.siblings = nil
	if head.Compression() == s.Options.Compression {
		return head, nil
	}
	duplicate := head.Checkpoint.Clone()
	duplicate.ConvertedFrom, duplicate.Moving = path.Base(head.Key), true
	moved, err := s.Replace(ctx, &Head{Key: s.DefaultKey()}, duplicate)
	if err != nil {
		return head, err
	}
	found, err := s.Locate(ctx)
	if err != nil {
		return head, err
	}
	if len(found) == 2 && slices.Contains(found, head.Key) && slices.Contains(found, moved.Key) {
		err = s.deleteIfUnchanged(ctx, head)
	}
	// The delete's reply does not prove that the move happened, so see which checkpoint a reader now gets.
	current, loadErr := s.Load(ctx)
	switch {
	case loadErr != nil:
		return head, errors.Join(err, loadErr)
	case current.Same(moved):
		if original, err := s.Replace(ctx, current, head.Checkpoint); err == nil {
			return original, nil
		}
		return current, nil // The copy is the state already. The next write makes it an original.
	case current.Same(head) && err != nil:
		return head, err // The delete may yet land, so the copy must stay.
	}
	return head, errors.Join(ErrChanged, s.deleteIfUnchanged(ctx, moved))
}
