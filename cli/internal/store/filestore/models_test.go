package filestore

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// The models differ in what they do when a file that this process has open is replaced or removed.
const (
	smb    = "smb"     // It refuses.
	oldSMB = "old-smb" // A rename removes the file, and then fails.
	nfs    = "nfs"     // It first renames the file away.
	// These two lack a feature altogether.
	noLocks   = "no-locks"
	noReplace = "no-replace"
)

// openModel opens a store whose disk acts as another file system, or with no model as itself.
func openModel(t *testing.T, model string) *Store {
	s := openTemp(t)
	if model != "" {
		s.disk = &modelDisk{model: model, opened: map[string]int{}}
	}
	return s
}

type modelDisk struct {
	osDisk
	model string

	mu     sync.Mutex
	opened map[string]int
}

type modelFile struct {
	openFile
	close func() error
}

func (f modelFile) Close() error { return f.close() }

func (d *modelDisk) isLocal(string) bool { return false }

func (d *modelDisk) open(path string, flag int) (openFile, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	file, err := d.osDisk.open(path, flag)
	if err != nil {
		return nil, err
	}
	d.opened[path]++
	return modelFile{file, sync.OnceValue(func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.opened[path]--
		return file.Close()
	})}, nil
}

func (d *modelDisk) lock(file openFile) error {
	if d.model == noLocks {
		return syscall.ENOLCK
	}
	return d.osDisk.lock(file)
}

func (d *modelDisk) link(from, to string) error {
	if d.model == smb || d.model == oldSMB {
		return syscall.EOPNOTSUPP
	}
	return d.osDisk.link(from, to)
}

func (d *modelDisk) rename(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	refusal := &os.LinkError{Op: "rename", Old: from, New: to, Err: syscall.EACCES}
	if _, err := os.Lstat(to); err == nil && d.model == noReplace {
		refusal.Err = syscall.EOPNOTSUPP
		return refusal
	}
	if d.opened[to] > 0 {
		switch d.model {
		case smb:
			return refusal
		case oldSMB:
			_ = os.Remove(to)
			return refusal
		case nfs:
			_ = renameAway(to)
		}
	}
	return os.Rename(from, to)
}

func (d *modelDisk) removeFile(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.opened[path] > 0 && d.model == smb:
		return &os.PathError{Op: "remove", Path: path, Err: syscall.EBUSY}
	case d.opened[path] > 0 && d.model == nfs:
		return renameAway(path)
	}
	return os.Remove(path)
}

// renameAway leaves the file for good, as when a client dies before it closes it, so that a test can see it.
func renameAway(path string) error {
	return os.Rename(path, filepath.Join(filepath.Dir(path), ".nfs"+rand.Text()))
}
