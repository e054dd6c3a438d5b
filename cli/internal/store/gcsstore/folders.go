package gcsstore

import (
	"context"
	"sync"
	"time"

	raw "google.golang.org/api/storage/v1"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

// tidyTimeout bounds the wait for housekeeping, whose failure fails nothing.
const tidyTimeout = 3 * time.Second

// folders removes the folders of a bucket with a hierarchical namespace, which outlive their last object.
type folders struct {
	service *raw.Service
	bucket  string
	layout  store.Layout

	ask          sync.Once
	hierarchical bool
}

// pruneAfter runs a deletion, and then removes the folders that it emptied. It learns whether the bucket has folders
// meanwhile, so that an ordinary bucket pays no round trip.
func (f *folders) pruneAfter(ctx context.Context, keys []string, deletion func() error) error {
	if !f.layout.Prunes(keys) {
		return deletion()
	}
	var asking sync.WaitGroup
	asking.Go(func() { f.ask.Do(func() { f.hierarchical = f.isHierarchical(ctx) }) })
	err := deletion()
	if asking.Wait(); err != nil || !f.hierarchical {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	f.layout.Prune(keys, func(folder string) error {
		return f.service.Folders.Delete(f.bucket, keyescape.Escape(folder, needsEscape)+"/").Context(ctx).Do()
	})
	return nil
}

// isHierarchical needs only the right to list, which the prefix keeps within the role's folder.
func (f *folders) isHierarchical(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(store.Unwatched(ctx), tidyTimeout)
	defer cancel()
	answer, err := f.service.Buckets.GetStorageLayout(f.bucket).Prefix(f.layout.Scratch).Context(ctx).Do()
	return err == nil && answer.HierarchicalNamespace != nil && answer.HierarchicalNamespace.Enabled
}
