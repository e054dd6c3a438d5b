package asbucket_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/asbucket"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

func TestUpstreamsCalls(t *testing.T) {
	ctx := t.Context()
	s := reliable.Wrap(memstore.New(), reliable.Options{})
	bucket := asbucket.New(s, nil)
	require.NoError(t, bucket.WriteAll(ctx, "p/dev.json", []byte("state"), nil))
	require.NoError(t, bucket.WriteAll(ctx, "p/empty", nil, nil))
	require.NoError(t, bucket.Copy(ctx, "p/old/dev.json", "p/dev.json", nil))

	for key, want := range map[string]bool{"p/dev.json": true, "p/empty": true, "p/dev": false, "p/old": false} {
		exists, err := bucket.Exists(ctx, key)
		require.NoError(t, err)
		require.Equal(t, want, exists, key)
	}
	require.Zero(t, s.Stats().BytesDown)

	data, err := bucket.ReadAll(ctx, "p/old/dev.json")
	require.NoError(t, err)
	require.Equal(t, "state", string(data))

	for delimiter, last := range map[string]string{"": "p/old/dev.json", "/": "p/old/"} {
		options := &blob.ListOptions{Prefix: "p/", Delimiter: delimiter}
		page, token, err := bucket.ListPage(ctx, blob.FirstPageToken, 2, options)
		require.NoError(t, err)
		require.Len(t, page, 2)
		page, token, err = bucket.ListPage(ctx, token, 2, options)
		require.NoError(t, err)
		require.Empty(t, token)
		require.Len(t, page, 1)
		require.Equal(t, last, page[0].Key)
		require.Equal(t, delimiter != "", page[0].IsDir)
	}

	require.NoError(t, bucket.Delete(ctx, "p/dev.json"))
	_, err = bucket.ReadAll(ctx, "p/dev.json")
	require.Equal(t, gcerrors.NotFound, gcerrors.Code(err))
	require.Equal(t, gcerrors.NotFound, gcerrors.Code(bucket.Copy(ctx, "x", "p/dev.json", nil)))
	err = bucket.WriteAll(ctx, "p/empty", []byte("other"), &blob.WriterOptions{IfNotExist: true})
	require.Equal(t, gcerrors.FailedPrecondition, gcerrors.Code(err))
	_, err = bucket.SignedURL(ctx, "p/empty", nil)
	require.Equal(t, gcerrors.Unimplemented, gcerrors.Code(err))
}

func TestAnAbandonedUploadWritesNothing(t *testing.T) {
	s := memstore.New()
	half := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("broken")))
	require.Error(t, asbucket.New(s, nil).Upload(t.Context(), "key", half, &blob.WriterOptions{ContentType: "text/plain"}))
	_, err := s.Read(t.Context(), "key")
	require.ErrorIs(t, err, store.ErrNotFound)
}

type denied struct{ store.Store }

func (denied) Put(context.Context, string, []byte) error { return store.ErrDenied }

func (denied) List(context.Context, string, store.Depth) ([]store.Entry, error) {
	return nil, store.ErrDenied
}

func TestARefusalIsNotAMissingKey(t *testing.T) {
	bucket := asbucket.New(denied{}, nil)
	_, err := bucket.Exists(t.Context(), "key")
	require.Equal(t, gcerrors.PermissionDenied, gcerrors.Code(err))
	err = bucket.WriteAll(t.Context(), "key", []byte("data"), nil)
	require.Equal(t, gcerrors.PermissionDenied, gcerrors.Code(err))
	require.ErrorIs(t, err, store.ErrDenied)
}
