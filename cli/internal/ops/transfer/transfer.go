// Package transfer copies a stack to another backend. It moves ciphertext, and writes nothing at the source.
//
//  1. Read the source's numbers, then its objects' names, then its state, so that no version is ahead of the state.
//     The state of an unfinished update is its journal replayed.
//  2. Refuse a target that holds anything that the source does not (receipt.go).
//  3. Under the target's lock, mark it. Write the receipt, the numbers, and then each object that is new, and read
//     each back.
//  4. See that the source is still there, replace the checkpoint, conditionally, and take the mark away.
//
// While the mark is there the target takes no other write, and the next copy goes on from where this one stopped.
package transfer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Parallel is how many of some objects may be in memory at once.
func Parallel(objects []store.Entry) int {
	largest := int64(1)
	for _, object := range objects {
		largest = max(largest, object.Size)
	}
	const most, budget = 16, 64 << 20
	return int(min(most, max(1, budget/largest)))
}

// Summary is what a copy of one stack does, or would do.
type Summary struct {
	Stack tokens.QName `json:"stack"`
	// State is set if the target's checkpoint is not the source's yet.
	State bool `json:"state"`
	// Unfinished is set if that state holds the changes of an update that had not ended.
	Unfinished bool `json:"unfinished"`
	// Removed is set if the stack is gone at the source, so that only its backups are copied.
	Removed  bool `json:"removed,omitempty"`
	Versions int  `json:"versions"`
	// Objects and Bytes count all but the checkpoint. After a copy, the counts are of what has landed.
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

// Plan is the difference between a stack and its copy.
type Plan struct {
	Summary

	from, to *versions.Stack
	// state is nil if the stack is gone, and found is the hash of the target's.
	state                *checkpoint.Checkpoint
	found                string
	lineage              wal.ID
	past, there          *history.History
	receipt              receipt
	tags                 tags
	hasReceipt, isMarked bool
	// sourceObject and targetObject are the store's versions of the checkpoints.
	sourceObject, targetObject store.Version
	// stages are copied one after another, so that an entry never arrives before its checkpoint.
	stages [2][]store.Entry
	// partial is the history that an earlier try has brought of a stack that has been removed since.
	partial []store.Entry
}

// Compare works out what to copy, and writes nothing. target is the checkpoint at to.
func Compare(ctx context.Context, source *bridge.Stack, to *versions.Stack, target *head.Head) (p *Plan, err error) {
	from := source.Versions()
	if marked, err := to.Marked(ctx, target); err != nil {
		return nil, err
	} else if marked != nil && marked.IsRename() {
		return nil, fmt.Errorf("at the target, %s", marked.Error())
	}
	p = &Plan{Summary: Summary{Stack: from.FullName()}, from: from, to: to, targetObject: target.Version}
	var ours, theirs *versions.Belongings
	err = parallel.All(func() (err error) {
		if p.past, err = from.History().Load(ctx); err != nil {
			return err
		}
		if ours, err = from.Belongings(ctx); err != nil {
			return err
		}
		return p.readState(ctx, source)
	}, func() (err error) {
		if p.there, err = to.History().Load(ctx); err != nil {
			return err
		}
		if theirs, err = to.Belongings(ctx); err != nil {
			return err
		}
		return p.readReceipt(ctx)
	})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(ours.BackupsDenied, theirs.BackupsDenied); err != nil {
		return nil, err
	}
	if p.isMarked = target.Marked; p.Removed {
		if !p.takesRemoved(target, theirs) {
			p.isMarked = false
			return p, nil
		}
		return p, p.chooseRemains(ctx, target, ours, theirs)
	}
	if err := p.mayOverwrite(ctx, target); err != nil {
		return nil, err
	}
	p.State = target.Checkpoint == nil || target.Checkpoint.Hash() != p.state.Hash()
	p.chooseObjects(ours, theirs)
	if p.tags.source, err = readTags(ctx, from, ours); err != nil {
		return nil, err
	}
	if p.tags.target, err = readTags(ctx, to, theirs); err != nil {
		return nil, err
	}
	// What an earlier stack of this name has brought says nothing of these tags.
	if !target.Exists() {
		p.receipt.Tags = nil
	}
	if p.tags.merge(p.receipt.Tags); p.tags.differ() {
		p.Objects++
	}
	return p, nil
}

func (p *Plan) readState(ctx context.Context, source *bridge.Stack) error {
	found, err := source.Inspect(ctx)
	switch {
	case err != nil:
		return err
	case found.Problem != nil:
		return found.Problem
	case !found.Head.Exists() && !found.HasOnlyHistory:
		p.Removed = true
		return nil
	}
	if err := p.from.Fault(found.Head); err != nil {
		return err
	}
	p.state, p.sourceObject = found.Head.Checkpoint.Unguarded(), found.Head.Version
	p.lineage = cmp.Or(p.state.Lineage, p.past.Lineage())
	if p.Unfinished = found.Recovery != nil; p.Unfinished {
		if p.state, err = checkpoint.New(p.from.FullName(), found.Recovery.TypedDeployment); err != nil {
			return err
		}
	}
	p.state.Lineage = p.lineage
	return nil
}

func (p *Plan) add(stage int, object store.Entry) {
	p.stages[stage] = append(p.stages[stage], object)
	p.Objects, p.Bytes = p.Objects+1, p.Bytes+object.Size
}

// missing returns the objects that the target lacks. They never change once they are written. One of another size is cut short
// on one side, and the longer stays.
func (p *Plan) missing(ours, theirs *versions.Belongings) []store.Entry {
	sizes := map[string]int64{}
	for _, object := range slices.Concat(theirs.History, theirs.Backups, theirs.Retained) {
		sizes[object.Key] = object.Size
	}
	return slices.DeleteFunc(slices.Concat(ours.Backups, ours.Retained, ours.History), func(object store.Entry) bool {
		size, isThere := sizes[object.Key]
		return isThere && size >= object.Size || object.Key == p.from.ReceiptKey() || p.Removed && object.Key == p.from.RemovalKey()
	})
}

func (p *Plan) chooseObjects(ours, theirs *versions.Belongings) {
	isNumbered := map[string]bool{}
	for _, v := range p.past.Versions {
		isNumbered[v.Entry.Key] = true
	}
	for _, object := range p.missing(ours, theirs) {
		if isNumbered[object.Key] {
			p.add(1, object)
			p.Versions++
		} else if !p.from.IsEntry(object.Key) {
			p.add(0, object)
		}
	}
}

// chooseRemains is for a stack that is gone. If the target has none either, it gets all that an undelete needs.
func (p *Plan) chooseRemains(ctx context.Context, target *head.Head, ours, theirs *versions.Belongings) error {
	changing := slices.DeleteFunc(slices.Concat(ours.Backups, ours.Baks), func(e store.Entry) bool {
		return target.Exists() || e.Key != p.from.RemovalKey() && !p.from.IsBak(e.Key)
	})
	if len(ours.Backups)+len(ours.Baks) == 0 && !target.Exists() {
		// A part of a history must not lose its mark, and pass for the whole.
		return backenderr.StackNotFoundError{StackName: p.from.Name}
	}
	if target.Marked && !target.Exists() {
		p.partial = theirs.History
	}
	p.chooseObjects(&versions.Belongings{Backups: ours.Backups, Retained: ours.Retained}, theirs)
	for _, object := range changing {
		source, err := p.from.Store.Read(ctx, object.Key)
		copied, targetErr := p.to.Store.Read(ctx, object.Key)
		if err := cmp.Or(store.Ignore(err, store.ErrNotFound), store.Ignore(targetErr, store.ErrNotFound)); err != nil {
			return err
		}
		if !bytes.Equal(source.Data, copied.Data) {
			p.add(1, object)
		}
	}
	return nil
}

// IsEmpty reports whether the target is up to date, and so is any receipt that could spare the next copy this comparison.
func (p *Plan) IsEmpty() bool {
	isVouched := p.receipt.Source == p.sourceObject && p.receipt.Target == p.targetObject
	return !p.State && p.Objects == 0 && !p.isMarked && (isVouched || !p.hasReceipt || p.Removed || p.Unfinished)
}
