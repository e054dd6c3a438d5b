package storetest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

const racers, rounds = 6, 8

// patient keeps a busy machine from looking like a hung store.
var patient = reliable.Options{Timeout: 2 * time.Minute, FirstBackoff: time.Millisecond}

func race(run func(racer int) error) []error {
	results := make([]error, racers)
	start := make(chan struct{})
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() {
			<-start
			results[i] = run(i)
		})
	}
	close(start)
	group.Wait()
	return results
}

func entrant(round, racer int) string { return fmt.Sprintf("round %d, racer %d", round, racer) }

func racingCreators(t *testing.T, s store.Store, rounds int) {
	for round := range rounds {
		key := fmt.Sprintf("race/%d/key", round)
		winner := soleWinner(t, race(func(racer int) error {
			_, err := s.Create(t.Context(), key, []byte(entrant(round, racer)))
			return err
		}))
		requireHolds(t, s, key, entrant(round, winner))
	}
}

func racingReplacers(t *testing.T, s store.Store, rounds int) {
	current := mustCreate(t, s, "key", "start")
	for round := range rounds {
		versions := make([]store.Version, racers)
		winner := soleWinner(t, race(func(racer int) (err error) {
			versions[racer], err = s.Replace(t.Context(), "key", []byte(entrant(round, racer)), current)
			return err
		}))
		current = requireHolds(t, s, "key", entrant(round, winner))
		require.Equal(t, versions[winner], current)
	}
}

// readsAreAtomic reads beside a writer: each read must be one whole write, with that write's version.
func readsAreAtomic(t *testing.T, s store.Store) {
	s = reliable.Wrap(s, patient)
	content := func(n byte) []byte { return bytes.Repeat([]byte{n}, 64<<10) }
	versions := []store.Version{mustCreate(t, s, "key", string(content(0)))}

	writer, writing := errgroup.WithContext(t.Context())
	var writeErr error
	writer.Go(func() error {
		for n := byte(1); n <= rounds && writeErr == nil; n++ {
			var version store.Version
			version, writeErr = s.Replace(t.Context(), "key", content(n), versions[n-1])
			versions = append(versions, version)
		}
		return io.EOF
	})
	var reads []store.Object
	var readErr error
	for readErr == nil && (len(reads) == 0 || writing.Err() == nil) {
		var object store.Object
		object, readErr = s.Read(t.Context(), "key")
		if last := len(reads) - 1; last < 0 || object.Version != reads[last].Version || !bytes.Equal(object.Data, reads[last].Data) {
			reads = append(reads, object)
		}
	}
	_ = writer.Wait()
	require.NoError(t, writeErr)
	require.NoError(t, readErr)
	for _, read := range reads {
		require.NotEmpty(t, read.Data)
		require.True(t, bytes.Equal(content(read.Data[0]), read.Data), "a read mixed two writes")
		require.Equal(t, versions[read.Data[0]], read.Version)
	}
}

// lossy reports an error for every conditional request that worked.
type lossy struct {
	store.Store
	reply error
}

func (l lossy) lose(err error) error {
	if err == nil {
		return l.reply
	}
	return err
}

func (l lossy) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	_, err := l.Store.Create(ctx, key, data)
	return "", l.lose(err)
}

func (l lossy) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	_, err := l.Store.Replace(ctx, key, data, current)
	return "", l.lose(err)
}

func (l lossy) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	if err := l.Store.DeleteVersion(ctx, key, current); err != nil {
		return err
	}
	return io.ErrUnexpectedEOF
}

func lostReplies(t *testing.T, s store.Store) {
	ctx := t.Context()
	for _, reply := range []error{io.ErrUnexpectedEOF, store.ErrConflict, store.ErrNotFound} {
		wrapped := reliable.Wrap(lossy{s, reply}, patient)
		first := mustCreate(t, wrapped, "key", "mine")
		require.Equal(t, first, requireHolds(t, s, "key", "mine"))
		_, err := wrapped.Create(ctx, "key", []byte("theirs"))
		require.ErrorIs(t, err, store.ErrConflict)

		second, err := wrapped.Replace(ctx, "key", []byte("next"), first)
		require.NoError(t, err)
		require.Equal(t, second, requireHolds(t, s, "key", "next"))
		_, err = wrapped.Replace(ctx, "key", []byte("late"), first)
		require.ErrorIs(t, err, store.ErrConflict)

		require.NoError(t, wrapped.DeleteVersion(ctx, "key", second))
		requireAbsent(t, s, "key")
	}
}
