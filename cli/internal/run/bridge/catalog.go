package bridge

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	// StacksFolder holds every checkpoint.
	StacksFolder = ".pulumi/stacks/"
	// LocksFolder holds every lock and its queue.
	LocksFolder = ".pulumi/locks/"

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

// EachStack calls work for each of count stacks, many at once. The first error ends the rest.
func (b *Backend) EachStack(ctx context.Context, count int, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(b.Parallel, parallelSmall))
	for i := range count {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}

// Download is called before a stack's whole checkpoint is read, and done once that is no longer needed.
func (c *Catalog) Download(s *Stack) (done func()) {
	for _, entry := range s.Journal.ListingIn(c.entries) {
		if entry.Size > largeCheckpoint {
			c.large <- struct{}{}
			return func() { <-c.large }
		}
	}
	return func() {}
}

// Summary returns [store.ErrNotFound] for a stack that has gone since the listing.
func (c *Catalog) Summary(ctx context.Context, s *Stack) (*journal.Summary, error) {
	listing := s.Journal.ListingIn(c.entries)
	if summary := s.Journal.StoredSummary(ctx, listing); summary != nil {
		return summary, nil
	}
	defer c.Download(s)()
	return s.Journal.Summarize(ctx, listing)
}

// Activity knows which stacks have a lock, a waiter or a log.
type Activity struct {
	isKnown bool
	locked  map[string]bool
	logged  map[[2]string]bool
}

// Activity takes two listings. If the role is denied either, every stack counts as one that may be active.
func (b *Backend) Activity(ctx context.Context) (Activity, error) {
	a := Activity{locked: map[string]bool{}, logged: map[[2]string]bool{}}
	var listings errgroup.Group
	listings.Go(func() error {
		entries, err := b.Store.Optional().List(ctx, LocksFolder, store.Deep)
		for _, entry := range entries {
			if parts := strings.SplitN(strings.TrimPrefix(entry.Key, LocksFolder), "/", 4); len(parts) == 4 {
				a.locked[path.Join(parts[:3]...)] = true
			}
		}
		return err
	})
	listings.Go(func() error {
		names, err := journal.Logged(ctx, b.Store.Optional())
		for _, name := range names {
			a.logged[name] = true
		}
		return err
	})
	err := listings.Wait()
	if a.isKnown = err == nil; errors.Is(err, store.ErrDenied) {
		err = nil
	}
	return a, err
}

// IsPlainlyClean is true only where [Stack.Diagnose] would have nothing to tell, and mostly costs one small request.
func (c *Catalog) IsPlainlyClean(ctx context.Context, s *Stack, a Activity) bool {
	j := s.Journal
	if !a.isKnown || !j.HasOwnFolders() || a.locked[string(j.FullName())] || a.logged[[2]string{j.Project, j.Name}] {
		return false
	}
	summary, err := c.Summary(ctx, s)
	return err == nil && !summary.Guarded && summary.Pending == 0 &&
		(summary.ConsumedEntries == 0 || j.FindRescued(summary.Consumed) == nil)
}
