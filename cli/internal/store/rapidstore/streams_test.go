package rapidstore

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers/rapidserver"
)

const stream = ".pulumi/journal/project/dev/epoch/stream"

func start(t *testing.T, s store.Store, parts ...string) store.Appender {
	t.Helper()
	appender, err := s.Streams().Start(t.Context(), stream)
	require.NoError(t, err)
	t.Cleanup(func() { _ = appender.Close(t.Context()) }) // The context has ended, so this only releases it.
	for _, part := range parts {
		require.NoError(t, appender.Append(t.Context(), []byte(part)))
	}
	return appender
}

func isFinalized(bucket *rapidserver.Bucket) bool {
	object, _ := bucket.Get(stream)
	return object.Finalized
}

func isFinalize(r rapidserver.Request) bool { return r.Finalize }

func TestSizesIgnoreStaleMetadata(t *testing.T) {
	s, _ := newStore(t)
	start(t, s, "one", "two")
	attrs, err := s.(*rapidStore).bucket.Object(stream).Attrs(t.Context())
	require.NoError(t, err)
	require.Zero(t, attrs.Size)

	assert.Equal(t, "onetwo", read(t, s, stream))
	entry, err := store.Stat(t.Context(), s, stream)
	require.NoError(t, err)
	assert.EqualValues(t, 6, entry.Size)
	entries, err := s.List(t.Context(), "", store.Deep)
	require.NoError(t, err)
	assert.Equal(t, []store.Entry{entry}, entries)
}

func TestAnAppenderCarriesOnAfterALostConnection(t *testing.T) {
	// One size is buffered, one takes several messages, and one takes several flushes.
	for _, size := range []int{1, 5 << 20, 17 << 20} {
		s, bucket := newStore(t)
		appender, want := start(t, s), ""
		for i, lose := range []func(){
			func() { require.Equal(t, 1, bucket.KillStreams()) },
			func() { bucket.SetFaults(rapidserver.Faults{Before: first(isUpload, unavailable)}) },
			func() { bucket.SetFaults(rapidserver.Faults{After: first(isUpload, unavailable)}) },
		} {
			lose()
			part := strings.Repeat("abcdefg"[i:], size)[:size]
			require.NoError(t, appender.Append(t.Context(), []byte(part)))
			want += part
			require.True(t, want == read(t, s, stream), "size %d, loss %d", size, i)
		}
		bucket.KillStreams()
		require.NoError(t, appender.Close(t.Context()))
		assert.True(t, isFinalized(bucket))
	}
}

func TestAnAppenderCannotReconnectToASealedStream(t *testing.T) {
	for _, late := range []string{"late", ""} {
		s, bucket := newStore(t)
		appender := start(t, s, "kept")
		bucket.KillStreams()
		require.NoError(t, s.Streams().Seal(t.Context(), stream))
		require.ErrorIs(t, appender.Append(t.Context(), []byte(late)), store.ErrConflict)
		require.NoError(t, appender.Close(t.Context()))
		assert.Equal(t, "kept", read(t, s, stream))
	}
}

func TestSealOutlastsAnAppenderThatReconnectsDuringIt(t *testing.T) {
	s, bucket := newStore(t)
	appender := start(t, s, "one")
	bucket.KillStreams()
	// The appender takes the stream back between the sealer's takeover and its finalize.
	bucket.SetFaults(rapidserver.Faults{Before: first(isFinalize, func() error {
		return appender.Append(t.Context(), []byte("two"))
	})})
	require.NoError(t, s.Streams().Seal(t.Context(), stream))
	assert.True(t, isFinalized(bucket))
	require.ErrorIs(t, appender.Append(t.Context(), []byte("three")), store.ErrConflict)
	assert.Equal(t, "onetwo", read(t, s, stream))
}

func TestRacingSealersAllSucceedAndNoneAppends(t *testing.T) {
	s, bucket := newStore(t)
	start(t, s, "kept")
	trips := record(bucket)
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			err := s.Streams().Seal(t.Context(), stream)
			assert.True(t, isFinalized(bucket))
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.Subset(t, []string{"GetObject 0", "BidiWriteObject 0"}, trips())
	assert.Equal(t, "kept", read(t, s, stream))
}

func TestSealFailsIfItCannotFinalize(t *testing.T) {
	s, bucket := newStore(t)
	start(t, s, "kept")
	bucket.SetFaults(rapidserver.Faults{Before: first(isFinalize, unavailable)})
	require.Error(t, s.Streams().Seal(t.Context(), stream))
	require.False(t, isFinalized(bucket))
	require.NoError(t, s.Streams().Seal(t.Context(), stream))
	assert.True(t, isFinalized(bucket))
}

