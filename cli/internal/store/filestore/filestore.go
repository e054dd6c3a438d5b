// Package filestore keeps objects as files, laid out as gocloud.dev's fileblob lays them out for upstream's CLI.
//
// A write goes to a staged file, which is synced and then linked or renamed into place; its folder is synced before
// the write returns. A link fails if the name is taken, which makes Create atomic. Whatever changes an existing name
// holds an advisory lock (lock.go), which makes Replace atomic. A version is a hash of the bytes.
package filestore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

// sidecarSuffix ends the files in which fileblob keeps an object's attributes. Neither CLI lists such a file.
const sidecarSuffix = ".attrs"

// Store implements store.Store.
type Store struct {
	root       string
	folderMode fs.FileMode
	disk       disk
	layout     store.Layout
	// scratch is the folder for staged files and lock files.
	scratch string
	// renamePatience is how long a share is given to let go of a file that someone has open.
	renamePatience time.Duration

	// readers keep this process from changing a file on a share while it reads it.
	readers [lockFiles]sync.RWMutex
	sweep   sync.Once
	// durableFolders holds the folders whose own entries, up to the root, this process has synced.
	durableFolders sync.Map
}

// Open returns the store in an existing folder, and writes nothing. New folders get folderMode, or 0777 if it is
// zero, less the umask.
func Open(root string, folderMode fs.FileMode, layout store.Layout) (*Store, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory", root)
	}
	if folderMode == 0 {
		folderMode = 0o777
	}
	s := &Store{root: root, folderMode: folderMode, disk: osDisk{}, layout: layout, renamePatience: 5 * time.Second}
	if s.scratch, err = s.locate(context.Background(), layout.Scratch+"file"); err != nil {
		return nil, err
	}
	s.scratch = filepath.Dir(s.scratch)
	return s, nil
}

func needsEscape(before string, c rune, after string) bool {
	return c < ' ' || c == '/' && (after == "" || strings.HasSuffix(before, "/"))
}

// locate starts every operation on a key.
func (s *Store) locate(ctx context.Context, key string) (string, error) {
	name := strings.TrimPrefix(keyescape.Escape(key, needsEscape), "/")
	if !filepath.IsLocal(name) || strings.HasSuffix(name, sidecarSuffix) {
		return "", fmt.Errorf("%w: a key must name a file in the state folder and not end in %s",
			store.ErrRejected, sidecarSuffix)
	}
	return filepath.Join(s.root, name), ctx.Err()
}

func versionOf(data []byte) store.Version {
	sum := sha256.Sum256(data)
	return store.Version(hex.EncodeToString(sum[:]))
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, key string) (store.Object, error) {
	path, err := s.locate(ctx, key)
	if err != nil {
		return store.Object{}, err
	}
	var data []byte
	err = s.withFile(path, func(file openFile) error {
		info, err := file.Stat()
		if err == nil {
			data, err = store.ReadBody(ctx, file, info.Size())
		}
		return err
	})
	if err != nil {
		return store.Object{}, s.lookupError(err)
	}
	return store.Object{Data: data, Version: versionOf(data)}, nil
}

func (s *Store) withFile(path string, read func(openFile) error) error {
	readers := &s.readers[lockNumber(path)]
	readers.RLock()
	defer readers.RUnlock()
	file, err := s.disk.open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(file)
}

// hashFile returns a file's version without holding its bytes.
func hashFile(ctx context.Context, file openFile) (store.Version, error) {
	const step = 1 << 20
	hash := sha256.New()
	for {
		store.Progress(ctx, 0)
		if _, err := io.CopyN(hash, file, step); errors.Is(err, io.EOF) {
			return store.Version(hex.EncodeToString(hash.Sum(nil))), nil
		} else if err != nil {
			return "", err
		}
	}
}

// Stat implements store.Stater. It reads the file, since a file can change and keep its size, time and inode.
func (s *Store) Stat(ctx context.Context, key string) (store.Entry, error) {
	path, err := s.locate(ctx, key)
	if err != nil {
		return store.Entry{}, err
	}
	var info fs.FileInfo
	var version store.Version
	err = s.withFile(path, func(file openFile) (err error) {
		if info, err = file.Stat(); err == nil {
			version, err = hashFile(ctx, file)
		}
		return err
	})
	if errors.Is(err, fs.ErrPermission) {
		info, err = os.Stat(path) // A file that may not be read still exists.
	}
	switch {
	case err != nil:
		return store.Entry{}, s.lookupError(err)
	case info.IsDir():
		return store.Entry{}, store.ErrNotFound
	}
	return store.Entry{Key: key, Size: info.Size(), ModTime: info.ModTime(), Version: version}, nil
}

// Streams implements store.Store.
func (s *Store) Streams() store.Streams { return nil }

// Close implements store.Store.
func (s *Store) Close() error { return nil }

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

// lookupError reports a key as absent only while the state folder is still there.
func (s *Store) lookupError(err error) error {
	if !isAbsent(err) {
		return classify(err)
	}
	if _, err := os.Stat(s.root); err != nil {
		return fmt.Errorf("%w: the state folder is gone: %w", store.ErrRejected, err)
	}
	return store.ErrNotFound
}

func classify(err error) error {
	switch {
	case errors.Is(err, store.ErrRejected), errors.Is(err, store.ErrNotDurable):
		return err
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: the disk is full, so free some space and try again: %w", store.ErrRejected, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return store.Mark(store.ErrDenied, err)
	case errors.Is(err, errors.ErrUnsupported):
		return store.Mark(store.ErrUnsupported, err)
	case errors.Is(err, syscall.EFBIG):
		return store.Mark(store.ErrTooLarge, err)
	case errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EISDIR),
		errors.Is(err, syscall.ELOOP):
		return store.Mark(store.ErrRejected, err)
	}
	return err
}
