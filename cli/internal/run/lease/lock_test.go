package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const folder = "locks/dev/"

var errDown = errors.New("the store is down")

// link is one process's view of a store.
type link struct {
	store.Store
	// skew is how far the store's clock is ahead of this process's.
	skew time.Duration
	// down fails each replace, and deaf fails it after it has landed.
	down, deaf atomic.Bool
	// beforeReplace may block.
	beforeReplace func()
}

func (l *link) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	entries, err := l.Store.List(ctx, prefix, depth)
	for i := range entries {
		entries[i].ModTime = entries[i].ModTime.Add(l.skew)
	}
	return entries, err
}

// Replace counts a key that already holds the bytes as written, as the layer below a real lock does.
func (l *link) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	if l.beforeReplace != nil {
		l.beforeReplace()
	}
	if l.down.Load() {
		return "", errDown
	}
	version, err := l.Store.Replace(ctx, key, data, current)
	if found, readErr := l.Read(ctx, key); readErr == nil && string(found.Data) == string(data) {
		version, err = found.Version, nil
	}
	if l.deaf.Load() {
		return "", errDown
	}
	return version, err
}

func (l *link) Probe(ctx context.Context, probe store.Probe) (store.Answer, error) {
	return probe.Send(ctx, l.Store)
}

func newLock(s store.Store, name string, timeout time.Duration) Lock {
	return Lock{
		Store: s, Once: s, Failures: func() int64 { return 0 },
		Key: folder + name + ".json", Lease: time.Minute, Timeout: timeout, TimeoutSetting: "TIMEOUT",
		Locate: func(key string) string { return "mem://" + key }, Notify: func(string) {},
		Persevere: func(func(context.Context) error) func() { return func() {} },
	}
}

func acquire(t *testing.T, lock Lock) *Held {
	t.Helper()
	held, err := lock.Acquire(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, held.Release(context.Background())) })
	return held
}

func keys(t *testing.T, s store.Store) (keys []string) {
	t.Helper()
	entries, err := s.List(t.Context(), folder, store.Deep)
	require.NoError(t, err)
	for _, entry := range entries {
		keys = append(keys, entry.Key)
	}
	return keys
}

// withEachSkew runs a test in a bubble, on a store whose versions repeat with their bytes.
func withEachSkew(t *testing.T, test func(*testing.T, store.Store, time.Duration)) {
	for _, skew := range []time.Duration{0, -48 * time.Hour, 48 * time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, memstore.New(memstore.ContentHashes()), skew) })
		})
	}
}

func TestAHeldLockFailsAtOnceAndSaysWhetherItIsRenewed(t *testing.T) {
	withEachSkew(t, func(t *testing.T, s store.Store, skew time.Duration) {
		holder := &link{Store: s}
		acquire(t, newLock(holder, "holder", 0))
		for _, want := range []string{"its holder still renews it", "its holder no longer renews it"} {
			time.Sleep(10 * time.Minute)
			started := time.Now()
			_, err := newLock(&link{Store: s, skew: skew}, "other", 0).Acquire(t.Context())
			assert.ErrorContains(t, err, "the stack is currently locked by 1 lock(s)")
			assert.ErrorContains(t, err, "mem://locks/dev/holder.json: created by ")
			assert.ErrorContains(t, err, want)
			assert.ErrorContains(t, err, "set TIMEOUT=10m")
			assert.Zero(t, time.Since(started))
			assert.Equal(t, []string{folder + "holder.json"}, keys(t, s))
			holder.down.Store(true)
		}
	})
}

func TestARenewedLeaseIsNeverTaken(t *testing.T) {
	withEachSkew(t, func(t *testing.T, s store.Store, skew time.Duration) {
		held := acquire(t, newLock(s, "holder", 0))
		started := time.Now()
		_, err := newLock(&link{Store: s, skew: skew}, "waiter", time.Hour).Acquire(t.Context())
		assert.ErrorContains(t, err, "Gave up after waiting 1h0m0s")
		assert.InDelta(t, time.Hour, time.Since(started), float64(2*pollInterval))
		assert.NoError(t, held.Check())
	})
}

func TestAnUnrenewedLeaseIsTakenOnlyAfterItWasWatched(t *testing.T) {
	withEachSkew(t, func(t *testing.T, s store.Store, skew time.Duration) {
		holder := &link{Store: s}
		held := acquire(t, newLock(holder, "holder", 0))
		holder.down.Store(true)
		time.Sleep(time.Hour)

		// The holder's lease counts, and not the waiter's.
		waiter := newLock(&link{Store: s, skew: skew}, "waiter", time.Hour)
		waiter.Lease = time.Second
		var told []string
		waiter.Notify = func(message string) { told = append(told, message) }
		started := time.Now()
		acquire(t, waiter)
		assert.GreaterOrEqual(t, time.Since(started), time.Minute)
		assert.Less(t, time.Since(started), time.Minute+4*pollInterval)
		require.Len(t, told, 3)
		assert.Contains(t, told[0], "Waiting up to 1h0m0s")
		assert.Contains(t, told[1], "next in line")
		assert.Contains(t, told[2], "Took over")

		assert.ErrorIs(t, held.Check(), errDown)
		holder.down.Store(false)
		assert.ErrorIs(t, held.Check(), ErrLost)
		require.NoError(t, held.Release(t.Context()))
		assert.Equal(t, []string{folder + "waiter.json"}, keys(t, s))
	})
}

