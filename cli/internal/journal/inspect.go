package journal

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Inspection is what a recovery would find. The stack is clean if Recovery, Problem and Invalid are all nil.
type Inspection struct {
	Head *head.Head
	// Guard describes the unfinished update, where that much can be read.
	Guard *checkpoint.Guard
	// Recovery is the update replayed as far as it has got.
	Recovery *Recovery
	// Problem is why it cannot be recovered, or the [versions.MarkedError] of a rename or a copy.
	Problem error
	// Invalid is an [InvalidError] if there is no unfinished update, and the state needs a repair.
	Invalid error
	// Source is set if the problem is cured by putting a copy of the checkpoint back.
	Source *Source
	// Doubt is set in place of Source if there is a copy that could do harm.
	Doubt *Doubt
	// HasOnlyHistory is set for a stack with a history and no checkpoint, where a removal may have been cut short.
	HasOnlyHistory bool
	// CanDiscard is set if the problem goes with an unfinished update that this CLI can set aside.
	CanDiscard bool
}

// IsOnlyTheCheckpointLost reports that the problem involves no journal, so that restoring a copy loses no more than any
// other cure.
func (i *Inspection) IsOnlyTheCheckpointLost() bool {
	return i.Guard == nil && !i.CanDiscard && !isForeign(i.Head) && !i.Head.Marked && (i.Source == nil || !i.Source.Vouched)
}

func isForeign(present *head.Head) bool { return present.Guard() == nil && present.Is(head.Foreign) }

// Inspect replays an unfinished update in memory. It writes nothing, and is safe beside a live run.
func (s *Stack) Inspect(ctx context.Context) (*Inspection, error) {
	var err error
	for range maxAttempts {
		var found *Inspection
		if found, err = s.inspect(ctx); !errors.Is(err, head.ErrChanged) {
			return found, err
		}
	}
	return nil, err
}

// HasLog reports whether the stack has an unfinished log, whatever its checkpoint says.
func (s *Stack) HasLog(ctx context.Context) (bool, error) {
	logs, err := s.findLogs(ctx)()
	return slices.ContainsFunc(logs, func(log wal.Log) bool { return !log.Finished }), err
}

func (s *Stack) inspect(ctx context.Context) (*Inspection, error) {
	present, logs, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	found := &Inspection{Head: present, Guard: present.Guard()}
	marked, err := s.Marked(ctx, present)
	switch {
	case err != nil:
		return nil, err
	case marked != nil:
		found.Problem = marked
		return found, nil
	case isUnreadable(present):
		found.Problem = s.unreadable(present)
	case !present.Exists():
		err = s.inspectAbsence(ctx, found, logs)
	default:
		err = s.inspectLog(ctx, found, logs)
	}
	if err != nil || found.Problem == nil || isForeign(present) {
		return found, err
	}
	doomed, _, err := s.chooseDoomed(ctx, present, logs)
	if found.CanDiscard = len(doomed) > 0; err == nil {
		found.Source, err = s.findSource(ctx, present, logs)
	}
	if errors.As(err, &found.Doubt) {
		err = nil
	}
	return found, err
}

// inspectAbsence tells a lost checkpoint from a removed stack, which leaves no log and no history.
func (s *Stack) inspectAbsence(ctx context.Context, found *Inspection, logs []wal.Log) error {
	for _, log := range logs {
		o, err := s.examine(ctx, found.Head, log)
		if err != nil {
			return err
		}
		if o.fate == unreadableOver {
			found.Guard, found.Problem = &o.manifest.Guard, s.unreadable(found.Head)
			return nil
		}
	}
	history, err := s.Optional().List(ctx, s.HistoryFolder()+s.Name+"-", store.Shallow)
	if len(history) == 0 && (err == nil || errors.Is(err, store.ErrDenied)) {
		return nil
	}
	copies, err := s.Copies(ctx, found.Head)
	// A removal that was cut short leaves the history too, but it first made the last state the .bak. So a .bak that is
	// older than the newest copy shows that nobody removed the stack.
	bak := slices.IndexFunc(copies, func(c *head.Head) bool { return strings.HasSuffix(c.Key, keys.Bak) })
	if bak > 0 && !copies[0].IsEmpty() && copies[0].Checkpoint.Hash() != copies[bak].Checkpoint.Hash() {
		found.Problem = s.unreadable(found.Head)
	} else {
		found.HasOnlyHistory = len(copies) > 0 && !copies[0].IsEmpty()
	}
	return err
}

func (s *Stack) inspectLog(ctx context.Context, found *Inspection, logs []wal.Log) error {
	present := found.Head
	for i := 0; i < len(logs) && found.Guard == nil; i++ {
		o, err := s.examine(ctx, present, logs[i])
		if err != nil {
			return err
		}
		if o.fate == restoredOver {
			found.Guard = &o.manifest.Guard
		}
	}
	if found.Guard == nil {
		if _, cause := present.Health(); cause != nil {
			found.Invalid = &InvalidError{Key: present.Key, Reason: cause.Error()}
		}
		return nil
	}

	epoch := found.Guard.Epoch
	log := s.log(epoch)
	contents, err := log.Read(ctx)
	if err == nil {
		found.Recovery, err = s.replay(present, log, contents)
	}
	if err == nil {
		s.completeWithRescued(epoch, found.Recovery)
	} else {
		found.Recovery, err = s.withoutLog(ctx, present, err)
	}
	if _, isDamage := errors.AsType[*head.DamagedError](err); isDamage {
		found.Problem, err = err, nil
	}
	return err
}
