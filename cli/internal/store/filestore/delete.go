package filestore

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	folders := map[string]bool{}
	for _, key := range keys {
		path, err := s.locate(ctx, key)
		if err != nil {
			return err
		}
		if err := s.whileLocked(ctx, path, func() error { return s.remove(path) }); err != nil && !isAbsent(err) {
			return classify(err)
		}
		folders[filepath.Dir(path)] = true
		store.Progress(ctx, 0)
	}
	for folder := range folders {
		if err := s.syncDeletions(folder); err != nil {
			return err
		}
	}
	s.prune(ctx, keys...)
	return nil
}

// DeleteVersion implements store.Store.
func (s *Store) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	path, err := s.locate(ctx, key)
	if err != nil {
		return err
	}
	if err := s.whileAt(ctx, path, current, func() error { return s.remove(path) }); err != nil {
		return classify(err)
	}
	if err := s.syncDeletions(filepath.Dir(path)); err != nil {
		return err
	}
	s.prune(ctx, key)
	return nil
}

func (s *Store) remove(path string) error {
	if err := s.removeSidecar(path); err != nil {
		return err
	}
	return s.disk.removeFile(path)
}

// syncDeletions makes the deletions in a folder durable, so that a later one never outlives an earlier one.
func (s *Store) syncDeletions(folder string) error {
	if err := s.disk.syncFolder(folder); err != nil {
		if err = s.lookupError(err); !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}
