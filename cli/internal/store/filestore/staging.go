package filestore

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	stagedPrefix = "staged-"
	// abandonedAfter can be short: a writer that loses its staged file fails before it has changed anything.
	abandonedAfter = 10 * time.Minute
)

// stage writes data durably to a new file. It is named as a sidecar, so that no listing shows it wherever it is.
func (s *Store) stage(folder string, data []byte) (string, error) {
	s.sweep.Do(s.removeAbandoned)
	path := filepath.Join(folder, stagedPrefix+rand.Text()+sidecarSuffix)
	var file newFile
	err := s.inFolder(folder, func() (err error) {
		file, err = s.disk.create(path)
		return err
	})
	if err != nil {
		return "", err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		_ = s.disk.removeFile(path)
		return "", err
	}
	return path, nil
}

// removeAbandoned clears what killed processes left.
func (s *Store) removeAbandoned() {
	entries, _ := os.ReadDir(s.scratch)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), stagedPrefix) && time.Since(info.ModTime()) > abandonedAfter {
			_ = s.disk.removeFile(filepath.Join(s.scratch, entry.Name()))
		}
	}
}
