package reliable_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
)

var (
	data      = []byte("data")
	errOutage = errors.New("connection refused")
)

// faulty runs a test's hook before each request. An error from it fails the request, which has no effect.
type faulty struct {
	*memstore.Store
	before func(ctx context.Context, call string) error
	calls  []string

	reconnects, reauthentications int
}

func (f *faulty) Reconnect()      { f.reconnects++ }
func (f *faulty) Reauthenticate() { f.reauthentications++ }

func (f *faulty) enter(ctx context.Context, call string) error {
	f.calls = append(f.calls, call)
	return f.before(ctx, call)
}

func (f *faulty) Read(ctx context.Context, key string) (store.Object, error) {
	if err := f.enter(ctx, "read"); err != nil {
		return store.Object{}, err
	}
	return f.Store.Read(ctx, key)
}

func (f *faulty) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	if err := f.enter(ctx, "create"); err != nil {
		return "", err
	}
	return f.Store.Create(ctx, key, data)
}

func (f *faulty) Put(ctx context.Context, key string, data []byte) error {
	if err := f.enter(ctx, "put"); err != nil {
		return err
	}
	return f.Store.Put(ctx, key, data)
}

func (f *faulty) Copy(ctx context.Context, dst, src string, version store.Version) error {
	if err := f.enter(ctx, "copy"); err != nil {
		return err
	}
	return f.Store.Copy(ctx, dst, src, version)
}

func (f *faulty) Streams() store.Streams { return faultyStreams{f.Store.Streams(), f} }

type faultyStreams struct {
	store.Streams
	faults *faulty
}

func (s faultyStreams) Start(ctx context.Context, key string) (store.Appender, error) {
	if err := s.faults.enter(ctx, "start"); err != nil {
		return nil, err
	}
	appender, err := s.Streams.Start(ctx, key)
	return faultyAppender{appender, s.faults}, err
}

type faultyAppender struct {
	store.Appender
	faults *faulty
}

func (a faultyAppender) Append(ctx context.Context, data []byte) error {
	if err := a.faults.enter(ctx, "append"); err != nil {
		return err
	}
	return a.Appender.Append(ctx, data)
}

// fail has the first requests return these results, in order.
func (f *faulty) fail(results ...error) {
	f.calls = nil
	f.before = func(ctx context.Context, _ string) error {
		if len(f.calls) > len(results) {
			return nil
		}
		return results[len(f.calls)-1]
	}
}

func (f *faulty) failAlways(err error) {
	f.calls, f.before = nil, func(context.Context, string) error { return err }
}

func hang(ctx context.Context, _ string) error { return work(ctx, 24*time.Hour) }

func work(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func timed(do func()) time.Duration {
	started := time.Now()
	do()
	return time.Since(started)
}

// scenario runs with the production options, on a fake clock.
func scenario(t *testing.T, run func(t *testing.T, s *reliable.Store, f *faulty)) {
	synctest.Test(t, func(t *testing.T) {
		f := &faulty{Store: memstore.NewWithStreams()}
		f.fail()
		run(t, reliable.Wrap(f, reliable.Options{}), f)
	})
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return reliable.Wrap(memstore.NewWithStreams(), reliable.Options{}) })
}

func TestAnOutageIsRiddenOut(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		ends := time.Now().Add(14 * time.Second)
		f.before = func(context.Context, string) error {
			if time.Now().Before(ends) {
				return errOutage
			}
			return nil
		}
		_, err := s.Create(t.Context(), "key", data)
		require.NoError(t, err)
	})
}

func TestADeadStoreGetsShortBudgetsUntilItAnswers(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		put := func() { require.Error(t, s.Put(t.Context(), "key", nil)) }
		f.failAlways(errOutage)
		require.Equal(t, 15*time.Second, timed(put))
		require.Equal(t, 3*time.Second, timed(put))
		f.before = hang
		require.Equal(t, 3*time.Second, timed(put))

		f.fail()
		_, err := s.Read(t.Context(), "key")
		require.ErrorIs(t, err, store.ErrNotFound)
		f.failAlways(errOutage)
		require.Equal(t, 15*time.Second, timed(put))
	})
}

func TestAHungWriteIsRetriedEvenPastTheBudget(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		f.before = func(ctx context.Context, call string) error {
			if len(f.calls) <= 2 {
				return hang(ctx, call)
			}
			return nil
		}
		_, err := s.Create(t.Context(), "key", data)
		require.NoError(t, err)
		require.Equal(t, []string{"create", "read", "create"}, f.calls)

		f.before = hang
		took := timed(func() { err = s.Put(t.Context(), "key", data) })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, context.Canceled)
		require.InDelta(t, 16, took.Seconds(), 1)
	})
}

func TestLargeTransfersFinishOnASlowLink(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		const size, bytesPerSecond = 10 << 20, 100 << 10
		f.before = func(ctx context.Context, _ string) error { return work(ctx, size/bytesPerSecond*time.Second) }
		require.NoError(t, s.Put(t.Context(), "key", make([]byte, size)))

		f.calls = nil
		f.before = func(ctx context.Context, _ string) error {
			_, err := store.ReadBody(ctx, &trickle{ctx, 100}, -1)
			return err
		}
		_, err := s.Read(t.Context(), "key")
		require.NoError(t, err)
		require.Len(t, f.calls, 1)
	})
}

