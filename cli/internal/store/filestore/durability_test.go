package filestore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

// volatileDisk works on real files, and keeps beside them what a power cut would leave: a file's bytes as of its
// last sync, and a folder's entries as of its last sync.
type volatileDisk struct {
	osDisk
	// fault runs before each call that can run out of space, and may fail it.
	fault   func(call string) error
	named   map[string]*inode
	entries map[string]map[string]*inode
}

type inode struct{ written, synced string }

func newVolatile(t *testing.T) (*Store, *volatileDisk) {
	s := openTemp(t)
	d := &volatileDisk{named: map[string]*inode{}, entries: map[string]map[string]*inode{}}
	d.fault, s.disk = func(string) error { return nil }, d
	return s, d
}

type volatileFile struct {
	newFile
	disk  *volatileDisk
	inode *inode
}

func (f volatileFile) Write(data []byte) (int, error) {
	if err := f.disk.fault("write"); err != nil {
		n, _ := f.newFile.Write(data[:len(data)/2])
		return n, err
	}
	f.inode.written += string(data)
	return f.newFile.Write(data)
}

func (f volatileFile) Sync() error {
	return f.disk.call("sync", func() error {
		f.inode.synced = f.inode.written
		return nil
	})
}

func (d *volatileDisk) call(name string, do func() error) error {
	if err := d.fault(name); err != nil {
		return err
	}
	return do()
}

func (d *volatileDisk) create(path string) (file newFile, err error) {
	err = d.call("create", func() error {
		file, err = d.osDisk.create(path)
		return err
	})
	d.named[path] = &inode{}
	return volatileFile{file, d, d.named[path]}, err
}

func (d *volatileDisk) name(call string, do func(from, to string) error, from, to string) error {
	err := d.call(call, func() error { return do(from, to) })
	if err == nil {
		d.named[to] = d.named[from]
	}
	return err
}

func (d *volatileDisk) link(from, to string) error   { return d.name("link", os.Link, from, to) }
func (d *volatileDisk) rename(from, to string) error { return d.name("rename", os.Rename, from, to) }

func (d *volatileDisk) makeFolder(path string, mode fs.FileMode) error {
	err := d.call("mkdir", func() error { return os.Mkdir(path, mode) })
	if err == nil {
		d.named[path] = &inode{}
		delete(d.entries, path)
	}
	return err
}

func (d *volatileDisk) syncFolder(path string) error {
	return d.call("sync folder", func() error {
		entries, err := os.ReadDir(path)
		d.entries[path] = map[string]*inode{}
		for _, entry := range entries {
			d.entries[path][entry.Name()] = d.named[filepath.Join(path, entry.Name())]
		}
		return err
	})
}

const absent = "(absent)"

// afterPowerCut is a key's bytes if nothing that was not synced reaches the disk.
func (d *volatileDisk) afterPowerCut(root, key string) string {
	var found *inode
	for name := range strings.SplitSeq(key, "/") {
		if found = d.entries[root][name]; found == nil {
			return absent
		}
		root = filepath.Join(root, name)
	}
	return found.synced
}

const segment = ".pulumi/journal/project/stack/epoch/000001"

func TestEveryAcknowledgedChangeSurvivesAPowerCut(t *testing.T) {
	ctx := t.Context()
	s, d := newVolatile(t)
	// A file system may also persist a name early. It must never lead to bytes that are not yet synced.
	d.fault = func(string) error {
		if file := d.named[filepath.Join(s.root, segment)]; file != nil {
			require.Equal(t, file.written, file.synced)
		}
		return nil
	}
	for range 2 { // The second time, the folders have been pruned.
		version, err := s.Create(ctx, segment, []byte("created"))
		require.NoError(t, err)
		require.Equal(t, "created", d.afterPowerCut(s.root, segment))

		version, err = s.Replace(ctx, segment, []byte("replaced"), version)
		require.NoError(t, err)
		require.Equal(t, "replaced", d.afterPowerCut(s.root, segment))

		require.NoError(t, s.Copy(ctx, ".pulumi/backups/new/copy", segment, version))
		require.Equal(t, "replaced", d.afterPowerCut(s.root, ".pulumi/backups/new/copy"))

		require.NoError(t, s.DeleteVersion(ctx, segment, version))
		require.Equal(t, absent, d.afterPowerCut(s.root, segment))

		for _, data := range []string{"put", "put again"} {
			require.NoError(t, s.Put(ctx, segment, []byte(data)))
			require.Equal(t, data, d.afterPowerCut(s.root, segment))
		}
		require.NoError(t, s.Delete(ctx, segment))
		require.Equal(t, absent, d.afterPowerCut(s.root, segment))
	}
}

func TestFoldersThatAnotherProcessLeftUnsyncedAreSynced(t *testing.T) {
	s, d := newVolatile(t)
	require.NoError(t, s.makeFolders(filepath.Dir(filepath.Join(s.root, segment))))
	_, err := s.Create(t.Context(), segment, []byte("created"))
	require.NoError(t, err)
	require.Equal(t, "created", d.afterPowerCut(s.root, segment))
}

func TestAFullDiskLosesNothing(t *testing.T) {
	for _, failing := range []string{"create", "write", "sync", "mkdir", "link", "rename"} {
		t.Run(failing, func(t *testing.T) {
			s, d := newVolatile(t)
			version, err := s.Create(t.Context(), "checkpoint", []byte("old"))
			require.NoError(t, err)
			d.fault = func(call string) error { return map[string]error{failing: syscall.ENOSPC}[call] }
			if failing == "mkdir" || failing == "link" {
				_, err = s.Create(t.Context(), segment, []byte("new"))
			} else {
				_, err = s.Replace(t.Context(), "checkpoint", []byte("new"), version)
			}
			require.ErrorIs(t, err, store.ErrRejected)
			require.ErrorContains(t, err, "the disk is full")

			object, err := s.Read(t.Context(), "checkpoint")
			require.NoError(t, err)
			require.Equal(t, "old", string(object.Data))
			require.Equal(t, []string{"checkpoint"}, filesIn(t, s.root))
		})
	}
}

func TestAFailedFolderSyncIsNotAcknowledgedByReadingBack(t *testing.T) {
	s, d := newVolatile(t)
	d.fault = func(call string) error { return map[string]error{"sync folder": syscall.EIO}[call] }
	_, err := reliable.Wrap(s, reliable.Options{}).Create(t.Context(), segment, []byte("created"))
	require.ErrorIs(t, err, store.ErrNotDurable)
}

func TestAFolderOnAnotherFileSystemIsStagedInPlace(t *testing.T) {
	s := openTemp(t)
	s.disk = separateMounts{}
	require.NoError(t, errors.Join(s.Put(t.Context(), "a/key", []byte("1")), s.Put(t.Context(), "a/key", []byte("2"))))
	require.Equal(t, []string{"a/key"}, filesIn(t, s.root))
}

type separateMounts struct{ osDisk }

func (separateMounts) link(from, to string) error   { return inOneFolder(os.Link, from, to) }
func (separateMounts) rename(from, to string) error { return inOneFolder(os.Rename, from, to) }

func inOneFolder(do func(from, to string) error, from, to string) error {
	if filepath.Dir(from) != filepath.Dir(to) {
		return syscall.EXDEV
	}
	return do(from, to)
}
