package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const parallelCopies = 16

// ErrHistoryInTheWay means that a name has no checkpoint, but still has the history of another stack.
var ErrHistoryInTheWay = errors.New("the history of an earlier stack is still under that name")

// Rename moves the stack, with all that belongs to it, to a name that has no checkpoint. Whenever it is cut short,
// one of the two names has all of it:
//
//  1. Copy the numbers, the history, the backups and the tags.
//  2. Create the new checkpoint, as a version.
//  3. Remove the old one, as `stack rm` would.
//  4. Delete what was copied, the history first and the .bak last, so that the old name never looks damaged.
func (w *Writer) Rename(ctx context.Context, to *Stack, renamed *checkpoint.Checkpoint) error {
	from := w.stack
	if err := to.requireAbsent(ctx); err != nil {
		return err
	}
	belongings, err := from.Belongings(ctx)
	if err == nil {
		err = from.carryNumbers(ctx, to)
	}
	if err == nil {
		err = cmp.Or(from.copyTo(ctx, from.Optional(), to, slices.Concat(belongings.Backups, belongings.Retained)), belongings.BackupsDenied)
		// Upstream's rename leaves them, so a role needs no right to them.
		if errors.Is(err, store.ErrDenied) {
			from.Warnf("the stack's backups stay under the old name: %v", err)
			belongings.Backups, belongings.Retained, err = nil, nil, nil
		}
	}
	if err == nil {
		err = from.copyTo(ctx, from.Store, to, slices.Concat(belongings.Tags, belongings.History))
	}
	if err != nil {
		return fmt.Errorf("the stack was not renamed: %w", err)
	}

	edit := Edit{Kind: apitype.RenameUpdate, Message: "Renamed from " + string(from.FullName())}
	if w.head.IsEmpty() {
		edit = Edit{} // It has no URN to change.
	}
	created := to.Writer(&head.Head{Key: to.DefaultKey()})
	if err := created.Commit(ctx, renamed, edit); err != nil {
		return err
	}
	if err := to.SaveBak(ctx, created.head, created.head.Loads()); err != nil && !errors.Is(err, head.ErrChanged) {
		to.Warnf("the new name has no .bak yet: %v", err)
	}
	bak := w.head.Key + keys.Bak
	if err := w.Remove(ctx, true); err != nil {
		return fmt.Errorf("copied to %s, but not removed: %w", to.FullName(), err)
	}
	for _, batch := range [][]string{
		append(store.Keys(belongings.History), from.History().IndexKey()),
		store.Keys(slices.Concat(belongings.Backups, belongings.Retained, belongings.Tags)),
		slices.Compact(slices.Sorted(slices.Values(append(store.Keys(belongings.Baks), bak)))),
	} {
		if err := from.Optional().Delete(ctx, batch...); err != nil {
			from.Warnf("the stack is renamed, but copies of its history or backups are still under the old name: %v", err)
			break
		}
	}
	return nil
}

func (s *Stack) carryNumbers(ctx context.Context, to *Stack) error {
	past, err := s.History().Load(ctx)
	if err != nil {
		return err
	}
	there, err := to.History().Load(ctx)
	if err != nil {
		return err
	}
	// What an earlier try at this rename left is in nobody's way.
	if len(there.Versions) > 0 && past.NumberOf(there.LastID()) == 0 {
		return ErrHistoryInTheWay
	}
	there.Become(past)
	return there.Save(ctx)
}

func (s *Stack) copyTo(ctx context.Context, through store.Store, to *Stack, objects []store.Entry) error {
	return parallel.Each(ctx, parallelCopies, objects, func(ctx context.Context, _ int, object store.Entry) error {
		// A prune takes no lock.
		return store.Ignore(through.Copy(ctx, s.KeyIn(to.Layout, object.Key), object.Key, ""), store.ErrNotFound)
	})
}
