package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/catalog"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// LookAhead starts to find the next version's number, so that making it later waits for nothing.
func (w *Writer) LookAhead(ctx context.Context) {
	if w.past != nil {
		return
	}
	var consumed wal.ID
	if w.head.Checkpoint != nil {
		consumed = w.head.Checkpoint.Consumed
	}
	w.past = parallel.Start(func() (*history.History, error) { return w.stack.optionalHistory().LoadToAppend(ctx, consumed) })
}

// Record makes a version of the writer's checkpoint: it writes the history entry, the copies that upstream keeps
// and the version's number, all side by side.
func (w *Writer) Record(ctx context.Context, entry history.Entry) error {
	stack, present := w.stack, w.head
	suffix := ".json" + present.Compression().Ext()
	entry.Details.Origin = cmp.Or(entry.Details.Origin, stack.Surroundings.Origin)
	w.LookAhead(ctx)
	past, numberErr := w.past()
	v := stack.History().Unnumbered(stack.now(), suffix)
	if numberErr == nil {
		v = past.Append(stack.now(), suffix, present.Checkpoint.Consumed)
	}
	putEntry := func(number int) error {
		entry.Version = number
		data, err := checkpoint.Marshal(&entry)
		if err == nil {
			data, err = checkpoint.Compress(data, present.Compression())
		}
		if err != nil {
			return err
		}
		return stack.Store.Put(ctx, v.Entry.Key, data)
	}

	err := parallel.All(
		func() error { return putEntry(v.Number) },
		func() error { return stack.Duplicate(ctx, present, v.Checkpoint.Key) },
		func() error { return stack.retain(ctx, present) },
		func() error {
			catalog.PutSummary(ctx, stack.Stack, present)
			return nil
		},
		func() error {
			if stack.Options.DisableBackups {
				return nil
			}
			return stack.Duplicate(ctx, present, stack.BackupKey(v.Stamp, present.Compression()))
		},
		func() error {
			if numberErr == nil {
				numberErr = past.Save(ctx)
			}
			return nil
		})
	if numberErr != nil {
		w.past = nil
	}
	// A prune, or a writer that had lost the lock, changed the index. The entry is there now, and follows the others.
	if errors.Is(numberErr, store.ErrConflict) && err == nil {
		if past, numberErr = past.Pin(ctx); numberErr == nil && past.NumberOf(v.ID) != v.Number {
			v.Number = past.NumberOf(v.ID)
			err = putEntry(v.Number)
		}
	}
	if numberErr != nil && err == nil && !errors.Is(numberErr, store.ErrDenied) {
		stack.Warnf("the new version is saved, but its number is not in the index until the next write: %v", numberErr)
	}
	w.Version = v.Number
	return err
}

func (s *Stack) retain(ctx context.Context, present *head.Head) error {
	if !s.Options.RetainCheckpoints {
		return nil
	}
	return s.Duplicate(ctx, present, fmt.Sprintf("%s.%d", present.Key, time.Now().UnixNano()))
}
