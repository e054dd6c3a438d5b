package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	err := s.write(ctx, key, data, func(staged, path string) error { return s.claim(ctx, staged, path) })
	if err != nil {
		return "", err
	}
	return versionOf(data), nil
}

// Replace implements store.Store.
func (s *Store) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	err := s.write(ctx, key, data, func(staged, path string) error {
		return s.whileAt(ctx, path, current, func() error { return s.moveInto(staged, path) })
	})
	if err != nil {
		return "", err
	}
	return versionOf(data), nil
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	return s.write(ctx, key, data, func(staged, path string) error {
		overwrite := func() error { return s.moveInto(staged, path) }
		if err := s.claim(ctx, staged, path); errors.Is(err, errNoLocks) || errors.As(err, new(lockError)) && errors.Is(err, fs.ErrPermission) {
			return overwrite()
		} else if !errors.Is(err, store.ErrConflict) {
			return err
		}
		if err := s.whileLocked(ctx, path, overwrite); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return overwrite() // The name was a dangling link, or has just been deleted.
	})
}

// Copy implements store.Store.
func (s *Store) Copy(ctx context.Context, dst, src string, version store.Version) error {
	return store.CopyByReading(ctx, s, dst, src, version)
}

// write stages data, has publish give it its name, and makes that name durable.
func (s *Store) write(ctx context.Context, key string, data []byte, publish func(staged, path string) error) error {
	path, err := s.locate(ctx, key)
	if err != nil {
		return err
	}
	folder := filepath.Dir(path)
	attempt := func(staging string) error {
		staged, err := s.stage(staging, data)
		if err != nil {
			return err
		}
		defer func() { _ = s.disk.removeFile(staged) }()
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.inFolder(folder, func() error { return publish(staged, path) })
	}
	err = attempt(s.scratch)
	if errors.Is(err, syscall.EXDEV) || errors.Is(err, fs.ErrPermission) {
		// The key's folder is on another file system, or is the only one that this user may write.
		err = attempt(folder)
	}
	if err != nil {
		return classify(err)
	}
	// A folder that is gone was pruned, after someone deleted what we wrote.
	if err := s.syncFolders(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", store.ErrNotDurable, classify(err))
	}
	return nil
}

// claim gives the staged file a name that is free, or returns ErrConflict.
func (s *Store) claim(ctx context.Context, staged, path string) error {
	if err := requireFree(path); err != nil {
		return err
	}
	if err := s.removeSidecar(path); err != nil {
		return err
	}
	switch err := s.disk.link(staged, path); {
	case errors.Is(err, fs.ErrExist):
		return store.ErrConflict
	case !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errors.ErrUnsupported):
		return err
	}

	// The file system has no hard links, or denies them to a user who may rename, so its creators take turns.
	unlock, err := s.lockName(ctx, path)
	if err != nil {
		return lockError{err}
	}
	defer unlock()
	if s.disk.isLocal(filepath.Dir(path)) {
		// Earlier releases lock the folder.
		folder, err := s.disk.open(filepath.Dir(path), os.O_RDONLY)
		if err != nil {
			return err
		}
		defer folder.Close()
		if err := s.acquire(ctx, folder); err != nil {
			return err
		}
	}
	if err := requireFree(path); err != nil {
		return err
	}
	return s.disk.rename(staged, path)
}

func requireFree(path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return &fs.PathError{Op: "write", Path: path, Err: syscall.EISDIR}
	}
	return store.ErrConflict
}

func (s *Store) moveInto(staged, path string) error {
	if err := s.removeSidecar(path); err != nil {
		return err
	}
	err := s.disk.rename(staged, path)
	if !isInUse(err) || s.disk.isLocal(filepath.Dir(path)) {
		return err
	}
	// A share refuses while another process has the file open, and an older Linux kernel removes the file before it
	// does. So this goes on even if the request is cancelled.
	for started := time.Now(); isInUse(err) && time.Since(started) < s.renamePatience; {
		time.Sleep(10 * time.Millisecond)
		err = s.disk.rename(staged, path)
	}
	if _, missing := os.Lstat(path); err != nil && errors.Is(missing, fs.ErrNotExist) {
		kept := filepath.Join(filepath.Dir(staged), "kept-"+filepath.Base(staged))
		if s.disk.rename(staged, kept) == nil {
			return fmt.Errorf("%w: the file system removed %s and would not replace it; close what has it open, "+
				"and move %s there: %s", store.ErrNotDurable, path, kept, err.Error())
		}
	}
	return err
}

func isInUse(err error) bool {
	return errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.ETXTBSY)
}

// removeSidecar comes before a change: upstream's CLI does without a sidecar, but trusts a stale one.
func (s *Store) removeSidecar(path string) error {
	err := s.disk.removeFile(path + sidecarSuffix)
	if isAbsent(err) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil
	}
	return err
}
