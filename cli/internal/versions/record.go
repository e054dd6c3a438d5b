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

func (w *Writer) history(ctx context.Context) (*history.History, error) {
	w.LookAhead(ctx)
	return w.past()
}

// Record makes a version of the state that a run has committed, with the backup that upstream keeps of a run.
func (w *Writer) Record(ctx context.Context, entry history.Entry) error {
	return w.recordOwn(ctx, entry, !w.stack.Options.DisableBackups)
}

// recordOwn makes a version of the checkpoint that the writer has just written.
func (w *Writer) recordOwn(ctx context.Context, entry history.Entry, withBackup bool) (err error) {
	stack, written := w.stack, w.head
	entry.Details.Origin = cmp.Or(entry.Details.Origin, stack.Surroundings.Origin)
	v := w.nextVersion(ctx, written.Checkpoint)
	return parallel.All(func() (err error) {
		w.Version, err = w.store(ctx, v, entry, func() error { return stack.Duplicate(ctx, written, v.Checkpoint.Key) })
		return err
	}, func() error {
		if !withBackup {
			return nil
		}
		return stack.Duplicate(ctx, written, stack.BackupKey(v.Stamp, written.Compression()))
	}, func() error {
		catalog.PutSummary(ctx, stack.Stack, written)
		return nil
	}, func() error { return stack.retain(ctx, written) })
}

func (w *Writer) suffix() string { return ".json" + w.head.Compression().Ext() }

// nextVersion has no number if the history cannot be seen.
func (w *Writer) nextVersion(ctx context.Context, state *checkpoint.Checkpoint) history.Version {
	past, err := w.history(ctx)
	if err != nil {
		return w.stack.History().Unnumbered(w.stack.now(), w.suffix())
	}
	return past.Append(w.stack.now(), w.suffix(), state)
}

// store writes a version, and returns its number. The entry makes it visible, and so comes last.
func (w *Writer) store(ctx context.Context, v history.Version, entry history.Entry, putState func() error) (int, error) {
	putEntry := func() error {
		entry.Version = v.Number
		data, err := checkpoint.Marshal(&entry)
		if err == nil {
			data, err = checkpoint.Compress(data, w.head.Compression())
		}
		if err != nil {
			return err
		}
		return w.stack.Store.Put(ctx, v.Entry.Key, data)
	}
	past, numberErr := w.past()
	err := parallel.All(putState, func() error {
		if numberErr == nil {
			numberErr = past.Save(ctx)
		}
		return nil
	})
	// A prune, or a writer that had lost the lock, changed the index. The entry follows the others, once it is there.
	isOvertaken := errors.Is(numberErr, store.ErrConflict)
	if isOvertaken {
		v.Number = 0
	}
	if err == nil {
		err = putEntry()
	}
	if numberErr != nil || err != nil {
		w.past = nil
	}
	if isOvertaken && err == nil {
		if past, numberErr = past.Pin(ctx); numberErr == nil {
			v.Number = past.NumberOf(v.ID)
			err = putEntry()
		}
	}
	if numberErr != nil && err == nil && (!errors.Is(numberErr, store.ErrDenied) || errors.Is(numberErr, history.ErrNumbersUnknown)) {
		w.stack.Warnf("the new version is saved, but its number is not in the index until a later write: %v", numberErr)
	}
	return v.Number, err
}

func (s *Stack) retain(ctx context.Context, written *head.Head) error {
	if !s.Options.RetainCheckpoints {
		return nil
	}
	return s.Duplicate(ctx, written, fmt.Sprintf("%s.%d", written.Key, time.Now().UnixNano()))
}
