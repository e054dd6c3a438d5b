package versions

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// foundMessage describes a version that was not made by the command that wrote its state.
const foundMessage = "Found in the checkpoint: written by another CLI, by hand, or by a command that was killed"

// Lineage returns the stack's lineage, and gives it one if it has none.
func (w *Writer) Lineage(ctx context.Context) wal.ID {
	switch present := w.head.Checkpoint; {
	case present != nil && !present.Lineage.IsZero():
		return present.Lineage
	case !w.lineage.IsZero():
		return w.lineage
	}
	if w.lineage = wal.NewID(); !w.head.Exists() {
		return w.lineage
	}
	if past, err := w.history(ctx); err == nil && past.Lineage().IsZero() {
		past.SetLineage(w.lineage)
		_ = past.Save(ctx) // The next version tries again.
	} else if err == nil {
		w.lineage = past.Lineage()
	}
	return w.lineage
}

// KnownLineage is for a reader. It returns zero if the stack has none, or is not there.
func (s *Stack) KnownLineage(ctx context.Context) (wal.ID, error) {
	present, err := s.Peek(ctx)
	if err != nil {
		return wal.ID{}, err
	}
	if present.Checkpoint != nil && !present.Checkpoint.Lineage.IsZero() {
		return present.Checkpoint.Lineage, nil
	}
	past, err := s.optionalHistory().Load(ctx)
	if err != nil {
		return wal.ID{}, store.Ignore(err, store.ErrDenied, store.ErrRejected)
	}
	return past.Lineage(), nil
}

// KeepAsVersion makes a version of a sound state that is about to be replaced, unless it is one. A history that cannot
// be read, or that the role may not write, stops no command: the .bak then has the state, as it has with upstream.
func (w *Writer) KeepAsVersion(ctx context.Context) error {
	err := w.keepAsVersion(ctx)
	if errors.Is(err, errUnseen) || errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrRejected) {
		logging.V(7).Infof("the present state may not be a version: %v", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("the present state is in no version and could not be made one, so it was left as it is: %w", err)
	}
	return nil
}

var errUnseen = errors.New("the history cannot be read")

func (w *Writer) keepAsVersion(ctx context.Context) error {
	stack, present := w.stack, w.head.Checkpoint
	if w.head.IsEmpty() {
		return nil
	}
	lineage := w.Lineage(ctx)
	past, err := w.history(ctx)
	if err != nil {
		return store.Mark(errUnseen, err)
	}
	v, hasEntry, hasCheckpoint, isLast := past.LastFor(present.Consumed, w.suffix())
	putState := func() error { return w.putCopy(ctx, v.Checkpoint.Key) }
	if isLast = isLast && !present.ChangedOutside(); isLast && hasEntry {
		if hasCheckpoint {
			return nil
		}
		return putState() // An earlier release wrote the two side by side.
	}
	var newest *checkpoint.Checkpoint
	if last, exists := past.Newest(); exists {
		// One that cannot be read is no copy of this state.
		if newest, _ = past.State(ctx, last); !isLast && newest != nil && newest.Hash() == present.Hash() {
			return nil
		}
	}
	var removal *Removal
	if past.Last() == 0 {
		// An undelete may have been killed before its version.
		if removal, _ = stack.removalNote(ctx); removal != nil && removal.Lineage == lineage {
			past.ContinueAfter(removal.LastVersion)
			_ = removal.Open(ctx, keyring.AtHand(), keyOf(w.head), keyOf(w.head)) // The state matters more than its configuration.
		} else {
			removal = nil
		}
	}
	entry := stack.newEntry()
	entry.Message, entry.EndTime, entry.ResourceChanges = foundMessage, entry.StartTime, countChanges(newest, present)
	if entry.Config, err = stack.configToCarry(ctx, past, removal); err != nil {
		return store.Mark(errUnseen, err)
	}
	if !isLast {
		// After a change from outside, the mark no longer stands for these bytes alone.
		v = w.nextVersion(ctx, &checkpoint.Checkpoint{Lineage: lineage})
	}
	if _, err = w.store(ctx, v, entry, putState); isLast {
		w.past = nil // It has not seen that entry.
	}
	return err
}

// putCopy stores the present state under another key, with a header that says whose it is and agrees with its body.
func (w *Writer) putCopy(ctx context.Context, key string) error {
	present := w.head.Checkpoint
	if !present.Lineage.IsZero() && !present.ChangedOutside() {
		return w.stack.Duplicate(ctx, w.head, key)
	}
	kept := present.Unguarded()
	kept.Consumed, kept.Lineage = wal.NewID(), w.Lineage(ctx)
	data, err := kept.Encode(w.head.Compression())
	if err != nil {
		return err
	}
	return w.stack.Store.Put(ctx, key, data)
}
