// Package filestore keeps objects as files, laid out as gocloud.dev's fileblob lays them out for upstream's CLI.
//
// A write goes to a staged file, which is synced and then linked or renamed into place; its folder is synced before
// the write returns. A link fails if the name is taken, which makes Create atomic. Whatever changes an existing name
// holds an advisory lock on the file there, which makes Replace atomic. A version is a hash of the bytes.
package filestore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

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

	sweep sync.Once
	// durableFolders holds the folders whose own entries, up to the root, this process has synced.
	durableFolders sync.Map
}

// Open returns the store in an existing folder, and writes nothing. New folders get folderMode, or 0777 if it is
// zero, less the umask.
func Open(root string, folderMode fs.FileMode) (*Store, error) {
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
	return &Store{root: root, folderMode: folderMode, disk: osDisk{}}, nil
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
	file, err := os.Open(path)
	if err != nil {
		return store.Object{}, s.lookupError(err)
	}
	defer file.Close()
	data, err := readFile(ctx, file)
	if err != nil {
		return store.Object{}, s.lookupError(err)
	}
	return store.Object{Data: data, Version: versionOf(data)}, nil
}

func readFile(ctx context.Context, file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return store.ReadBody(ctx, file, info.Size())
}

// Stat implements store.Stater.
func (s *Store) Stat(ctx context.Context, key string) (store.Entry, error) {
	path, err := s.locate(ctx, key)
	if err != nil {
		return store.Entry{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return store.Entry{}, s.lookupError(err)
	}
	if info.IsDir() {
		return store.Entry{}, store.ErrNotFound
	}
	return store.Entry{Key: key, Size: info.Size(), ModTime: info.ModTime()}, nil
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
	case errors.Is(err, store.ErrRejected):
		return err
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: the disk is full, so free some space and try again: %w", store.ErrRejected, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w: %w", store.ErrDenied, err)
	case errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("%w: %w", store.ErrTooLarge, err)
	case errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EISDIR),
		errors.Is(err, syscall.ELOOP):
		return fmt.Errorf("%w: %w", store.ErrRejected, err)
	}
	return err
}
