package versions

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Mark says that a rename or a copy has begun, and not ended. It lies beside the checkpoint, where every load sees it,
// and while it is there nothing else changes the stack.
type Mark struct {
	// From and To are the two names of a rename, each of which has the same mark. They are zero for a copy.
	From keys.Layout `json:"from,omitzero"`
	To   keys.Layout `json:"to,omitzero"`
	// Source and Target are the backends of a copy, without credentials.
	Source  string `json:"source,omitempty"`
	Target  string `json:"target,omitempty"`
	Lineage wal.ID `json:"lineage,omitzero"`
}

// IsRename is false for a copy.
func (m *Mark) IsRename() bool { return m.From != keys.Layout{} }

// MarkedError refuses to work on a stack that has a mark.
type MarkedError struct {
	Stack keys.Layout
	Mark
	// Abandoned is set at the new name of a rename that can no longer be run again, since its stack has gone.
	Abandoned bool
	// IsTaken is set if the name has a checkpoint.
	IsTaken bool
	// hasLeft is set if the old name has its mark, and so may have lost its checkpoint.
	hasLeft bool
}

func (e *MarkedError) Error() string {
	if e.IsRename() {
		return fmt.Sprintf("the rename of %s to %s has not finished.", e.From.FullName(), e.To.FullName())
	}
	return fmt.Sprintf("the copy of %s from %s has not finished.", e.Stack.FullName(), e.Source)
}

// MayBeGivenUp reports whether the stack is whole in another place, so that a person may drop the mark.
func (e *MarkedError) MayBeGivenUp() bool { return !e.IsRename() || e.Stack == e.To && !e.hasLeft }

// ReadMark returns nil for a stack with none.
func (s *Stack) ReadMark(ctx context.Context, present *head.Head) (*Mark, error) {
	if !present.Marked {
		return nil, nil
	}
	object, err := s.Store.Read(ctx, s.MarkKey())
	if err != nil {
		return nil, store.Ignore(err, store.ErrNotFound)
	}
	mark := &Mark{}
	if err := json.Unmarshal(object.Data, mark); err != nil {
		return nil, fmt.Errorf("%s, the mark of an unfinished rename or copy, is damaged; delete it, and run that command again: %w", s.MarkKey(), err)
	}
	return mark, nil
}

// Marked returns the refusal, or nil for a stack with no mark.
func (s *Stack) Marked(ctx context.Context, present *head.Head) (*MarkedError, error) {
	mark, err := s.ReadMark(ctx, present)
	if mark == nil {
		return nil, err
	}
	marked := &MarkedError{Stack: s.Layout, Mark: *mark, IsTaken: present.Exists()}
	if !mark.IsRename() || mark.To != s.Layout {
		return marked, nil
	}
	source := &Stack{Stack: &head.Stack{Layout: mark.From, Store: s.Store}}
	old, err := source.Load(ctx)
	if err != nil {
		return nil, err
	}
	theirs, err := source.ReadMark(ctx, old)
	marked.hasLeft = theirs != nil && theirs.To == s.Layout
	marked.Abandoned = !marked.hasLeft && (!old.Exists() || old.Checkpoint != nil && AreOtherStacks(old.Checkpoint.Lineage, mark.Lineage))
	return marked, err
}

// PutMark marks the stack.
func (w *Writer) PutMark(ctx context.Context, mark Mark) error {
	data, err := checkpoint.Marshal(mark)
	if err == nil {
		w.head.Marked = true
		err = w.stack.Store.Put(ctx, w.stack.MarkKey(), data)
	}
	return err
}

// Unmark ends the rename or the copy, as far as this stack goes.
func (w *Writer) Unmark(ctx context.Context) error {
	if !w.head.Marked {
		return nil
	}
	err := w.stack.Store.Delete(ctx, w.stack.MarkKey())
	w.head.Marked = err != nil
	return err
}

// GiveUp deletes what a rename or a copy has brought to a name that has no checkpoint, and then the mark.
func (w *Writer) GiveUp(ctx context.Context, mark Mark) error {
	own, _, err := w.stack.ownBelongings(ctx, mark.Lineage)
	if err == nil {
		err = w.stack.DeleteBelongings(ctx, own)
	}
	if err != nil {
		return err
	}
	return w.Unmark(ctx)
}
