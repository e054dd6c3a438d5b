package bridge

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/catalog"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	// Small requests wait for the network and not for memory, so many more of them run at once than large ones.
	parallelSmall, parallelLarge = 64, 10
	largeCheckpoint              = 1 << 20
)

// Catalog is one listing of all stacks, which spares each of them a listing of its own.
type Catalog struct {
	entries []store.Entry
	// large is a semaphore, which bounds the large checkpoints that are in memory at once.
	large chan struct{}
}

// Catalog lists the stacks, unless upstream has just done so.
func (b *Backend) Catalog(ctx context.Context) (c *Catalog, err error) {
	c = &Catalog{large: make(chan struct{}, cmp.Or(b.Parallel, parallelLarge))}
	if noted := b.listed.Swap(nil); noted != nil {
		c.entries = *noted
	} else {
		c.entries, err = b.listStacks(ctx)
	}
	return c, err
}

// StacksAtOnce bounds the stacks to which small requests are made side by side.
func (b *Backend) StacksAtOnce() int { return cmp.Or(b.Parallel, parallelSmall) }

// Download is called before a stack's whole checkpoint is read, and done once that is no longer needed.
func (c *Catalog) Download(s *Stack) (done func()) {
	for _, entry := range s.journal.ListingIn(c.entries) {
		if entry.Size > largeCheckpoint {
			c.large <- struct{}{}
			return func() { <-c.large }
		}
	}
	return func() {}
}

// Summary returns [store.ErrNotFound] for a stack that has gone since the listing.
func (c *Catalog) Summary(ctx context.Context, s *Stack) (*catalog.Summary, error) {
	return c.summary(ctx, s, false, func(*catalog.Summary) bool { return true })
}

// References names the stacks that one reads.
func (c *Catalog) References(ctx context.Context, s *Stack) ([]string, error) {
	summary, err := c.summary(ctx, s, false, func(stored *catalog.Summary) bool { return stored.References != nil })
	if err != nil {
		return nil, err
	}
	return summary.References, nil
}

// Stacks are those that have a checkpoint.
func (c *Catalog) Stacks() (stacks []keys.Layout) {
	for _, entry := range c.entries {
		if stack, isState := keys.StackOf(entry.Key); isState && entry.Key != stack.RenamingKey() && !slices.Contains(stacks, stack) {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

func (c *Catalog) summary(ctx context.Context, s *Stack, judge bool, isEnough func(*catalog.Summary) bool) (*catalog.Summary, error) {
	listing := s.journal.ListingIn(c.entries)
	if summary := catalog.StoredSummary(ctx, s.Versions().Stack, listing); summary != nil && isEnough(summary) {
		return summary, nil
	}
	defer c.Download(s)()
	return catalog.Summarize(ctx, s.Versions().Stack, listing, judge)
}

// Activity knows which stacks have a lock, a waiter or a log.
type Activity struct {
	isKnown bool
	locked  map[string]bool
	logged  map[keys.Layout]bool
}

// Activity takes two listings. If the role is denied either, every stack counts as one that may be active.
func (b *Backend) Activity(ctx context.Context) (Activity, error) {
	a := Activity{locked: map[string]bool{}, logged: map[keys.Layout]bool{}}
	err := parallel.All(func() error {
		entries, err := b.Store.Optional().List(ctx, keys.Locks, store.Deep)
		for _, entry := range entries {
			if parts := strings.SplitN(strings.TrimPrefix(entry.Key, keys.Locks), "/", 4); len(parts) == 4 {
				a.locked[path.Join(parts[:3]...)] = true
			}
		}
		return err
	}, func() error {
		names, err := catalog.Logged(ctx, b.Store.Optional())
		for _, name := range names {
			a.logged[name] = true
		}
		return err
	})
	if a.isKnown = err == nil; errors.Is(err, store.ErrDenied) {
		err = nil
	}
	return a, err
}

// IsPlainlyClean is true only where [Stack.Diagnose] would have nothing to tell, and mostly costs one small request.
func (c *Catalog) IsPlainlyClean(ctx context.Context, s *Stack, a Activity) bool {
	j := s.journal
	if !a.isKnown || !j.HasOwnFolders() || a.locked[string(j.FullName())] || a.logged[j.Layout] ||
		j.ListingIn(c.entries).Has(j.MarkKey()) {
		return false
	}
	summary, err := c.summary(ctx, s, true, func(stored *catalog.Summary) bool { return stored.Sound })
	return err == nil && summary.Sound && !summary.Guarded && summary.Pending == 0 &&
		(summary.ConsumedEntries == 0 || j.FindRescued(summary.Consumed) == nil)
}
