package rapidstore

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	control "cloud.google.com/go/storage/control/apiv2"
	"cloud.google.com/go/storage/control/apiv2/controlpb"
	"google.golang.org/api/option"
)

// folders deletes folders of the bucket's hierarchical namespace, which outlive their last object.
type folders struct {
	bucket  string
	options []option.ClientOption
	// stackRemoved is set once this process has deleted a checkpoint.
	stackRemoved atomic.Bool

	connect sync.Once
	client  *control.StorageControlClient
}

// pruneFolders removes the folders that deleting keys has emptied, as far as it can. The folders that a stack's
// next run would create again, those of its locks and those above an epoch's, go only with the stack.
func (s *rapidStore) pruneFolders(ctx context.Context, keys ...string) {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	parents := map[string]bool{}
	for _, key := range keys {
		parents[path.Dir(key)] = true
		if strings.HasPrefix(key, s.stateRoot(key)+"stacks/") {
			s.folders.stackRemoved.Store(true)
		}
	}
	thorough := s.folders.stackRemoved.Load()
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(parents))) {
		root := s.stateRoot(folder)
		if !thorough && strings.HasPrefix(folder, root+"locks/") {
			continue
		}
		// The areas directly below the root, such as stacks/, stay.
		for strings.HasPrefix(path.Dir(folder), root) && s.folders.deleteIfEmpty(ctx, folder) == nil && thorough {
			folder = path.Dir(folder)
		}
	}
}

// deleteIfEmpty relies on the service, which refuses to delete a folder that holds anything.
func (f *folders) deleteIfEmpty(ctx context.Context, folder string) error {
	var err error
	f.connect.Do(func() { f.client, err = control.NewStorageControlClient(context.WithoutCancel(ctx), f.options...) })
	if f.client == nil {
		return errors.Join(errors.New("no folder client"), err)
	}
	return f.client.DeleteFolder(ctx, &controlpb.DeleteFolderRequest{
		Name: "projects/_/buckets/" + f.bucket + "/folders/" + folder + "/",
	})
}

func (f *folders) close() error {
	f.connect.Do(func() {}) // Waits for a connection that is being made, and forestalls a later one.
	if f.client == nil {
		return nil
	}
	return f.client.Close()
}