func TestAHolderThatRenewsAtTheLastMomentKeepsItsLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memstore.New()
		holder := &link{Store: s}
		held := acquire(t, newLock(holder, "holder", 0))
		holder.down.Store(true)
		waiter := &link{Store: s, beforeReplace: func() {
			holder.down.Store(false)
			assert.NoError(t, held.Check())
		}}
		_, err := newLock(waiter, "waiter", 10*time.Minute).Acquire(t.Context())
		assert.ErrorAs(t, err, new(*HeldError))
		assert.False(t, holder.down.Load(), "the waiter never tried")
		assert.NoError(t, held.Check())
	})
}

func TestALockWithNoLeaseIsNeverTaken(t *testing.T) {
	for name, content := range map[string]string{
		"upstream's": `{"pid":7,"username":"ana","hostname":"ci","timestamp":"1999-01-01T00:00:00Z"}`,
		"empty":      "",
		"not JSON":   "held by ana",
		"zero lease": `{"pid":7,"lease":{"seconds":0}}`,
		"negative":   `{"pid":7,"lease":{"seconds":-60}}`,
		"overflow":   `{"pid":7,"lease":{"seconds":1e300}}`,
		"too large":  `{"pid":7,"lease":{"seconds":1}}` + fmt.Sprintf("%*s", maxFileSize, ""),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := memstore.New()
				require.NoError(t, s.Put(t.Context(), folder+"any name", []byte(content)))
				_, err := newLock(s, "waiter", time.Hour).Acquire(t.Context())
				assert.ErrorAs(t, err, new(*HeldError))
				assert.Equal(t, []string{folder + "any name"}, keys(t, s))
			})
		})
	}
}

func TestALockWithJournalingOffIsUpstreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &link{Store: memstore.New(), beforeReplace: func() { t.Error("a plain lock was renewed") }}
		lock := newLock(s, "holder", 0)
		lock.Lease = 0
		held := acquire(t, lock)
		time.Sleep(time.Hour)
		assert.NoError(t, held.Check())
		file, err := s.Read(t.Context(), lock.Key)
		require.NoError(t, err)
		assert.NotContains(t, string(file.Data), "lease")
	})
}

func TestAHolderLearnsOfItsLossAtTheNextRenewal(t *testing.T) {
	errReplaced := errors.New("the guard is another's")
	for want, lose := range map[error]func(store.Store, *Held) error{
		ErrLost: func(s store.Store, h *Held) error { return s.Delete(context.Background(), h.lock.Key) },
		errReplaced: func(_ store.Store, h *Held) error {
			h.OnRenewal(func(context.Context) error { return errReplaced })
			return nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := memstore.New()
			held := acquire(t, newLock(s, "holder", 0))
			require.NoError(t, lose(s, held))
			time.Sleep(21 * time.Second)
			assert.ErrorIs(t, held.Check(), want)
			held.OnRenewal(nil)
			time.Sleep(time.Hour)
			assert.ErrorIs(t, held.Check(), want, "a loss is final")
		})
	}
}

func TestAHolderOutlivesRenewalsWhoseRepliesAreLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &link{Store: memstore.New()}
		held := acquire(t, newLock(s, "holder", 0))
		s.deaf.Store(true)
		time.Sleep(59 * time.Second)
		assert.NoError(t, held.Check())
		time.Sleep(2 * time.Second)
		assert.ErrorContains(t, held.Check(), "could not be renewed in time")
		s.deaf.Store(false)
		assert.NoError(t, held.Check())
	})
}

func TestWaitingEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memstore.New()
		acquire(t, newLock(s, "holder", 0))
		errSignal := errors.New("signal")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errSignal)
		defer cancel()
		_, err := newLock(s, "waiter", time.Hour).Acquire(ctx)
		assert.ErrorIs(t, err, errSignal)
		assert.Equal(t, []string{folder + "holder.json"}, keys(t, s))
	})
}

func TestWaitersBehindADeadHolderTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memstore.New()
		require.NoError(t, s.Put(t.Context(), folder+"dead.json", newLock(s, "dead", 0).file().encode()))
		var holding, served atomic.Int64
		var waiters sync.WaitGroup
		for i := range 20 {
			waiters.Go(func() {
				held, err := newLock(s, fmt.Sprint(i), 2*time.Hour).Acquire(t.Context())
				if !assert.NoError(t, err) {
					return
				}
				assert.EqualValues(t, 1, holding.Add(1))
				time.Sleep(90 * time.Second)
				assert.NoError(t, held.Check())
				holding.Add(-1)
				served.Add(1)
				assert.NoError(t, held.Release(t.Context()))
			})
		}
		waiters.Wait()
		assert.EqualValues(t, 20, served.Load())
		assert.Empty(t, keys(t, s))
	})
}

// slowRenewals counts renewals, each of which takes a second.
type slowRenewals struct {
	store.Store
	count atomic.Int64
}

func (s *slowRenewals) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	s.count.Add(1)
	time.Sleep(time.Second)
	return s.Store.Replace(ctx, key, data, current)
}

func TestParallelStepsShareOneRenewalAfterALapse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowRenewals{Store: memstore.New()}
		held := acquire(t, newLock(s, "a", 0))
		s.count.Store(0) // The check of conditions has sent its own.
		held.renewed = held.renewed.Add(-time.Hour)
		var steps sync.WaitGroup
		for range 16 {
			steps.Go(func() { assert.NoError(t, held.Check()) })
		}
		steps.Wait()
		assert.EqualValues(t, 1, s.count.Load())
	})
}
