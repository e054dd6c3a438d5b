package versions

import (
	"cmp"
	"context"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// Edit describes a write of the whole state. Its zero value leaves all to the running command.
type Edit struct {
	// Kind is "import" by default, which is what Pulumi Cloud calls an edit.
	Kind    apitype.UpdateKind
	Message string
	// Removal is what was kept of the stack that this write brings back.
	Removal *Removal
	// Repair says that the caller has set aside the checkpoint that is replaced, whose key is to stay.
	Repair bool
}

// prepareEdit starts on the history entry for a write that is about to be made. Call what it returns once the
// write has succeeded, and with false if it has not.
func (w *Writer) prepareEdit(ctx context.Context, next *checkpoint.Checkpoint, edit Edit) (finish func(written bool)) {
	stack, old := w.stack, w.head
	// The empty states that `stack init` writes do not become versions.
	staysEmpty := (&head.Head{Checkpoint: next}).IsEmpty() && (!old.Exists() || old.IsEmpty()) && edit == Edit{}
	if staysEmpty && !old.Exists() {
		return func(written bool) { w.retainOrWarn(ctx, written) }
	}
	w.LookAhead(ctx)
	past := w.past
	carried := parallel.Start(func() (config.Map, error) {
		known, err := past()
		if err != nil {
			return nil, err
		}
		return stack.configToCarry(ctx, known, edit.Removal)
	})
	// The summary needs these, and they need not wait for the write.
	go func() {
		if next.Canonical() != nil {
			_ = next.Integrity()
		}
	}()
	described := parallel.Start(func() (history.Entry, error) { return stack.describeEdit(old, next, edit), nil })

	return func(written bool) {
		entry, _ := described()
		var err error
		entry.Config, err = carried()
		known, pastErr := past()
		if !written || staysEmpty && (pastErr != nil || known.Last() == 0) {
			w.retainOrWarn(ctx, written)
			return
		}
		// Upstream restores configuration from the newest entry. So if it could not be read, no entry is better than
		// one without it.
		if err == nil {
			if edit.Removal != nil {
				known.ContinueAfter(edit.Removal.LastVersion)
			}
			entry.EndTime = stack.now().Unix()
			err = w.recordOwn(ctx, entry, false)
		}
		if err != nil {
			stack.Warnf("the state is saved, but is missing from the stack's history: %v", err)
		}
	}
}

func (w *Writer) retainOrWarn(ctx context.Context, written bool) {
	if !written {
		return
	}
	if err := w.stack.retain(ctx, w.head); err != nil {
		w.stack.Warnf("the state is saved, but its retained checkpoint is not: %v", err)
	}
}

func (s *Stack) describeEdit(old *head.Head, next *checkpoint.Checkpoint, edit Edit) history.Entry {
	entry := s.newEntry()
	entry.Kind, entry.Message = cmp.Or(edit.Kind, entry.Kind), cmp.Or(edit.Message, s.Surroundings.Command)
	if s.Surroundings.Environment != nil {
		entry.Environment = s.Surroundings.Environment()
	}
	if edit.Kind == apitype.RenameUpdate {
		return entry // It brings no resource that the stack did not have.
	}
	if entry.ResourceChanges = countChanges(old.Checkpoint, next); old.Checkpoint != nil {
		entry.Details.Replaced = old.Checkpoint.Hash()
	}
	return entry
}

// newEntry is the entry for a write that no engine made.
func (s *Stack) newEntry() history.Entry {
	return history.Entry{UpdateInfo: backend.UpdateInfo{
		Kind: apitype.StackImportUpdate, StartTime: s.now().Unix(), Result: backend.SucceededResult, Environment: map[string]string{},
	}}
}

// countChanges takes nil for no state, and gives nil if either does not parse.
func countChanges(old, next *checkpoint.Checkpoint) display.ResourceChanges {
	before, after, same, err := checkpoint.Differing(old, next)
	if err != nil {
		return nil
	}
	diff := statediff.Compare(before, after, nil)
	diff.Same += same
	return diff.Counts()
}
