package storetest

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

func absentKey(t *testing.T, s store.Store) {
	requireAbsent(t, s, "folder/key")
	require.Empty(t, ListKeys(t, s, "", store.Deep))
	require.Empty(t, ListKeys(t, s, "folder/", store.Shallow))

	mustCreate(t, s, "folder/key.bak", "other")
	requireAbsent(t, s, "folder/key")
}

func create(t *testing.T, s store.Store) {
	version := mustCreate(t, s, "a/b/key", "first")
	require.Equal(t, version, requireHolds(t, s, "a/b/key", "first"))

	_, err := s.Create(t.Context(), "a/b/key", []byte("second"))
	require.ErrorIs(t, err, store.ErrConflict)
	require.Equal(t, version, requireHolds(t, s, "a/b/key", "first"))

	entry, err := store.Stat(t.Context(), s, "a/b/key")
	require.NoError(t, err)
	require.Equal(t, "a/b/key", entry.Key)
	require.EqualValues(t, len("first"), entry.Size)
	require.Equal(t, version, entry.Version)

	empty := mustCreate(t, s, "empty", "")
	entry, err = store.Stat(t.Context(), s, "empty")
	require.NoError(t, err)
	require.Equal(t, empty, entry.Version)
}

func replace(t *testing.T, s store.Store) {
	ctx := t.Context()
	first := mustCreate(t, s, "key", "one")
	second, err := s.Replace(ctx, "key", []byte("two"), first)
	require.NoError(t, err)
	require.NotEqual(t, first, second)
	require.Equal(t, second, requireHolds(t, s, "key", "two"))

	for _, wrong := range []store.Version{first, ""} {
		_, err = s.Replace(ctx, "key", []byte("six"), wrong)
		require.ErrorIs(t, err, store.ErrConflict, "version %q", wrong)
		requireHolds(t, s, "key", "two")
	}

	require.NoError(t, s.Delete(ctx, "key"))
	for _, wrong := range []store.Version{second, ""} {
		_, err = s.Replace(ctx, "key", []byte("ten"), wrong)
		require.ErrorIs(t, err, store.ErrConflict, "version %q", wrong)
		requireAbsent(t, s, "key")
	}

	mustCreate(t, s, "key", "new")
	for _, wrong := range []store.Version{first, second} {
		_, err = s.Replace(ctx, "key", []byte("old"), wrong)
		require.ErrorIs(t, err, store.ErrConflict, "a version must not come back when a key is made again")
	}
}

func put(t *testing.T, s store.Store) {
	require.NoError(t, s.Put(t.Context(), "a/key", []byte("one")))
	first := requireHolds(t, s, "a/key", "one")
	require.NoError(t, s.Put(t.Context(), "a/key", []byte("two")))
	requireHolds(t, s, "a/key", "two")
	_, err := s.Replace(t.Context(), "a/key", []byte("six"), first)
	require.ErrorIs(t, err, store.ErrConflict)
}

func bytesAreOpaque(t *testing.T, s store.Store) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write([]byte(`{"version":3}`))
	require.NoError(t, errors.Join(err, zipper.Close()))

	for key, want := range map[string]string{"empty": "", "binary": "\x00\xff\r\n'\\", "dev.json.gz": zipped.String()} {
		data := []byte(want)
		_, err := s.Create(t.Context(), key, data)
		require.NoError(t, err, key)
		require.Equal(t, want, string(data))
		clear(data)
		object, err := s.Read(t.Context(), key)
		require.NoError(t, err, key)
		clear(object.Data)
		requireHolds(t, s, key, want)
	}
}

// copier is s itself if it can copy, so that a broken Copy cannot hide behind the fallback.
func copier(t *testing.T, s store.Store, existing string, version store.Version) store.Store {
	err := s.Copy(t.Context(), "copy-probe", existing, version)
	if errors.Is(err, store.ErrUnsupported) {
		return reliable.Wrap(s, patient)
	}
	require.NoError(t, err)
	require.NoError(t, s.Delete(t.Context(), "copy-probe"))
	return s
}

