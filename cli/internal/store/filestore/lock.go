package filestore

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// lockFiles is how many lock files the keys share. They are never removed, so their number has to be bounded.
const lockFiles = 32

var errNoLocks = fmt.Errorf("%w: the file system has no file locks", store.ErrUnsupported)

// lockNumber goes by the name alone, so that all paths to a file agree. Every release must give the same number.
func lockNumber(path string) uint32 {
	return crc32.ChecksumIEEE([]byte(filepath.Base(path))) % lockFiles
}

// lockName keeps other writers from path until unlock is called or the process dies. The lock is on a separate file,
// because a network share cannot rename over an open one.
func (s *Store) lockName(ctx context.Context, path string) (unlock func(), err error) {
	name := filepath.Join(s.scratch, fmt.Sprintf("lock-%02d%s", lockNumber(path), sidecarSuffix))
	file, err := s.lockFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = s.inFolder(s.scratch, func() error { return s.createLockFile(name) }); err == nil {
			file, err = s.lockFile(ctx, name)
		}
	}
	switch {
	case err != nil && ctx.Err() == nil && s.disk.isLocal(s.root):
		// The disk may be full, or the folder another user's. Here all writers lock the file itself too, which is enough.
		return func() {}, nil
	case err != nil:
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}

func (s *Store) createLockFile(name string) error {
	file, err := s.disk.create(name)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	// It stays empty, and NFS lets only those lock it who may write it.
	_ = os.Chmod(name, 0o666)
	return file.Close()
}

// lockFile returns the file now at path, locked until it is closed or the process dies.
func (s *Store) lockFile(ctx context.Context, path string) (openFile, error) {
	for {
		// NFS locks only what is open for writing. Another user's file may allow just reading.
		file, err := s.disk.open(path, os.O_RDWR)
		if errors.Is(err, os.ErrPermission) {
			file, err = s.disk.open(path, os.O_RDONLY)
		}
		if err != nil {
			return nil, err
		}
		current := false
		if err = s.acquire(ctx, file); err == nil {
			current, err = isCurrent(file)
		}
		if current {
			return file, nil
		}
		_ = file.Close()
		if err != nil {
			return nil, err
		}
	}
}

// isCurrent reports false if another file has been put under the name.
func isCurrent(file openFile) (bool, error) {
	opened, err := file.Stat()
	if errors.Is(err, syscall.ESTALE) {
		return false, nil // On NFS, another machine has replaced it.
	} else if err != nil {
		return false, err
	}
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(opened, named), err
}

// acquire polls, because a blocking flock cannot be cancelled and its holder may be a stopped process.
func (s *Store) acquire(ctx context.Context, file openFile) error {
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if locked, err := tryLock(s.disk, file); locked || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func tryLock(d disk, file openFile) (locked bool, err error) {
	switch err := d.lock(file); {
	case err == nil:
		return true, nil
	// SMB says EACCES of a lock that is held.
	case errors.Is(err, syscall.EWOULDBLOCK), errors.Is(err, syscall.EINTR), errors.Is(err, syscall.EACCES):
		return false, nil
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
		return false, errNoLocks
	case errors.Is(err, syscall.EBADF):
		return false, &os.PathError{Op: "lock", Path: file.Name(), Err: os.ErrPermission}
	default:
		return false, &os.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
}

// whileAt runs change while path is locked, and its file is at the given version.
func (s *Store) whileAt(ctx context.Context, path string, version store.Version, change func() error) error {
	err := s.exclusively(ctx, path, func(file openFile) error {
		if found, err := hashFile(ctx, file); err != nil {
			return err
		} else if found != version {
			return store.ErrConflict
		}
		// Upstream's CLI takes no lock, so look once more for a file that it renamed into place during the hashing.
		if current, err := isCurrent(file); current || err != nil {
			return err
		}
		return store.ErrConflict
	}, change)
	if missing, ok := errors.AsType[lockError](err); ok && isAbsent(missing) {
		return store.ConflictIfAbsent(s.lookupError(missing))
	}
	return err
}

// whileLocked runs an unconditional change, which needs the lock only so as not to split a conditional one.
func (s *Store) whileLocked(ctx context.Context, path string, change func() error) error {
	err := s.exclusively(ctx, path, func(openFile) error { return nil }, change)
	if errors.As(err, new(lockError)) && (errors.Is(err, errNoLocks) || errors.Is(err, os.ErrPermission)) {
		return change()
	}
	return err
}

// lockError is a failure from before the change was tried.
type lockError struct{ error }

func (e lockError) Unwrap() error { return e.error }

// exclusively locks the name and then the file there, which is all that earlier releases lock. It runs check, and
// then change. On a share the file is closed between the two.
func (s *Store) exclusively(ctx context.Context, path string, check func(openFile) error, change func() error) error {
	unlock, err := s.lockName(ctx, path)
	if err != nil {
		return lockError{err}
	}
	defer unlock()
	local := s.disk.isLocal(filepath.Dir(path))
	if !local {
		// SMB also fails the reads of a locked file.
		readers := &s.readers[lockNumber(path)]
		readers.Lock()
		defer readers.Unlock()
	}
	file, err := s.lockFile(ctx, path)
	if err != nil {
		return lockError{err}
	}
	defer file.Close()
	if err := check(file); err != nil {
		return lockError{err}
	}
	if !local {
		_ = file.Close()
	}
	return change()
}
