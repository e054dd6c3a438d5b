package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/fileblob"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
)

const racerVariable, turns = "FILESTORE_TEST_RACE_IN", 40

func TestMain(m *testing.M) {
	if root := os.Getenv(racerVariable); root != "" {
		if err := raceIn(root); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func openTemp(t testing.TB) *Store {
	s, err := Open(t.TempDir(), 0, layout.Files(""))
	require.NoError(t, err)
	return s
}

// filesIn lists every file, whether or not it is an object, but for the lock files.
func filesIn(t *testing.T, root string) (files []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), "lock-") {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return storetest.ListsNoVersions(openTemp(t)) })
}

type noHardLinks struct{ osDisk }

func (noHardLinks) link(string, string) error { return syscall.EPERM }

type deniedHardLinks struct{ osDisk }

func (deniedHardLinks) link(string, string) error { return syscall.EACCES }

func TestAUserWhoMayNotLinkStillWrites(t *testing.T) {
	s := openTemp(t)
	s.disk = deniedHardLinks{}
	require.NoError(t, s.Put(t.Context(), "put", nil))
	_, err := s.Create(t.Context(), "created", nil)
	require.NoError(t, err)
	_, err = s.Create(t.Context(), "put", nil)
	require.ErrorIs(t, err, store.ErrConflict)
}

func TestConformanceWithoutHardLinks(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		s := openTemp(t)
		s.disk = noHardLinks{}
		return storetest.ListsNoVersions(s)
	})
}

