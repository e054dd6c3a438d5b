package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// Apply makes the copy, under the target's lock. progress may be nil.
func (p *Plan) Apply(ctx context.Context, target *bridge.Locked, mark versions.Mark, progress func(done, total int)) error {
	planned := p.Summary
	p.State, p.Versions, p.Objects, p.Bytes = false, 0, 0, 0
	mark.Lineage = p.lineage
	if err := target.PutMark(mark); err != nil {
		return err
	}
	if !p.Removed || !p.hasReceipt {
		if err := p.writeReceipt(ctx, false); err != nil {
			return err
		}
	}
	if !p.Removed {
		p.there.Follow(p.past)
		if err := p.there.Save(ctx); err != nil {
			return err
		}
	}
	if err := p.copyObjects(ctx, parallel.Counter(planned.Objects, progress)); err != nil {
		return err
	}
	if p.Removed {
		if len(p.partial) > 0 {
			if err := p.to.DeleteBelongings(ctx, &versions.Belongings{History: p.partial}); err != nil {
				return err
			}
		}
		return target.Unmark()
	}
	if err := p.sourceIsStill(ctx, p.Objects < planned.Objects); err != nil {
		return fmt.Errorf("%w; %d of %d versions had arrived", err, p.Versions, planned.Versions)
	}
	if planned.State {
		if err := p.putState(ctx, target); err != nil {
			return err
		}
	}
	if err := p.writeReceipt(ctx, true); err != nil {
		return err
	}
	return target.Unmark()
}

func (p *Plan) copyObjects(ctx context.Context, step func()) error {
	var counting sync.Mutex
	for _, objects := range p.stages {
		if err := parallel.Each(ctx, Parallel(objects), objects, func(ctx context.Context, _ int, object store.Entry) error {
			defer step()
			source, err := p.from.Store.Read(ctx, object.Key)
			if err != nil {
				return store.Ignore(err, store.ErrNotFound) // A prune takes no lock.
			}
			if err := putAndCheck(ctx, p.to.Store, object.Key, source.Data); err != nil {
				return err
			}
			counting.Lock()
			defer counting.Unlock()
			if p.Objects, p.Bytes = p.Objects+1, p.Bytes+object.Size; p.from.IsEntry(object.Key) {
				p.Versions++
			}
			return nil
		}); err != nil {
			return err
		}
	}
	if !p.tags.differ() {
		return nil
	}
	defer step()
	err := p.tags.write(ctx, p.to)
	if err == nil {
		p.Objects++
	}
	return err
}

// ErrSourceGone means that the objects that a copy was reading have gone with their stack.
var ErrSourceGone = errors.New("the stack was renamed or removed during the copy")

// sourceIsStill tells a prune, which may take objects from under a copy, from a rename or a removal.
func (p *Plan) sourceIsStill(ctx context.Context, someAreGone bool) error {
	listing, err := p.from.List(ctx)
	if err != nil {
		return err
	}
	if len(p.from.KeysIn(listing)) == 0 || listing.Has(p.from.MarkKey()) {
		return ErrSourceGone
	}
	if !someAreGone {
		return nil
	}
	now, err := p.from.History().Load(ctx)
	if err == nil && (now.Last() < p.past.Last() || versions.AreOtherStacks(now.Lineage(), p.lineage)) {
		return ErrSourceGone
	}
	return err
}

func (p *Plan) putState(ctx context.Context, target *bridge.Locked) error {
	if err := target.Receive(p.state); err != nil {
		return err
	}
	written, err := p.to.Load(ctx)
	if err == nil && (written.Checkpoint == nil || written.Checkpoint.Hash() != p.state.Hash()) {
		err = fmt.Errorf("%s: %w", written.Key, errDiffers)
	}
	if p.State = err == nil; p.State {
		p.targetObject = written.Version
	}
	return err
}

var errDiffers = errors.New("the target gave back other bytes than it was sent")

func putAndCheck(ctx context.Context, to store.Store, key string, data []byte) error {
	if err := to.Put(ctx, key, data); err != nil {
		return err
	}
	written, err := to.Read(ctx, key)
	if err == nil && !bytes.Equal(written.Data, data) {
		// Or the next copy would take it for done.
		return errors.Join(fmt.Errorf("%s: %w", key, errDiffers), to.Delete(ctx, key))
	}
	return err
}
