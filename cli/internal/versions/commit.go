package versions

import (
	"context"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/catalog"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Writer replaces a stack's state, for the holder of its lock. It is for one goroutine at a time.
//
// [Writer.Commit] has three steps: keep the old state, replace it, and record the new one. An update takes the same
// steps one by one, since its journal comes between the first two and its result is known only after the second.
type Writer struct {
	stack *Stack
	head  *head.Head
	// Version is the number of the version that the last write made, or zero.
	Version int
	// Written is called when the checkpoint has been replaced or deleted. It may be nil.
	Written func(context.Context)

	// past waits for the stack's history. It is nil until a version is about to be made.
	past func() (*history.History, error)
	// lineage is for a checkpoint that does not hold it.
	lineage wal.ID
}

// Writer returns one that replaces a checkpoint that has been read.
func (s *Stack) Writer(present *head.Head) *Writer { return &Writer{stack: s, head: present} }

// Head is the checkpoint as the writer last read or wrote it.
func (w *Writer) Head() *head.Head { return w.head }

// Commit replaces the whole state, or creates the stack. It gives next a new ID unless that names a journal, and the
// stack's lineage unless it brings its own.
func (w *Writer) Commit(ctx context.Context, next *checkpoint.Checkpoint, edit Edit) (err error) {
	if w.Version = 0; next.Consumed.IsZero() {
		next.Consumed = wal.NewID()
	}
	if next.Lineage.IsZero() {
		next.Lineage = w.Lineage(ctx) // It may write the index, which prepareEdit is about to share.
	}
	if !edit.Repair && w.head.Exists() {
		if w.LookAhead(ctx); w.head.Loads() {
			if err := w.KeepAsVersion(ctx); err != nil {
				return err
			}
		}
	}
	finish := w.prepareEdit(ctx, next, edit)
	defer func() { finish(err == nil) }()
	if w.head.Exists() && !edit.Repair {
		if err := w.stack.KeepCopy(ctx, w.head); err != nil {
			return err
		}
	}
	if err := w.Replace(ctx, w.head, next); err != nil {
		return err
	}
	if !edit.Repair {
		w.Convert(ctx)
	}
	return nil
}

// Replace writes a clean checkpoint over old, which is the writer's head or a guard that has been put on it.
func (w *Writer) Replace(ctx context.Context, old *head.Head, next *checkpoint.Checkpoint) error {
	if next.Lineage.IsZero() {
		next.Lineage = w.Lineage(ctx)
	}
	written, err := w.stack.Replace(ctx, old, next)
	if err == nil {
		w.moveTo(ctx, written)
	}
	return err
}

func (w *Writer) moveTo(ctx context.Context, written *head.Head) {
	if w.head = written; w.Written != nil {
		w.Written(ctx)
	}
}

// Convert gives the checkpoint that has just been written this process's compression.
func (w *Writer) Convert(ctx context.Context) {
	var err error
	if w.head, err = w.stack.Convert(ctx, w.head); err != nil {
		w.stack.Warnf("the state is saved, but its compression could not be changed: %v", err)
	}
}

// Receive writes a state that was copied from another backend, as its versions were. It also writes it as the .bak, so
// that no older .bak can pass for the newest copy.
func (w *Writer) Receive(ctx context.Context, next *checkpoint.Checkpoint) error {
	next.Consumed = wal.NewID()
	if err := w.Replace(ctx, w.head, next); err != nil {
		return err
	}
	w.Convert(ctx)
	catalog.PutSummary(ctx, w.stack.Stack, w.head)
	return w.stack.SaveBak(ctx, w.head, w.head.Loads())
}

// Create writes a stack that must not exist, and needs no lock.
func (s *Stack) Create(ctx context.Context, first *checkpoint.Checkpoint) error {
	if err := s.requireAbsent(ctx); err != nil {
		return err
	}
	return s.Writer(&head.Head{Key: s.DefaultKey()}).Commit(ctx, first, Edit{})
}

func (s *Stack) requireAbsent(ctx context.Context) error {
	found, err := s.Locate(ctx)
	if len(found) > 0 {
		return fmt.Errorf("%w (%s)", head.ErrChanged, found[0])
	}
	return err
}
