package lease

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

func TestTheCheckOfConditionsAddsNoRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = 100 * time.Millisecond
		slow := intercept.Wrap(memstore.New(), func(_ context.Context, r intercept.Request) intercept.Reply {
			time.Sleep(roundTrip)
			return r.Send()
		})
		started := time.Now() // The bubble's clock moves only while requests sleep.
		acquire(t, newLock(slow, "mine", 0))
		require.Equal(t, 2*roundTrip, time.Since(started), "one to write the lock, and one to list the others")
	})
}

func TestAStoreThatIgnoresConditionsEndsAWaitAndKeepsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		raw := memstore.New()
		careless := intercept.Wrap(raw, func(ctx context.Context, r intercept.Request) intercept.Reply {
			if r.Op == intercept.Create || r.Op == intercept.Replace {
				return intercept.Reply{Value: store.Version("1"), Err: raw.Put(ctx, r.Key, r.Data)}
			}
			return r.Send()
		})
		plain := newLock(careless, "plain", 0)
		plain.Lease = 0
		held := acquire(t, plain)
		time.AfterFunc(time.Minute, func() { _ = held.Release(t.Context()) })

		started := time.Now()
		_, err := newLock(careless, "mine", time.Hour).Acquire(t.Context())
		require.ErrorIs(t, err, store.ErrUnsupported)
		require.Less(t, time.Since(started), 2*time.Minute)
		require.Empty(t, keys(t, raw))
	})
}

func TestALockThatIsCancelledDuringTheCheckStaysCancelled(t *testing.T) {
	raw, cancelled := memstore.New(), false
	racing := intercept.Wrap(raw, func(ctx context.Context, r intercept.Request) intercept.Reply {
		reply := r.Send()
		if r.Op == intercept.Create && strings.HasSuffix(r.Key, "mine.json") && !cancelled {
			cancelled, reply.Err = true, raw.Delete(ctx, r.Key)
		}
		return reply
	})
	_, err := newLock(racing, "mine", 0).Acquire(t.Context())
	require.ErrorIs(t, err, ErrLost)
	require.Empty(t, keys(t, raw))
}
