package rapidstore

import (
	"context"
	"errors"
	"sync"

	control "cloud.google.com/go/storage/control/apiv2"
	"cloud.google.com/go/storage/control/apiv2/controlpb"
	"google.golang.org/api/option"
)

// folders deletes folders of the bucket's hierarchical namespace, which outlive their last object.
type folders struct {
	bucket  string
	options []option.ClientOption

	connect sync.Once
	client  *control.StorageControlClient
}

func (s *rapidStore) pruneFolders(ctx context.Context, deleted ...string) {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	s.layout.Prune(deleted, func(folder string) error { return s.folders.deleteIfEmpty(ctx, folder) })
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
