package filestore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

var errNoLocks = fmt.Errorf("%w: the file system has no file locks", store.ErrUnsupported)

// lockFile returns the file now at path, locked until it is closed or the process dies.
func lockFile(ctx context.Context, path string) (*os.File, error) {
	for {
		// NFS locks only what is open for writing. Another user's file may allow just reading.
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if errors.Is(err, os.ErrPermission) {
			file, err = os.Open(path)
		}
		if err != nil {
			return nil, err
		}
		current, err := lockIfCurrent(ctx, file)
		if current {
			return file, nil
		}
		_ = file.Close()
		if err != nil {
			return nil, err
		}
	}
}

// lockIfCurrent reports false if the lock's last holder put another file under the name.
func lockIfCurrent(ctx context.Context, file *os.File) (bool, error) {
	if err := acquire(ctx, file); err != nil {
		return false, err
	}
	locked, err := file.Stat()
	if err != nil {
		return false, err
	}
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(locked, named), err
}

// acquire polls, because a blocking flock cannot be cancelled and its holder may be a stopped process.
func acquire(ctx context.Context, file *os.File) error {
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		switch err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return nil
		case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
			return errNoLocks
		case errors.Is(err, syscall.EBADF):
			return &os.PathError{Op: "lock", Path: file.Name(), Err: os.ErrPermission}
		case !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR):
			return &os.PathError{Op: "lock", Path: file.Name(), Err: err}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// whileAt runs change while the file at path is locked and at the given version.
func (s *Store) whileAt(ctx context.Context, path string, version store.Version, change func() error) error {
	file, err := lockFile(ctx, path)
	if err != nil {
		if isAbsent(err) {
			err = s.lookupError(err)
		}
		if errors.Is(err, store.ErrNotFound) {
			return store.ErrConflict
		}
		return err
	}
	defer file.Close()
	data, err := readFile(ctx, file)
	if err != nil {
		return err
	}
	if versionOf(data) != version {
		return store.ErrConflict
	}
	// Upstream's CLI takes no lock, so look once more for a file that it renamed into place during the hashing.
	if current, err := lockIfCurrent(ctx, file); err != nil && !isAbsent(err) {
		return err
	} else if !current {
		return store.ErrConflict
	}
	return change()
}

// whileLocked runs an unconditional change, which needs the lock only so as not to split a conditional one.
func whileLocked(ctx context.Context, path string, change func() error) error {
	file, err := lockFile(ctx, path)
	if err == nil {
		defer file.Close()
	} else if !errors.Is(err, errNoLocks) && !errors.Is(err, os.ErrPermission) {
		return err
	}
	return change()
}
