package servers

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type filesServer struct{ root string }

func startFiles(context.Context) (Server, error) {
	root, err := os.MkdirTemp("", "pulumi-state-")
	if err != nil {
		return nil, err
	}
	return filesServer{root}, nil
}

func (s filesServer) NewBackend(_ context.Context, options Options) (Backend, error) {
	if options.Intercept != nil || options.Proxy != nil || options.OnRequest != nil {
		return nil, errors.New("files make no requests to intercept")
	}
	root, err := os.MkdirTemp(s.root, "backend-")
	if err != nil {
		return nil, err
	}
	return filesBackend{root}, nil
}

func (s filesServer) Stop() error { return os.RemoveAll(s.root) }

type filesBackend struct{ root string }

func (b filesBackend) URL() string   { return "file://" + b.root }
func (b filesBackend) Env() []string { return nil }
func (b filesBackend) Close() error  { return os.RemoveAll(b.root) }

// Keys leaves out sidecars and staged files, which are not objects to either CLI.
func (b filesBackend) Keys(_ context.Context, prefix string) ([]string, error) {
	var keys []string
	err := fs.WalkDir(os.DirFS(b.root), ".", func(key string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // A running CLI pruned the folder.
		}
		if err == nil && !entry.IsDir() && strings.HasPrefix(key, prefix) && !strings.HasSuffix(key, ".attrs") {
			keys = append(keys, key)
		}
		return err
	})
	slices.Sort(keys)
	return keys, err
}

func (b filesBackend) Get(_ context.Context, key string) ([]byte, error) {
	return os.ReadFile(filepath.Join(b.root, key))
}

func (b filesBackend) Put(_ context.Context, key string, data []byte) error {
	path := filepath.Join(b.root, key)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	staged := path + ".staged.attrs"
	if err := os.WriteFile(staged, data, 0o666); err != nil {
		return err
	}
	return os.Rename(staged, path)
}

func (b filesBackend) Delete(_ context.Context, key string) error {
	path := filepath.Join(b.root, key)
	return errors.Join(os.RemoveAll(path), os.RemoveAll(path+".attrs"))
}
