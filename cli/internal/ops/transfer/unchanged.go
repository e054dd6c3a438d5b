package transfer

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Inventory is a listing of all that a backend has of its stacks.
type Inventory struct {
	backend *bridge.Backend
	entries []store.Entry
}

// TakeInventory returns nil if the role may not list all of that, and each stack must be compared on its own.
func TakeInventory(ctx context.Context, b *bridge.Backend) (*Inventory, error) {
	areas := []string{keys.Backups, keys.Histories, keys.Journals, keys.Stacks} // In the order of their keys.
	listings := make([][]store.Entry, len(areas))
	err := parallel.Each(ctx, len(areas), areas, func(ctx context.Context, i int, area string) (err error) {
		listings[i], err = b.Store.Optional().List(ctx, area, store.Deep)
		return err
	})
	if err != nil {
		return nil, store.Ignore(err, store.ErrDenied)
	}
	return &Inventory{b, slices.Concat(listings...)}, nil
}

// listed is one stack's part of an inventory.
type listed struct {
	stack      *versions.Stack
	belongings *versions.Belongings
	checkpoint store.Entry
}

// of returns nil unless the stack is plainly at rest.
func (in *Inventory) of(name keys.Layout) *listed {
	s := in.backend.Stack(name.Project, name.Name).Versions()
	beside := s.ListingIn(in.entries)
	hasLog := slices.ContainsFunc(store.Under(in.entries, s.JournalFolder()), func(e store.Entry) bool { return wal.IsManifestName(path.Base(e.Key)) })
	if found := s.CheckpointsIn(beside); len(found) == 1 && s.HasOwnFolders() && !hasLog && !beside.Has(s.MarkKey()) {
		return &listed{s, s.BelongingsIn(in.entries), found[0]}
	}
	return nil
}

func (l *listed) isAt(ctx context.Context, version store.Version) bool {
	if l.checkpoint.Version == "" {
		l.checkpoint, _ = store.Stat(ctx, l.stack.Optional(), l.checkpoint.Key) // With no version, it equals none.
	}
	return version != "" && l.checkpoint.Version == version
}

// IsUnchanged is true only if a copy would have nothing to do. It reads the receipt and any tags, and no state.
func IsUnchanged(ctx context.Context, source, target *Inventory, name keys.Layout) bool {
	if source == nil || target == nil {
		return false
	}
	ours, theirs := source.of(name), target.of(name)
	if ours == nil || theirs == nil {
		return false
	}
	p := &Plan{from: ours.stack, to: theirs.stack}
	if len(p.missing(ours.belongings, theirs.belongings)) > 0 || p.readReceipt(ctx) != nil ||
		!ours.isAt(ctx, p.receipt.Source) || !theirs.isAt(ctx, p.receipt.Target) {
		return false
	}
	// A version that only the target has is work there, which a full comparison reports.
	for _, object := range theirs.belongings.History {
		if p.to.IsEntry(object.Key) && object.Key > p.to.HistoryFolder()+name.Name+"-"+p.receipt.LastID+".~" {
			return false
		}
	}
	var err error
	if p.tags.source, err = readTags(ctx, p.from, ours.belongings); err != nil {
		return false
	}
	return maps.Equal(p.tags.source, p.receipt.Tags)
}
