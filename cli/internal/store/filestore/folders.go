package filestore

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// inFolder runs add, and again after making the folder if that is missing. Another process may prune the folder
// between the two, hence the loop.
func (s *Store) inFolder(folder string, add func() error) error {
	const patience = 100
	err := add()
	for try := 0; try < patience && errors.Is(err, fs.ErrNotExist); try++ {
		if gone := s.lookupError(err); !errors.Is(gone, store.ErrNotFound) {
			return gone
		}
		if err = s.makeFolders(folder); err == nil {
			err = add()
		}
	}
	return err
}

// makeFolders never makes the root: if that is missing, a disk is probably not mounted.
func (s *Store) makeFolders(folder string) error {
	if folder == s.root {
		return nil
	}
	s.durableFolders.Delete(folder)
	err := s.disk.makeFolder(folder, s.folderMode)
	if errors.Is(err, fs.ErrNotExist) {
		if err = s.makeFolders(filepath.Dir(folder)); err == nil {
			err = s.disk.makeFolder(folder, s.folderMode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// syncFolders makes a folder's entries durable, and the first time its parents' too. It does so even for parents
// that were already there, since whoever made them may not have synced them yet.
func (s *Store) syncFolders(folder string) error {
	if err := s.disk.syncFolder(folder); err != nil {
		return err
	}
	if _, known := s.durableFolders.Load(folder); known {
		return nil
	}
	for child := folder; child != s.root; child = filepath.Dir(child) {
		if err := s.disk.syncFolder(filepath.Dir(child)); err != nil {
			return err
		}
	}
	// The root may be new as well. Its parent is not ours, and need not be readable.
	_ = s.disk.syncFolder(filepath.Dir(s.root))
	s.durableFolders.Store(folder, nil)
	return nil
}

// prune relies on the file system, which refuses to remove a folder that holds anything.
func (s *Store) prune(ctx context.Context, deleted ...string) {
	s.layout.Prune(deleted, func(name string) error {
		folder, err := s.locate(ctx, name)
		if err == nil {
			err = s.disk.removeFolder(folder)
		}
		if err == nil {
			s.durableFolders.Delete(folder)
		}
		return err
	})
}
