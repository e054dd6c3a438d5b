package journal

import (
	"cmp"
	"context"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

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
}

// prepareEdit starts on the history entry for a write that is about to be made. Call what it returns once the
// write has succeeded, and with false if it has not.
func (s *Session) prepareEdit(ctx context.Context, next *checkpoint.Checkpoint, edit Edit) (finish func(written bool)) {
	stack, old := s.stack, s.head
	// The empty states that `stack init` writes do not become versions.
	staysEmpty := (&Head{Checkpoint: next}).IsEmpty() && (!old.Exists() || old.IsEmpty()) && edit == Edit{}
	if staysEmpty && !old.Exists() {
		return func(written bool) { s.retainOrWarn(ctx, written) }
	}
	s.LookAhead(ctx)
	past := s.past
	carried := background(func() (config.Map, error) {
		known, err := past()
		if err != nil {
			return nil, err
		}
		return stack.configToCarry(ctx, known, edit.Removal)
	})
	described := background(func() (history.Entry, error) { return stack.describeEdit(old, next, edit), nil })

	return func(written bool) {
		entry, _ := described()
		var err error
		entry.Config, err = carried()
		known, pastErr := past()
		if !written || staysEmpty && (pastErr != nil || known.Last() == 0) {
			s.retainOrWarn(ctx, written)
			return
		}
		// Upstream restores configuration from the newest entry. So if it could not be read, no entry is better than
		// one without it.
		if err == nil {
			if edit.Removal != nil {
				known.ContinueAfter(edit.Removal.LastVersion)
			}
			entry.EndTime = stack.now().Unix()
			err = s.MakeVersion(ctx, entry)
		}
		if err != nil {
			stack.warnf("the state is saved, but is missing from the stack's history: %v", err)
		}
	}
}

func (s *Session) retainOrWarn(ctx context.Context, written bool) {
	if !written {
		return
	}
	if err := s.stack.retain(ctx, s.head); err != nil {
		s.stack.warnf("the state is saved, but its retained checkpoint is not: %v", err)
	}
}

// replaceAsVersion is replace for a stack that could not be opened, with a version for what it writes.
func (s *Stack) replaceAsVersion(ctx context.Context, head *Head, next *checkpoint.Checkpoint, message string) error {
	session := s.newSession(head)
	finish := session.prepareEdit(ctx, next, Edit{Message: message})
	written, err := s.replace(ctx, head, next)
	session.head = written
	finish(err == nil)
	return err
}

func (s *Stack) describeEdit(old *Head, next *checkpoint.Checkpoint, edit Edit) history.Entry {
	entry := history.Entry{UpdateInfo: backend.UpdateInfo{
		Kind: cmp.Or(edit.Kind, apitype.StackImportUpdate), Message: cmp.Or(edit.Message, s.Surroundings.Command),
		StartTime: s.now().Unix(), Result: backend.SucceededResult, Environment: map[string]string{},
	}}
	if s.Surroundings.Environment != nil {
		entry.Environment = s.Surroundings.Environment()
	}
	if old.Checkpoint == nil {
		// A rename brings no resource that the stack did not have.
		if after, err := next.State(); err == nil && edit.Kind != apitype.RenameUpdate {
			entry.ResourceChanges = statediff.Compare(nil, after.Latest, nil).Counts()
		}
		return entry
	}
	entry.Details.Replaced = old.Checkpoint.Hash()
	before, beforeErr := old.Checkpoint.State()
	if after, err := next.State(); err == nil && beforeErr == nil {
		entry.ResourceChanges = statediff.Compare(before.Latest, after.Latest, nil).Counts()
	}
	return entry
}

// configToCarry returns the configuration of the newest entry that can be read, and with none the local file's.
func (s *Stack) configToCarry(ctx context.Context, past *history.History, removal *Removal) (config.Map, error) {
	local := func() config.Map {
		if s.Surroundings.Config == nil {
			return nil
		}
		return s.Surroundings.Config()
	}
	entry, err := past.NewestEntry(ctx)
	switch {
	case err != nil:
		return nil, err
	case entry == nil && removal != nil:
		return removal.Config, nil
	case entry == nil:
		return local(), nil
	case !s.Surroundings.Rekeys:
		return entry.Config, nil
	}
	// Upstream decrypts this configuration with the key of the present state.
	rekeyed := local()
	for key, value := range entry.Config {
		if current, isSet := rekeyed[key]; value.Secure() && isSet {
			entry.Config[key] = current
		} else if value.Secure() {
			delete(entry.Config, key)
		}
	}
	return entry.Config, nil
}
