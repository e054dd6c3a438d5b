package filestore

import (
	"errors"
	"fmt"
	"os"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Probe tries, in an existing folder, the two things that conditional writes need of a file system: that a lock
// keeps a second holder out, and that a rename replaces a file. It cannot tell whether other machines see the lock.
// Its files show in no listing, and it removes them.
func Probe(dir string) (locking, renaming error) {
	s, err := Open(dir, 0, store.Layout{})
	if err != nil {
		return err, err
	}
	return s.probe()
}

func (s *Store) probe() (locking, renaming error) {
	s.sweep.Do(func() {})
	var paths [2]string
	for i, text := range []string{"old", "new"} {
		var err error
		if paths[i], err = s.stage(s.root, []byte(text)); err != nil {
			return classify(err), classify(err)
		}
		defer func() { _ = s.disk.removeFile(paths[i]) }()
	}
	return s.probeLocking(paths[0]), s.probeRenaming(paths[1], paths[0], "new")
}

func (s *Store) probeLocking(path string) error {
	for _, want := range []bool{true, false} {
		file, err := s.disk.open(path, os.O_RDWR)
		if err != nil {
			return classify(err)
		}
		defer file.Close()
		switch locked, err := tryLock(s.disk, file); {
		case err != nil:
			return classify(err)
		case locked && !want:
			return fmt.Errorf("%w: the file system gave one lock to two holders", store.ErrUnsupported)
		case want && !locked:
			return fmt.Errorf("%w: the file system refused to lock a file that nobody else has open", store.ErrUnsupported)
		}
	}
	return nil
}

func (s *Store) probeRenaming(from, to, want string) error {
	if err := s.disk.rename(from, to); err != nil {
		return classify(err)
	}
	data, err := os.ReadFile(to)
	if err == nil && string(data) != want {
		err = errors.New("a file kept its old bytes after another was renamed over it")
	}
	return err
}
