package filestore

import (
	"errors"
	"io"
	"io/fs"
	"os"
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
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (osDisk) open(path string, flag int) (openFile, error) { return os.OpenFile(path, flag, 0) }

func (osDisk) lock(file openFile) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

func (osDisk) link(from, to string) error                     { return os.Link(from, to) }
func (osDisk) rename(from, to string) error                   { return os.Rename(from, to) }
func (osDisk) removeFile(path string) error                   { return os.Remove(path) }
func (osDisk) makeFolder(path string, mode fs.FileMode) error { return os.Mkdir(path, mode) }
func (osDisk) removeFolder(path string) error                 { return syscall.Rmdir(path) }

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
