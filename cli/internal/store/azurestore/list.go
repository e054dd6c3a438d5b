package azurestore

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	list := s.listShallow
	if depth == store.Deep {
		list = s.listDeep
	}
	entries, err := list(ctx, keyescape.Prefix(prefix, needsEscape))
	if err != nil {
		return nil, classify(err)
	}
	return store.Arrange(entries, prefix, depth), nil
}

func (s *Store) listDeep(ctx context.Context, prefix string) (entries []store.Entry, err error) {
	for pages := s.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix}); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		entries = appendBlobs(entries, valueOf(page.Segment).BlobItems)
		store.Progress(ctx, 0)
	}
	return entries, nil
}

func (s *Store) listShallow(ctx context.Context, prefix string) (entries []store.Entry, err error) {
	options := &container.ListBlobsHierarchyOptions{Prefix: &prefix}
	for pages := s.container.NewListBlobsHierarchyPager("/", options); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		entries = appendBlobs(entries, valueOf(page.Segment).BlobItems)
		for _, folder := range valueOf(page.Segment).BlobPrefixes {
			entries = append(entries, store.Entry{Key: keyescape.Unescape(valueOf(folder.Name))})
		}
		store.Progress(ctx, 0)
	}
	return entries, nil
}

func appendBlobs(entries []store.Entry, blobs []*container.BlobItem) []store.Entry {
	for _, item := range blobs {
		properties := valueOf(item.Properties)
		// An account with a hierarchical namespace lists each folder as an empty blob.
		if valueOf(properties.ResourceType) != "directory" {
			entries = append(entries, store.Entry{
				Key:     keyescape.Unescape(valueOf(item.Name)),
				Size:    valueOf(properties.ContentLength),
				ModTime: valueOf(properties.LastModified),
				Version: versionOf(properties.ETag),
			})
		}
	}
	return entries
}
