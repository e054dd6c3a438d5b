package filestore

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
)

func TestConformanceOnShares(t *testing.T) {
	for _, model := range []string{smb, oldSMB, nfs} {
		t.Run(model, func(t *testing.T) {
			storetest.RunWithRounds(t, 3, func(t *testing.T) store.Store {
				s := openModel(t, model)
				t.Cleanup(func() {
					for _, file := range filesIn(t, s.root) {
						assert.NotContains(t, file, ".nfs")
					}
				})
				return storetest.ListsNoVersions(s)
			})
		})
	}
}

func TestAReplaceOutlastsAnotherProcessThatHasTheFileOpen(t *testing.T) {
	for _, model := range []string{smb, oldSMB} {
		s := openModel(t, model)
		version, err := s.Create(t.Context(), "key", []byte("old"))
		require.NoError(t, err)
		reader, err := s.disk.open(filepath.Join(s.root, "key"), os.O_RDONLY)
		require.NoError(t, err)
		s.disk = closeOnRefusal{s.disk, reader}
		_, err = s.Replace(t.Context(), "key", []byte("new"), version)
		require.NoError(t, err, model)
		object, err := s.Read(t.Context(), "key")
		require.NoError(t, err)
		assert.Equal(t, "new", string(object.Data))
	}
}

type closeOnRefusal struct {
	disk
	reader openFile
}

func (d closeOnRefusal) rename(from, to string) error {
	err := d.disk.rename(from, to)
	if err != nil {
		_ = d.reader.Close()
	}
	return err
}

func TestBytesAreKeptWhenAShareLosesTheirFile(t *testing.T) {
	s := openModel(t, oldSMB)
	s.renamePatience = 0
	version, err := s.Create(t.Context(), "key", []byte("old"))
	require.NoError(t, err)
	reader, err := s.disk.open(filepath.Join(s.root, "key"), os.O_RDONLY)
	require.NoError(t, err)
	defer reader.Close()
	_, err = s.Replace(t.Context(), "key", []byte("new"), version)
	require.ErrorIs(t, err, store.ErrNotDurable)
	kept := filesIn(t, s.root)
	require.Len(t, kept, 1)
	assert.ErrorContains(t, err, kept[0])
	data, err := os.ReadFile(filepath.Join(s.root, kept[0]))
	require.NoError(t, err)
	assert.Equal(t, "new", string(data))
}

// lockedAtRename notes whether a writer of an earlier release, which locks the file itself, would have to wait.
type lockedAtRename struct {
	osDisk
	err *error
}

func (lockedAtRename) isLocal(string) bool { return true }

func (d lockedAtRename) rename(from, to string) error {
	if file, err := d.open(to, os.O_RDWR); err == nil {
		*d.err = d.lock(file)
		_ = file.Close()
	}
	return os.Rename(from, to)
}

func TestEarlierReleasesAreExcludedOnALocalDisk(t *testing.T) {
	s := openTemp(t)
	var locking error
	s.disk = lockedAtRename{err: &locking}
	version, err := s.Create(t.Context(), "key", nil)
	require.NoError(t, err)
	_, err = s.Replace(t.Context(), "key", nil, version)
	require.NoError(t, err)
	assert.ErrorIs(t, locking, syscall.EWOULDBLOCK)
}

func TestEitherLockDelaysAReplaceOnlyUntilItsDeadline(t *testing.T) {
	for _, model := range []string{"", smb} {
		s := openModel(t, model)
		version, err := s.Create(t.Context(), "key", nil)
		require.NoError(t, err)
		requireWaits := func() {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			_, err = s.Replace(ctx, "key", []byte("new"), version)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		path := filepath.Join(s.root, "key")
		unlock, err := s.lockName(t.Context(), path)
		require.NoError(t, err)
		requireWaits()
		unlock()
		earlierRelease, err := s.lockFile(t.Context(), path)
		require.NoError(t, err)
		requireWaits()
		require.NoError(t, earlierRelease.Close())
	}
	assert.EqualValues(t, 9, lockNumber("any/key"), "releases must agree")
}

func TestProbeAgreesWithTheStore(t *testing.T) {
	for _, model := range []string{"", smb, oldSMB, nfs, noLocks, noReplace} {
		s := openModel(t, model)
		locking, renaming := s.probe()
		assert.Equal(t, model == noLocks, locking != nil, model)
		assert.Equal(t, model == noReplace, renaming != nil, model)
		left, err := os.ReadDir(s.root)
		require.NoError(t, err)
		assert.Empty(t, left)

		version, err := s.Create(t.Context(), "key", nil)
		require.NoError(t, err)
		_, err = s.Replace(t.Context(), "key", nil, version)
		assert.Equal(t, locking == nil && renaming == nil, err == nil, model)
		assert.Equal(t, renaming == nil, s.Put(t.Context(), "key", nil) == nil, model)
	}
}
