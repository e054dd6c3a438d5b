package lease

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

func TestWaitersAreServedInOrderOfArrival(t *testing.T) {
	withEachSkew(t, func(t *testing.T, s store.Store, skew time.Duration) {
		first := acquire(t, newLock(s, "holder", 0))
		names := []string{"e", "b", "d", "a", "c"}
		served := make(chan string, len(names))
		var jobs sync.WaitGroup
		for i, name := range names {
			lock := newLock(&link{Store: s, skew: skew * time.Duration(i)}, name, time.Hour)
			var told []string
			lock.Notify = func(message string) { told = append(told, message) }
			jobs.Go(func() {
				held, err := lock.Acquire(t.Context())
				if !assert.NoError(t, err) {
					return
				}
				served <- name
				time.Sleep(20 * time.Second)
				assert.NoError(t, held.Release(t.Context()))
				assert.Contains(t, told, "This job is next in line for the stack's lock.")
				if i > 0 {
					assert.Equal(t, fmt.Sprintf("This job is number %d in line for the stack's lock.", i+1), told[1])
				}
			})
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(5 * time.Minute)
		require.NoError(t, first.Release(t.Context()))
		jobs.Wait()
		for _, name := range names {
			assert.Equal(t, name, <-served)
		}
		assert.Empty(t, keys(t, s))
	})
}

func TestDeadWaitersHoldNobodyUpForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memstore.New()
		for _, name := range []string{"0000000001-a.json", "0000000002-b.json", "0000000002-c.json"} {
			require.NoError(t, s.Put(t.Context(), folder+queueName+name, nil))
		}
		started := time.Now()
		acquire(t, newLock(s, "waiter", time.Hour))
		assert.InDelta(t, ticketLease+pollInterval, time.Since(started), float64(pollInterval))
		assert.Equal(t, []string{folder + "waiter.json"}, keys(t, s))
	})
}

func TestARoleThatMayNotQueueStillWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memstore.New()
		first := acquire(t, newLock(s, "holder", 0))
		time.AfterFunc(time.Minute, func() { assert.NoError(t, first.Release(t.Context())) })
		acquire(t, newLock(intercept.Wrap(s, func(_ context.Context, r intercept.Request) intercept.Reply {
			if strings.Contains(r.Key, queueName) {
				return intercept.Reply{Err: store.ErrDenied}
			}
			return r.Send()
		}), "waiter", time.Hour))
	})
}

func TestAWaiterOutlastsAnOutageAndRobsNoLiveHolder(t *testing.T) {
	for _, fault := range []error{errDown, store.ErrDenied} {
		synctest.Test(t, func(t *testing.T) {
			var down atomic.Bool
			var failures atomic.Int64
			s := intercept.Wrap(memstore.New(), func(_ context.Context, r intercept.Request) intercept.Reply {
				if down.Load() {
					failures.Add(1)
					return intercept.Reply{Err: fault}
				}
				return r.Send()
			})
			holder := newLock(s, "holder", 0)
			holder.Lease = 9 * time.Second
			first := acquire(t, holder)
			time.AfterFunc(time.Minute, func() { down.Store(true) })
			time.AfterFunc(10*time.Minute, func() { down.Store(false) })
			time.AfterFunc(20*time.Minute, func() {
				assert.NoError(t, first.Check())
				assert.NoError(t, first.Release(t.Context()))
			})
			waiter := newLock(s, "waiter", time.Hour)
			waiter.Failures = failures.Load
			started := time.Now()
			acquire(t, waiter)
			assert.GreaterOrEqual(t, time.Since(started), 20*time.Minute)
		})
	}
}

func TestAHolderThatHasExitedHereIsReplacedAtOnce(t *testing.T) {
	for host, wait := range map[string]time.Duration{Self().Hostname: 0, "a clone of this machine": time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			if machine() == "" {
				wait = time.Minute // Without /proc, nothing is certain.
			}
			s := memstore.New()
			dead := newLock(s, "dead", 0).file()
			dead.PID, dead.Hostname = 99999999, host
			require.NoError(t, s.Put(t.Context(), folder+"dead.json", dead.encode()))
			started := time.Now()
			acquire(t, newLock(s, "waiter", time.Hour))
			assert.InDelta(t, wait, time.Since(started), float64(2*pollInterval))
		})
	}
}

func TestACancelledHolderStartsNothingAfterThreeSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memstore.New()
		held := acquire(t, newLock(s, "holder", 0))
		require.NoError(t, held.lock.Withdraw(t.Context()))
		time.Sleep(3 * time.Second)
		assert.ErrorIs(t, held.Check(), ErrLost)
	})
}
