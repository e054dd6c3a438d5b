package filestore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// disk is every call that changes the file system or holds a file open, so that tests can fail each one, lose what
// was not synced, and model a network share.
type disk interface {
	create(path string) (newFile, error)
	link(from, to string) error
	rename(from, to string) error
	removeFile(path string) error
	makeFolder(path string, mode fs.FileMode) error
	removeFolder(path string) error
	syncFolder(path string) error
	open(path string, flag int) (openFile, error)
	// lock takes an exclusive lock, or fails at once.
	lock(file openFile) error
	// isLocal reports whether a file in the folder is known to be safe to replace and remove while it is open.
	isLocal(folder string) bool
}

type openFile interface {
	fs.File
	Name() string
	Fd() uintptr
}

type newFile interface {
	io.WriteCloser
	Sync() error
}

type osDisk struct{}

func (osDisk) create(path string) (newFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		handOver(path)
	}
	return file, err
}

func (osDisk) makeFolder(path string, mode fs.FileMode) error {
	err := os.Mkdir(path, mode)
	if err == nil {
		handOver(path)
	}
	return err
}

// handOver gives what root has made to the owner of the folder that it is in, who would otherwise be shut out. It holds
// the folder open, so that the one whose owner it asks for is the one whose entry it changes.
func handOver(path string) {
	if os.Geteuid() != 0 {
		return
	}
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return
	}
	defer folder.Close()
	if info, err := folder.Stat("."); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = folder.Lchown(filepath.Base(path), int(owner.Uid), int(owner.Gid)) // A share may not let root do this.
	}
}

func (osDisk) open(path string, flag int) (openFile, error) { return os.OpenFile(path, flag, 0) }

func (osDisk) lock(file openFile) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

func (osDisk) link(from, to string) error     { return os.Link(from, to) }
func (osDisk) rename(from, to string) error   { return os.Rename(from, to) }
func (osDisk) removeFile(path string) error   { return os.Remove(path) }
func (osDisk) removeFolder(path string) error { return syscall.Rmdir(path) }

// syncFolder relies on File.Sync, which on macOS also flushes the drive's own cache.
func (osDisk) syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // Some network and FUSE file systems have no such call.
	}
	return err
}
