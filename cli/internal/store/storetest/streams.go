package storetest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

func mustStart(t *testing.T, s store.Store, key string) store.Appender {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // The appender must outlive it.
	appender, err := s.Streams().Start(ctx, key)
	require.NoError(t, err)
	return appender
}

func streamAppend(t *testing.T, s store.Store) {
	ctx := t.Context()
	appender := mustStart(t, s, "log/stream")
	requireHolds(t, s, "log/stream", "")
	require.Equal(t, []string{"log/stream"}, ListKeys(t, s, "log/", store.Deep))

	want := ""
	for _, part := range []string{"one", strings.Repeat("large", 1<<20), "two"} {
		require.NoError(t, appender.Append(ctx, []byte(part)))
		want += part
		requireHolds(t, s, "log/stream", want)
	}

	_, err := s.Streams().Start(ctx, "log/stream")
	require.ErrorIs(t, err, store.ErrConflict)
	_, err = s.Create(ctx, "log/stream", []byte("object"))
	require.ErrorIs(t, err, store.ErrConflict)
	mustCreate(t, s, "log/object", "object")
	_, err = s.Streams().Start(ctx, "log/object")
	require.ErrorIs(t, err, store.ErrConflict)

	require.NoError(t, appender.Close(ctx))
	require.NoError(t, s.Streams().Seal(ctx, "log/stream"))
	requireHolds(t, s, "log/stream", want)
}

func streamSeal(t *testing.T, s store.Store) {
	ctx := t.Context()
	require.ErrorIs(t, s.Streams().Seal(ctx, "stream"), store.ErrNotFound)

	appender := mustStart(t, s, "stream")
	require.NoError(t, appender.Append(ctx, []byte("kept")))
	require.NoError(t, s.Streams().Seal(ctx, "stream"))
	require.NoError(t, s.Streams().Seal(ctx, "stream"))
	require.ErrorIs(t, appender.Append(ctx, []byte("late")), store.ErrConflict)
	_ = appender.Close(ctx)
	requireHolds(t, s, "stream", "kept")
}

func streamDelete(t *testing.T, s store.Store) {
	ctx := t.Context()
	appender := mustStart(t, s, "stream")
	require.NoError(t, appender.Append(ctx, []byte("gone")))
	require.NoError(t, s.Delete(ctx, "stream"))
	require.ErrorIs(t, appender.Append(ctx, []byte("late")), store.ErrConflict)
	_ = appender.Close(ctx)
	requireAbsent(t, s, "stream")
}

func streamSealRacesAppend(t *testing.T, s store.Store) {
	ctx := t.Context()
	for round := range rounds {
		key := fmt.Sprint("stream", round)
		appender := mustStart(t, s, key)
		require.NoError(t, appender.Append(ctx, []byte("x")))
		acknowledged := make(chan int, 1)
		go func() {
			n := 1
			for appender.Append(ctx, []byte("x")) == nil {
				n++
			}
			_ = appender.Close(ctx)
			acknowledged <- n
		}()
		require.NoError(t, s.Streams().Seal(ctx, key))
		sealed, err := s.Read(ctx, key)
		require.NoError(t, err)
		require.GreaterOrEqual(t, len(sealed.Data), <-acknowledged)
		requireHolds(t, s, key, string(sealed.Data))
	}
}

func racingStreamStarts(t *testing.T, s store.Store) {
	appenders := make([]store.Appender, racers)
	winner := soleWinner(t, race(func(racer int) (err error) {
		appenders[racer], err = s.Streams().Start(t.Context(), "stream")
		return err
	}))
	require.NoError(t, appenders[winner].Append(t.Context(), []byte("mine")))
	require.NoError(t, appenders[winner].Close(t.Context()))
	requireHolds(t, s, "stream", "mine")
}
