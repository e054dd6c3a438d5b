package bridge

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// ListStacks is upstream's deep listing of [keys.Stacks]. It is kept for the next Catalog.
func (b *Backend) ListStacks(ctx context.Context) ([]store.Entry, error) {
	entries, err := b.listStacks(ctx)
	if err == nil {
		b.listed.Store(&entries)
	}
	return entries, err
}

// SkippedAProject reports whether a listing of all stacks has left out a project, and warned of it.
func (b *Backend) SkippedAProject() bool { return b.skippedProject.Load() }

// listStacks names a project that may not be listed and goes on, as teams that share a folder need.
func (b *Backend) listStacks(ctx context.Context) ([]store.Entry, error) {
	all, refusal := b.Store.List(ctx, keys.Stacks, store.Deep)
	if !errors.Is(refusal, store.ErrDenied) {
		return all, refusal
	}
	projects, err := b.Store.Optional().List(ctx, keys.Stacks, store.Shallow)
	if err != nil {
		return nil, refusal
	}
	projects = slices.DeleteFunc(projects, func(entry store.Entry) bool { return !entry.IsFolder })
	listings := make([][]store.Entry, len(projects))
	err = parallel.Each(ctx, b.StacksAtOnce(), projects, func(ctx context.Context, i int, project store.Entry) (err error) {
		listings[i], err = b.Store.Optional().List(ctx, project.Key, store.Shallow)
		if !errors.Is(err, store.ErrDenied) {
			return err
		}
		b.skippedProject.Store(true)
		b.warnOnce(fmt.Sprintf("the stacks of project %s cannot be listed: %v", path.Base(project.Key), err))
		return nil
	})
	return store.Arrange(slices.Concat(listings...), keys.Stacks, store.Deep), err
}
