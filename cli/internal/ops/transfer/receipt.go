package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

var (
	// ErrMovedOn means that the target holds work that the source does not.
	ErrMovedOn = errors.New("the stack at the target has moved on, or is another stack, and was not overwritten")
	// ErrRemoved means that someone has removed the stack that an earlier copy made.
	ErrRemoved = errors.New("the stack was removed at the target after the last copy, and was not made again")
)

// receipt lets the next copy recognise what the target holds as the work of a copy. It is written first, and the copy
// may be cut short, so until the end it names both what was there and what is being brought.
type receipt struct {
	// States are the hashes of the state that the copy brings, and of the one that it found.
	States []string `json:"states"`
	// LastID is the newest version that it brings, and FoundID the newest that it found.
	LastID  string `json:"lastVersion,omitempty"`
	FoundID string `json:"foundVersion,omitempty"`
	// Lineage is the source's.
	Lineage wal.ID `json:"lineage,omitzero"`
	// Tags are the source's as of the last whole copy. They are nil in a receipt of the last release.
	Tags map[string]string `json:"tags"`
	// Source and Target are the store's versions of the two checkpoints, at the end of a whole copy of a clean one.
	Source store.Version `json:"sourceObject,omitempty"`
	Target store.Version `json:"targetObject,omitempty"`
}

func (p *Plan) readReceipt(ctx context.Context) error {
	object, err := p.to.Store.Read(ctx, p.to.ReceiptKey())
	// Without one, the target must show in another way that it has nothing to lose.
	if p.hasReceipt = err == nil && json.Unmarshal(object.Data, &p.receipt) == nil; !p.hasReceipt {
		p.receipt = receipt{}
	}
	return store.Ignore(err, store.ErrNotFound)
}

func (p *Plan) writeReceipt(ctx context.Context, isWhole bool) error {
	next := receipt{LastID: p.past.LastID(), Lineage: p.lineage, Tags: p.tags.source}
	if p.state != nil {
		next.States = []string{p.state.Hash()}
	}
	if isWhole && !p.Unfinished {
		next.Source, next.Target = p.sourceObject, p.targetObject
	}
	if !isWhole {
		next.FoundID, next.Tags = p.there.LastID(), p.receipt.Tags
		if p.found != "" {
			next.States = append(next.States, p.found)
		}
	}
	data, err := checkpoint.Marshal(next)
	if err != nil {
		return err
	}
	return p.to.Store.Put(ctx, p.to.ReceiptKey(), data)
}

func (p *Plan) mayOverwrite(ctx context.Context, target *head.Head) error {
	if target.Guard() != nil {
		return fmt.Errorf("%w: it has an unfinished update", ErrMovedOn)
	}
	last, isSameStack := p.there.LastID(), !versions.AreOtherStacks(p.receipt.Lineage, p.lineage)
	if !target.Exists() && !target.Marked && last == "" && len(p.receipt.States) > 0 && isSameStack {
		return fmt.Errorf("%w\nTo copy it there all the same, delete %s at the target", ErrRemoved, p.to.ReceiptKey())
	}
	// A prune at the source may have taken every version that the last copy brought.
	prunedPast := (last == p.receipt.LastID || last == p.receipt.FoundID) && isSameStack &&
		len(p.past.Versions) > 0 && p.past.Versions[0].Number > p.there.Last()
	if last != "" && p.past.NumberOf(last) == 0 && !prunedPast {
		return fmt.Errorf("%w: the source does not have its version %d", ErrMovedOn, p.there.NumberOf(last))
	}
	if !target.Exists() {
		return nil
	}
	stored, err := p.to.Readable(target)
	if err != nil {
		return fmt.Errorf("at the target: %w", err)
	}
	p.found = stored.Hash()
	if p.found == p.state.Hash() || slices.Contains(p.receipt.States, p.found) && (isSameStack || last != "") {
		return nil
	}
	// A stack that was only just created loses nothing. Nor does the one that the source was itself copied from.
	if (last == "" || target.Marked) && target.IsEmpty() {
		return nil
	}
	if at, err := p.past.Find(p.past.NumberOf(last)); err == nil {
		if state, err := p.past.State(ctx, p.past.Versions[at]); err == nil && state.Hash() == p.found {
			return nil
		}
	}
	return fmt.Errorf("%w: its state is not one that came from the source", ErrMovedOn)
}

// takesRemoved reports whether the target may have the backups of a stack that is gone at the source: it has nothing
// of that name, or only what copies have brought.
func (p *Plan) takesRemoved(target *head.Head, theirs *versions.Belongings) bool {
	if !p.hasReceipt {
		return !target.Exists() && (target.Marked || len(theirs.History)+len(theirs.Backups)+len(theirs.Baks) == 0)
	}
	if target.Checkpoint == nil {
		return !target.Exists() && (target.Marked || len(p.receipt.States) == 0)
	}
	return target.Guard() == nil && slices.Contains(p.receipt.States, target.Checkpoint.Hash())
}