func TestCloseSurvivesALostReply(t *testing.T) {
	s, bucket := newStore(t)
	appender := start(t, s, "kept")
	bucket.SetFaults(rapidserver.Faults{After: first(isFinalize, unavailable)})
	require.NoError(t, appender.Close(t.Context()))
	assert.True(t, isFinalized(bucket))
	assert.Error(t, appender.Append(t.Context(), []byte("late")))
}

// abandon makes an append that gets no answer.
func abandon(t *testing.T, bucket *rapidserver.Bucket, appender store.Appender, data string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	bucket.SetFaults(rapidserver.Faults{Before: first(isUpload, func() error {
		cancel()
		<-t.Context().Done()
		return errUnavailable
	})})
	require.ErrorIs(t, appender.Append(ctx, []byte(data)), context.Canceled)
}

func TestAnAppendEndsWithItsContext(t *testing.T) {
	s, bucket := newStore(t)
	appender := start(t, s, "kept")
	abandon(t, bucket, appender, "unanswered")
	require.Error(t, appender.Append(t.Context(), []byte("after a gap")))
	require.NoError(t, appender.Close(t.Context()))
	assert.True(t, isFinalized(bucket))
	assert.Equal(t, "kept", read(t, s, stream))
}

func TestAFailedAppendIsStoredOnceWhenItIsRepeated(t *testing.T) {
	// One size is buffered, and one takes several messages.
	for _, size := range []int{3, 5 << 20} {
		s, bucket := newStore(t)
		appender, want := start(t, s), ""
		for i, code := range []codes.Code{codes.Unauthenticated, codes.PermissionDenied, codes.Unavailable, codes.ResourceExhausted} {
			fail := func(rapidserver.Request) error { return status.Error(code, "not now") }
			for _, faults := range []rapidserver.Faults{{Before: fail}, {After: fail}} {
				part := []byte(strings.Repeat("abcdefg"[i:], size)[:size])
				bucket.SetFaults(faults)
				for range 2 {
					err := appender.Append(t.Context(), part)
					require.Equal(t, code, status.Code(err))
					require.Equal(t, i < 2, errors.Is(err, store.ErrDenied))
					s.(store.Reconnecter).Reconnect()
				}
				require.ErrorIs(t, appender.Append(t.Context(), []byte("other data")), store.ErrRejected)
				bucket.SetFaults(rapidserver.Faults{})
				require.NoError(t, appender.Append(t.Context(), part))
				want += string(part)
			}
		}
		require.NoError(t, appender.Close(t.Context()))
		require.True(t, want == read(t, s, stream), "size %d", size)
	}
}

func TestAnAppenderResumesWithItsHandleAndNeverTakesOver(t *testing.T) {
	s, bucket := newStore(t)
	appender := start(t, s, "one")
	var refusals atomic.Int32
	bucket.SetFaults(rapidserver.Faults{Before: func(r rapidserver.Request) error {
		assert.Equal(t, r.Takeover, r.HasHandle)
		if refusals.Add(1) <= 10 {
			return errUnavailable
		}
		return nil
	}})
	for appender.Append(t.Context(), []byte("two")) != nil {
		s.(store.Reconnecter).Reconnect()
	}
	assert.Equal(t, "onetwo", read(t, s, stream))
}

func TestASealDuringAnOutageFencesTheRepeatedAppend(t *testing.T) {
	s, bucket := newStore(t)
	appender := start(t, s, "kept")
	abandon(t, bucket, appender, "late")
	require.NoError(t, s.Streams().Seal(t.Context(), stream))
	require.ErrorIs(t, appender.Append(t.Context(), []byte("late")), store.ErrConflict)
	assert.Equal(t, "kept", read(t, s, stream))
}

func TestTheLateOpeningOfAnAbandonedStreamIsNoFence(t *testing.T) {
	s, bucket := newStore(t)
	appender := start(t, s, "one")
	abandon(t, bucket, appender, "two")
	bucket.SetFaults(rapidserver.Faults{Before: first(isUpload, func() error {
		return status.Error(codes.FailedPrecondition, "A different writer has become the exclusive writer of this object.")
	})})
	require.NoError(t, appender.Append(t.Context(), []byte("two")))
	assert.Equal(t, "onetwo", read(t, s, stream))
}