type trickle struct {
	ctx  context.Context
	left int
}

func (r *trickle) Read([]byte) (int, error) {
	if r.left--; r.left < 0 {
		return 0, io.EOF
	}
	return 1, work(r.ctx, 5*time.Second)
}

func TestHowLongEachErrorIsRetried(t *testing.T) {
	for kind, budget := range map[error]time.Duration{
		store.ErrDenied: time.Second, store.ErrRejected: time.Second,
		store.ErrNotFound: 0, store.ErrUnsupported: 0, store.ErrTooLarge: 0, context.Canceled: 0,
	} {
		scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
			f.failAlways(kind)
			require.Equal(t, budget, timed(func() {
				_, err := s.Read(t.Context(), "key")
				require.ErrorIs(t, err, kind)
			}), kind)
		})
	}
}

func TestCancellationEndsRetries(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		f.failAlways(errOutage)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		require.Equal(t, time.Second, timed(func() { require.ErrorIs(t, s.Put(ctx, "key", data), context.Canceled) }))
	})
}

func TestAConflictNeedsProof(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		f.fail(store.ErrConflict)
		_, err := s.Create(t.Context(), "key", data)
		require.NoError(t, err, "the read-back found the key absent")
		require.Equal(t, []string{"create", "read", "create"}, f.calls)

		for _, readErr := range []error{errOutage, store.ErrDenied} {
			f.before = func(_ context.Context, call string) error { return map[string]error{"read": readErr}[call] }
			_, err = s.Create(t.Context(), "key", []byte("other"))
			require.ErrorIs(t, err, readErr)
			require.NotErrorIs(t, err, store.ErrConflict)
		}

		f.fail(errOutage)
		_, err = s.Create(t.Context(), "key", []byte("other"))
		require.ErrorIs(t, err, store.ErrConflict)
		require.Equal(t, []string{"create", "read"}, f.calls)
	})
}

func TestAVisibleWriteThatIsNotDurableFails(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		require.NoError(t, s.Put(t.Context(), "key", data))
		f.fail(store.ErrNotDurable)
		_, err := s.Create(t.Context(), "key", data)
		require.ErrorIs(t, err, store.ErrNotDurable)
	})
}

func TestARefusedCopyIsUploadedInstead(t *testing.T) {
	for _, refusal := range []error{store.ErrDenied, store.ErrUnsupported} {
		scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
			version, err := s.Create(t.Context(), "src", data)
			require.NoError(t, err)
			f.fail(refusal)
			require.Zero(t, timed(func() { require.NoError(t, s.Copy(t.Context(), "dst", "src", version)) }))
			require.ErrorIs(t, s.Copy(t.Context(), "dst", "src", "stale"), store.ErrConflict)
			require.Equal(t, []string{"copy", "read", "put", "read"}, f.calls)
			copied, err := s.Read(t.Context(), "dst")
			require.NoError(t, err)
			require.Equal(t, data, copied.Data)
		})
	}
}

func TestStartAndAppendAreRetried(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		f.fail(errOutage, nil, errOutage)
		appender, err := s.Streams().Start(t.Context(), "stream")
		require.NoError(t, err)
		require.NoError(t, appender.Append(t.Context(), data))
		require.Equal(t, []string{"start", "start", "append", "append"}, f.calls)
		f.before = hang
		require.ErrorIs(t, appender.Append(t.Context(), data), context.DeadlineExceeded)
	})
	require.Nil(t, reliable.Wrap(memstore.New(), reliable.Options{}).Streams())
}

func TestErrorsNameTheKeyAndNoCredential(t *testing.T) {
	f := &faulty{Store: memstore.New()}
	f.failAlways(fmt.Errorf(`Put "https://me:SECRET@host/dev.json?sv=1&sig=SECRET": %w`, errOutage))
	err := reliable.Wrap(f, reliable.Options{MaxAttempts: 1}).Put(t.Context(), "dev.json", data)
	require.EqualError(t, err, `put "dev.json": Put "https://host/dev.json": connection refused`)
}

func TestStats(t *testing.T) {
	scenario(t, func(t *testing.T, s *reliable.Store, f *faulty) {
		f.before = func(ctx context.Context, _ string) error { return work(ctx, time.Second) }
		require.NoError(t, errors.Join(s.Put(t.Context(), "a", data), s.Put(t.Context(), "b", data)))
		_, err := s.Read(t.Context(), "a")
		require.NoError(t, err)
		require.Equal(t, reliable.Stats{
			Usage: reliable.Usage{Requests: 3, BytesUp: 8, BytesDown: 4, Time: 3 * time.Second},
			ByOperation: map[string]reliable.Usage{
				"put":  {Requests: 2, BytesUp: 8, Time: 2 * time.Second},
				"read": {Requests: 1, BytesDown: 4, Time: time.Second},
			},
		}, s.Stats())
	})
}