// raceIn takes a number of slots, each the first that is free, and adds as much to a counter.
func raceIn(root string) error {
	ctx := context.Background()
	s, err := Open(root, 0, layout.Files(""))
	if err != nil {
		return err
	}
	for slot, taken := 0, 0; taken < turns; slot++ {
		if _, err := s.Create(ctx, fmt.Sprint("slots/", slot), nil); err == nil {
			taken++
		} else if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	for added := 0; added < turns; {
		counter, err := s.Read(ctx, "counter")
		if err != nil {
			return err
		}
		if _, err := s.Replace(ctx, "counter", append(counter.Data, '.'), counter.Version); err == nil {
			added++
		} else if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

func TestConditionsHoldAcrossProcesses(t *testing.T) {
	const processes = 4
	s := openTemp(t)
	require.NoError(t, s.Put(t.Context(), "counter", nil))
	var racers errgroup.Group
	for range processes {
		racer := exec.CommandContext(t.Context(), os.Args[0])
		racer.Env, racer.Stderr = append(os.Environ(), racerVariable+"="+s.root), os.Stderr
		racers.Go(racer.Run)
	}
	require.NoError(t, racers.Wait())
	counter, err := s.Read(t.Context(), "counter")
	require.NoError(t, err)
	require.Len(t, counter.Data, processes*turns)
	require.Len(t, filesIn(t, filepath.Join(s.root, "slots")), processes*turns)
}

func TestAWriteOfTheSameSizeAndTimeChangesTheVersion(t *testing.T) {
	s := openTemp(t)
	version, err := s.Create(t.Context(), "key", []byte("one"))
	require.NoError(t, err)
	entry, err := s.Stat(t.Context(), "key")
	require.NoError(t, err)
	path := filepath.Join(s.root, "key")
	require.NoError(t, errors.Join(os.WriteFile(path, []byte("two"), 0o666), os.Chtimes(path, entry.ModTime, entry.ModTime)))
	edited, err := s.Stat(t.Context(), "key")
	require.NoError(t, err)
	require.NotEqual(t, entry.Version, edited.Version)
	_, err = s.Replace(t.Context(), "key", []byte("six"), version)
	require.ErrorIs(t, err, store.ErrConflict)
}

func TestTakingTurnsWithFileblob(t *testing.T) {
	ctx := t.Context()
	s := openTemp(t)
	upstream, err := fileblob.OpenBucket(s.root, &fileblob.Options{NoTempDir: true})
	require.NoError(t, err)
	defer upstream.Close()
	tearSidecar := func() { require.NoError(t, os.WriteFile(filepath.Join(s.root, "a/key.attrs"), nil, 0o666)) }
	requireUpstreamReads := func(want string) {
		data, err := upstream.ReadAll(ctx, "a/key")
		require.NoError(t, err)
		require.Equal(t, want, string(data))
	}

	require.NoError(t, upstream.WriteAll(ctx, "a/key", []byte("theirs"), nil))
	theirs, err := os.Stat(filepath.Join(s.root, "a/key"))
	require.NoError(t, err)
	tearSidecar()
	object, err := s.Read(ctx, "a/key")
	require.NoError(t, err)
	entries, err := s.List(ctx, "", store.Deep)
	require.NoError(t, err)
	require.Len(t, entries, 1)

	_, err = s.Replace(ctx, "a/key", []byte("replaced"), object.Version)
	require.NoError(t, err)
	requireUpstreamReads("replaced")
	ours, err := os.Stat(filepath.Join(s.root, "a/key"))
	require.NoError(t, err)
	require.Equal(t, theirs.Mode(), ours.Mode())

	tearSidecar()
	require.NoError(t, s.Put(ctx, "a/key", []byte("put")))
	requireUpstreamReads("put")

	tearSidecar()
	require.NoError(t, s.Delete(ctx, "a/key"))
	require.Empty(t, filesIn(t, s.root))

	tearSidecar()
	_, err = s.Create(ctx, "a/key", []byte("created"))
	require.NoError(t, err)
	requireUpstreamReads("created")
}

func TestKeysStayInTheStateFolder(t *testing.T) {
	s := openTemp(t)
	require.NoError(t, s.Put(t.Context(), "../key", nil))
	require.Equal(t, []string{"..__0x2f__key"}, filesIn(t, s.root))
	for _, key := range []string{"", "..", "key.attrs"} {
		require.ErrorIs(t, s.Put(t.Context(), key, nil), store.ErrRejected, key)
	}
}

func TestAFolderIsNotAKey(t *testing.T) {
	s := openTemp(t)
	require.NoError(t, s.Put(t.Context(), "folder/key", nil))
	_, err := s.Read(t.Context(), "folder")
	require.ErrorIs(t, err, store.ErrNotFound)
	_, err = s.Stat(t.Context(), "folder")
	require.ErrorIs(t, err, store.ErrNotFound)
}

func TestAMissingStateFolderIsAnError(t *testing.T) {
	s := openTemp(t)
	require.NoError(t, os.Remove(s.root))
	_, err := Open(s.root, 0, layout.Files(""))
	require.ErrorIs(t, err, fs.ErrNotExist)
	storetest.RequireEveryCallFails(t, s, store.ErrRejected)
	require.NoDirExists(t, s.root)
}

func TestAbandonedStagedFilesAreHiddenAndThenRemoved(t *testing.T) {
	s := openTemp(t)
	old, oldErr := s.stage(s.scratch, nil)
	recent, recentErr := s.stage(s.scratch, nil)
	longAgo := time.Now().Add(-time.Hour)
	require.NoError(t, errors.Join(oldErr, recentErr, os.Chtimes(old, longAgo, longAgo)))
	entries, err := s.List(t.Context(), ".pulumi/", store.Shallow)
	require.NoError(t, err)
	require.Empty(t, entries)

	next, err := Open(s.root, 0, layout.Files(""))
	require.NoError(t, err)
	require.NoError(t, next.Put(t.Context(), "key", nil))
	require.NoFileExists(t, old)
	require.FileExists(t, recent)
}

func TestPruningRacesCreatesAndLeavesNoJournalFolders(t *testing.T) {
	s := openTemp(t)
	var writers errgroup.Group
	for writer := range 4 {
		writers.Go(func() (err error) {
			key := fmt.Sprintf(".pulumi/journal/project/stack/epoch%d/%d", writer%2, writer)
			for i := 0; i < 50 && err == nil; i++ {
				var version store.Version
				if version, err = s.Create(t.Context(), key, nil); err == nil {
					err = s.DeleteVersion(t.Context(), key, version)
				}
			}
			return err
		})
	}
	require.NoError(t, writers.Wait())
	left, err := os.ReadDir(filepath.Join(s.root, ".pulumi/journal"))
	require.NoError(t, err)
	require.Empty(t, left)

	// Upstream's CLI makes a folder and then writes to it, without a second try.
	require.NoError(t, errors.Join(s.Put(t.Context(), ".pulumi/locks/a/b", nil), s.Delete(t.Context(), ".pulumi/locks/a/b")))
	require.DirExists(t, filepath.Join(s.root, ".pulumi/locks/a"))
}

func BenchmarkCreate(b *testing.B) {
	s, data := openTemp(b), make([]byte, 4096)
	for i := 0; b.Loop(); i++ {
		_, err := s.Create(b.Context(), segment+strconv.Itoa(i), data)
		require.NoError(b, err)
	}
}