func copyObject(t *testing.T, s store.Store) {
	ctx := t.Context()
	first := mustCreate(t, s, "a/src", "one")
	s = copier(t, s, "a/src", first)
	require.NoError(t, s.Copy(ctx, "b/dst", "a/src", first))
	requireHolds(t, s, "b/dst", "one")
	require.Equal(t, first, requireHolds(t, s, "a/src", "one"))

	require.NoError(t, s.Put(ctx, "a/src", []byte("two")))
	require.ErrorIs(t, s.Copy(ctx, "b/dst", "a/src", first), store.ErrConflict)
	copied := requireHolds(t, s, "b/dst", "one")

	require.NoError(t, s.Copy(ctx, "b/dst", "a/src", ""))
	require.NotEqual(t, copied, requireHolds(t, s, "b/dst", "two"))

	require.ErrorIs(t, s.Copy(ctx, "b/dst", "a/absent", ""), store.ErrNotFound)
	err := s.Copy(ctx, "b/dst", "a/absent", first)
	require.True(t, errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict), "got %v", err)
	requireHolds(t, s, "b/dst", "two")
}

func deleteKeys(t *testing.T, s store.Store) {
	for _, key := range []string{"a/1", "a/2", "a/3", "a/30", "b/1"} {
		mustCreate(t, s, key, key)
	}
	require.NoError(t, s.Delete(t.Context()))
	require.NoError(t, s.Delete(t.Context(), "absent/key"))
	require.NoError(t, s.Delete(t.Context(), "a/3"))
	require.NoError(t, s.Delete(t.Context(), "a/1", "a/absent", "b/1"))
	require.Equal(t, []string{"a/2", "a/30"}, ListKeys(t, s, "", store.Deep))
	requireAbsent(t, s, "a/1")
	mustCreate(t, s, "b/1", "again")
}

func deleteVersion(t *testing.T, s store.Store) {
	ctx := t.Context()
	first := mustCreate(t, s, "key", "one")
	second, err := s.Replace(ctx, "key", []byte("two"), first)
	require.NoError(t, err)
	for _, wrong := range []store.Version{first, ""} {
		require.ErrorIs(t, s.DeleteVersion(ctx, "key", wrong), store.ErrConflict, "version %q", wrong)
		requireHolds(t, s, "key", "two")
	}
	require.NoError(t, s.DeleteVersion(ctx, "key", second))
	requireAbsent(t, s, "key")
	require.ErrorIs(t, s.DeleteVersion(ctx, "key", second), store.ErrConflict)
}

func cancellation(t *testing.T, s store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, readErr := s.Read(ctx, "key")
	_, listErr := s.List(ctx, "", store.Deep)
	_, createErr := s.Create(ctx, "key", []byte("data"))
	for _, err := range []error{readErr, listErr, createErr} {
		require.Error(t, err)
		require.NotErrorIs(t, err, store.ErrNotFound)
		require.NotErrorIs(t, err, store.ErrConflict)
	}
}

// largeObject is over the sizes at which client libraries switch to uploads in parts.
func largeObject(t *testing.T, s store.Store) {
	ctx := t.Context()
	data := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)

	stale := mustCreate(t, s, "key", "one")
	current, err := s.Replace(ctx, "key", []byte("two"), stale)
	require.NoError(t, err)
	_, err = s.Create(ctx, "key", data)
	requireRefused(t, err)
	_, err = s.Replace(ctx, "key", data, stale)
	requireRefused(t, err)
	requireHolds(t, s, "key", "two")

	version, err := s.Replace(ctx, "key", data, current)
	require.NoError(t, err)
	require.Equal(t, version, requireHolds(t, s, "key", string(data)))
	_, err = s.Replace(ctx, "key", []byte("small again"), version)
	require.NoError(t, err)
}

// requireRefused accepts a broken connection as well as ErrConflict: a server may hang up on an upload that it has
// already refused. The caller checks that nothing changed.
func requireRefused(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	require.NotErrorIs(t, err, store.ErrUnsupported)
	require.NotErrorIs(t, err, store.ErrTooLarge)
}
