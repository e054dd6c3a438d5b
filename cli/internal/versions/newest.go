package versions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
)

// MoveCommand is the command whose versions hand resources to another stack.
const MoveCommand = "pulumi state move"

// ErrUndoesMove means that every copy that can be read is from before a `state move`.
var ErrUndoesMove = errors.New("the only good copies are from before a `" + MoveCommand + "`, and would make two stacks manage the same resources")

// Copy is the last good state of a stack whose checkpoint is damaged or gone.
type Copy struct {
	Key string
	// State has the stack's present name.
	State *checkpoint.Checkpoint
	// LastSeen is the latest time that the state, or a backup with no entry, shows the stack to have been there.
	LastSeen time.Time
	// MayPredateRemoval is set if it has resources, and nothing ties it to the stack's history. A removal deletes the
	// history and keeps the other copies, so it may be the state of an earlier stack of this name.
	MayPredateRemoval bool
}

// NewestCopy returns nil if there is none.
func (s *Stack) NewestCopy(ctx context.Context) (*Copy, error) {
	names, err := s.listCopies(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.rankCopies(ctx, names)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	best, lost := found[0], names.versions
	good := slices.IndexFunc(found, func(c *stateCopy) bool { return c.version != nil })
	if good >= 0 {
		lost = lost[:slices.IndexFunc(lost, func(r datedCopy) bool { return r.version == found[good].version })]
	}
	if s.undoesMove(ctx, best, lost) {
		return nil, ErrUndoesMove
	}
	state, err := best.Checkpoint.As(s.Project, s.Name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", best.Key, err)
	}
	isBak := best.stamp.IsZero()
	followsVersion := good >= 0 || len(lost) > 0 && best.made.After(lost[len(lost)-1].stamp)
	isTied := best.version != nil || isBak && followsVersion
	if lineage := best.Checkpoint.Lineage; best.version == nil && !lineage.IsZero() && !names.lineage.IsZero() {
		isTied = lineage == names.lineage
	} else if isTied && lineage.IsZero() {
		state.Lineage = names.lineage
	}
	newest := &Copy{Key: best.Key, State: state, LastSeen: best.made, MayPredateRemoval: !isTied && !best.IsEmpty()}
	if len(names.loneBackups) > 0 && names.loneBackups[0].stamp.After(best.made) {
		newest.LastSeen = names.loneBackups[0].stamp
	}
	return newest, nil
}

// undoesMove reports whether restoring c would undo a `state move`. lost are the versions, newest first, whose states
// cannot be read. Only those that came after c matter.
func (s *Stack) undoesMove(ctx context.Context, c *stateCopy, lost []datedCopy) bool {
	hash := c.Checkpoint.Hash()
	for _, r := range lost[:min(len(lost), maxCopiesTried)] {
		if c.version == nil && c.made.After(r.stamp) {
			break
		}
		entry := s.entryOf(ctx, r)
		if isMove := entry.Details.Command == MoveCommand; isMove || c.version == nil && entry.Details.Replaced == hash {
			return isMove
		}
	}
	return false
}

// Copies returns the states that may have come last before present, best first, and then whatever that still holds.
func (s *Stack) Copies(ctx context.Context, present *head.Head) ([]*head.Head, error) {
	names, err := s.listCopies(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.rankCopies(ctx, names)
	if err != nil {
		return nil, err
	}
	var copies []*head.Head
	for _, c := range found {
		copies = append(copies, c.Head)
	}
	own := &head.Head{Key: present.Key, Checkpoint: present.Checkpoint}
	if torn, ok := errors.AsType[*checkpoint.GuardError](present.Unreadable); ok {
		own.Checkpoint = torn.Checkpoint
	}
	if own.Checkpoint != nil {
		own.Checkpoint = own.Checkpoint.Unguarded()
		if _, err := own.Checkpoint.Parsed(); err == nil {
			copies = append(copies, own)
		}
	}
	return copies, nil
}
