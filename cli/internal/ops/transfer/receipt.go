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
)

// ErrMovedOn means that the target holds work that the source does not.
var ErrMovedOn = errors.New("the stack at the target has moved on, or is another stack, and was not overwritten")

// receipt lets the next copy recognise the target's state as one that a copy wrote. It is written before the state, and
// the copy may be cut short, so it names both the old state and the new.
type receipt struct {
	// States are the hashes of the state that the last copy found there, and of the one that it brought.
	States []string `json:"states"`
	// LastID is the newest version that it brought.
	LastID string `json:"lastVersion,omitempty"`

	found string
}

func (p *Plan) readReceipt(ctx context.Context) error {
	object, err := p.to.Store.Read(ctx, p.to.ReceiptKey())
	if err == nil && json.Unmarshal(object.Data, &p.receipt) != nil {
		p.receipt = receipt{} // The target must then show in another way that it has nothing to lose.
	}
	return store.Ignore(err, store.ErrNotFound)
}

func (p *Plan) writeReceipt(ctx context.Context) error {
	next := receipt{States: []string{p.state.Hash()}, LastID: p.past.LastID()}
	if p.receipt.found != "" {
		next.States = append(next.States, p.receipt.found)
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
	last := p.there.LastID()
	// A prune at the source may have taken every version that the last copy brought.
	prunedPast := last == p.receipt.LastID && len(p.past.Versions) > 0 && p.past.Versions[0].Number > p.there.Last()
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
	p.receipt.found = stored.Hash()
	if p.receipt.found == p.state.Hash() || slices.Contains(p.receipt.States, p.receipt.found) {
		return nil
	}
	// A stack that was only just created loses nothing. Nor does the one that the source was itself copied from.
	if last == "" && target.IsEmpty() {
		return nil
	}
	if at, err := p.past.Find(p.past.NumberOf(last)); err == nil {
		if state, err := p.past.State(ctx, p.past.Versions[at]); err == nil && state.Hash() == p.receipt.found {
			return nil
		}
	}
	return fmt.Errorf("%w: its state is not one that came from the source", ErrMovedOn)
}
