package filestore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

// List implements store.Store. As in a bucket, a folder exists only while a key is in it. An unreadable folder is
// never an empty one: it is an error, unless a shallow listing has only to name it.
func (s *Store) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	folder, start := path.Split(keyescape.Prefix(prefix, needsEscape))
	if !filepath.IsLocal("./" + folder) {
		return nil, fmt.Errorf("%w: the prefix leaves the state folder", store.ErrRejected)
	}
	var entries []store.Entry
	names, err := s.readFolder(ctx, folder)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !strings.HasPrefix(name, start) {
			continue
		}
		_, err := s.walk(ctx, folder+name, func(entry store.Entry) bool {
			entries = append(entries, entry)
			return depth == store.Deep // One key proves a folder.
		})
		if depth == store.Shallow && errors.Is(err, store.ErrDenied) && s.isFolder(folder+name) {
			entries = append(entries, store.Entry{Key: keyescape.Unescape(folder+name) + "/"})
		} else if err != nil {
			return nil, err
		}
	}
	return store.Arrange(entries, prefix, depth), nil
}

func (s *Store) isFolder(name string) bool {
	info, err := os.Stat(filepath.Join(s.root, name))
	return err == nil && info.IsDir()
}

// walk visits the files at and below name until visit returns false. It follows symbolic links, as reads do.
func (s *Store) walk(ctx context.Context, name string, visit func(store.Entry) bool) (more bool, err error) {
	info, err := os.Stat(filepath.Join(s.root, name))
	switch {
	case isAbsent(err):
		return true, nil
	case err != nil:
		return false, classify(err)
	case !info.IsDir():
		entry := store.Entry{Key: keyescape.Unescape(name), Size: info.Size(), ModTime: info.ModTime()}
		return strings.HasSuffix(name, sidecarSuffix) || visit(entry), nil
	}
	children, err := s.readFolder(ctx, name)
	for _, child := range children {
		if more, err := s.walk(ctx, name+"/"+child, visit); !more {
			return false, err
		}
	}
	return err == nil, err
}

func (s *Store) readFolder(ctx context.Context, name string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	store.Progress(ctx, 0)
	entries, err := os.ReadDir(filepath.Join(s.root, name))
	if err != nil {
		if err = s.lookupError(err); errors.Is(err, store.ErrNotFound) {
			return nil, nil
		}
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}
