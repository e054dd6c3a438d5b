// Package transfer copies a stack to another backend. It moves ciphertext, and writes nothing at the source.
//
//  1. Read the source's numbers, then its objects' names, then its state, so that no version is ahead of the state.
//     The state of an unfinished update is its journal replayed.
//  2. Refuse a target that holds anything that the source does not (receipt.go).
//  3. Under the target's lock, write the receipt, the numbers, and then each object that is new, and read each back.
//  4. Replace the checkpoint, conditionally, and read that back.
//
// A copy that is cut short leaves the target's checkpoint as it was, and the next one goes on from there.
package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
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
	Versions   int  `json:"versions"`
	// Objects and Bytes count all but the checkpoint.
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

// Plan is the difference between a stack and its copy.
type Plan struct {
	Summary

	from, to    *versions.Stack
	state       *checkpoint.Checkpoint
	past, there *history.History
	receipt     receipt
	// stages are copied one after another, so that an entry never arrives before its checkpoint.
	stages [2][]store.Entry
}

// Compare works out what to copy, and writes nothing. target is the checkpoint at to.
func Compare(ctx context.Context, source *bridge.Stack, to *versions.Stack, target *head.Head) (p *Plan, err error) {
	from := source.Versions()
	p = &Plan{Summary: Summary{Stack: from.FullName()}, from: from, to: to}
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
	if err := p.mayOverwrite(ctx, target); err != nil {
		return nil, err
	}
	p.State = target.Checkpoint == nil || target.Checkpoint.Hash() != p.state.Hash()
	return p, p.chooseObjects(ctx, ours, theirs)
}

func (p *Plan) readState(ctx context.Context, source *bridge.Stack) error {
	found, err := source.Inspect(ctx)
	switch {
	case err != nil:
		return err
	case found.Problem != nil:
		return found.Problem
	case found.Recovery != nil:
		p.Unfinished = true
		p.state, err = checkpoint.New(p.from.FullName(), found.Recovery.TypedDeployment)
		return err
	}
	stored, err := p.from.Readable(found.Head)
	if err != nil {
		return err
	}
	if _, err := stored.State(); err != nil {
		return fmt.Errorf("%s: %w", found.Head.Key, err)
	}
	p.state = stored.Unguarded()
	return nil
}

func (p *Plan) chooseObjects(ctx context.Context, ours, theirs *versions.Belongings) error {
	sizes := map[string]int64{}
	for _, object := range slices.Concat(theirs.History, theirs.Backups, theirs.Retained) {
		sizes[object.Key] = object.Size
	}
	isNumbered := map[string]bool{}
	for _, v := range p.past.Versions {
		isNumbered[v.Entry.Key] = true
	}
	add := func(stage int, object store.Entry) {
		p.stages[stage] = append(p.stages[stage], object)
		p.Objects, p.Bytes = p.Objects+1, p.Bytes+object.Size
	}
	// These never change once they are written. One of another size is cut short on one side, and the longer stays.
	for _, object := range slices.Concat(ours.Backups, ours.Retained, ours.History) {
		size, isThere := sizes[object.Key]
		switch {
		case isThere && size >= object.Size, object.Key == p.from.ReceiptKey():
		case isNumbered[object.Key]:
			add(1, object)
			p.Versions++
		case !strings.Contains(strings.TrimPrefix(object.Key, p.from.HistoryFolder()+p.from.Name), ".history.json"):
			add(0, object)
		}
	}
	for _, tags := range ours.Tags {
		source, err := p.from.Store.Read(ctx, tags.Key)
		if err != nil {
			return store.Ignore(err, store.ErrNotFound)
		}
		target, err := p.to.Store.Read(ctx, tags.Key)
		if err := store.Ignore(err, store.ErrNotFound); err != nil {
			return err
		}
		if !bytes.Equal(source.Data, target.Data) {
			add(1, tags)
		}
	}
	return nil
}

// IsEmpty reports whether the target is up to date.
func (p *Plan) IsEmpty() bool { return !p.State && p.Objects == 0 }

// Apply makes the copy. commit replaces the checkpoint that [Compare] was given, and progress may be nil.
func (p *Plan) Apply(ctx context.Context, commit func(*checkpoint.Checkpoint) error, progress func(done, total int)) error {
	if p.IsEmpty() {
		return nil
	}
	if err := p.writeReceipt(ctx); err != nil {
		return err
	}
	p.there.Follow(p.past)
	if err := p.there.Save(ctx); err != nil {
		return err
	}
	var mu sync.Mutex
	done := 0
	for _, objects := range p.stages {
		if err := parallel.Each(ctx, Parallel(objects), objects, func(ctx context.Context, _ int, object store.Entry) error {
			err := p.copyObject(ctx, object.Key)
			mu.Lock()
			defer mu.Unlock()
			if done++; progress != nil {
				progress(done, p.Objects)
			}
			return err
		}); err != nil {
			return err
		}
	}
	if !p.State {
		return nil
	}
	if err := commit(p.state); err != nil {
		return err
	}
	written, err := p.to.Load(ctx)
	if err == nil && (written.Checkpoint == nil || written.Checkpoint.Hash() != p.state.Hash()) {
		err = fmt.Errorf("%s: %w", written.Key, errDiffers)
	}
	return err
}

var errDiffers = errors.New("the target gave back other bytes than it was sent")

func (p *Plan) copyObject(ctx context.Context, key string) error {
	source, err := p.from.Store.Read(ctx, key)
	if err != nil {
		return store.Ignore(err, store.ErrNotFound) // A prune takes no lock.
	}
	if err := p.to.Store.Put(ctx, key, source.Data); err != nil {
		return err
	}
	written, err := p.to.Store.Read(ctx, key)
	if err == nil && !bytes.Equal(written.Data, source.Data) {
		// Or the next copy would take it for done.
		return errors.Join(fmt.Errorf("%s: %w", key, errDiffers), p.to.Store.Delete(ctx, key))
	}
	return err
}
