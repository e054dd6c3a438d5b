package pgstore

import (
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func behind(t *testing.T, proxy *faultproxy.Proxy) *url.URL {
	backend, err := server.NewBackend(t.Context(), servers.Options{Proxy: proxy})
	require.NoError(t, err)
	t.Cleanup(func() {
		proxy.Close()
		require.NoError(t, backend.Close())
	})
	u, err := url.Parse(backend.URL())
	require.NoError(t, err)
	return u
}

func TestAFailoverIsAnOutageThatNewConnectionsCure(t *testing.T) {
	var proxy faultproxy.Proxy
	s := open(t, behind(t, &proxy))
	proxy.Begin(faultproxy.Failover)
	for range 2 {
		err := s.Put(t.Context(), "key", nil)
		require.ErrorContains(t, err, "the server is read-only")
		require.NotErrorIs(t, err, store.ErrDenied)
		require.NotErrorIs(t, err, store.ErrRejected)
	}
	proxy.End()
	assert.NoError(t, s.Put(t.Context(), "key", nil))
}

func TestAFailoverMovesOnToTheNextHost(t *testing.T) {
	var first faultproxy.Proxy
	u := behind(t, &first)
	hosts := with(u, "host", "127.0.0.1,127.0.0.1", "port", u.Port()+","+server.URL().Port())
	hosts.Host = ""
	s := open(t, hosts)
	first.Begin(faultproxy.Failover)
	require.ErrorContains(t, s.Put(t.Context(), "key", nil), "the server is read-only")
	assert.NoError(t, s.Put(t.Context(), "key", nil))
}

func TestOpeningTheTableIsRetried(t *testing.T) {
	var proxy faultproxy.Proxy
	u := with(behind(t, &proxy), "table", newName(), "connect_timeout", "60")
	met := proxy.Begin(faultproxy.Reset)
	s, err := Open(t.Context(), u)
	require.NoError(t, err)
	defer s.Close()
	var watcher storetest.Watcher
	require.Error(t, s.Put(store.Watch(t.Context(), &watcher), "key", nil))
	<-met
	assert.Positive(t, watcher.Suspensions.Load(), "connect_timeout takes the deadline's place")
	time.AfterFunc(100*time.Millisecond, proxy.End)
	assert.NoError(t, reliable.Wrap(s, reliable.Options{Budget: time.Minute}).Put(t.Context(), "key", nil))
}

func TestARunsShareOfTheServer(t *testing.T) {
	for serverLimit, share := range map[int]int64{0: 2, 20: 2, 100: 3, 300: 8, 5000: 8} {
		config, err := poolConfig(newURL())
		require.NoError(t, err)
		c, err := newConnections(t.Context(), config)
		require.NoError(t, err)
		c.fit(serverLimit)
		assert.True(t, c.slots.TryAcquire(share), serverLimit)
		assert.False(t, c.slots.TryAcquire(1), serverLimit)
		require.NoError(t, c.Close())
	}
}

func TestAQuietRunKeepsAtMostTwoConnections(t *testing.T) {
	name := newName()
	s := open(t, with(newURL(), "application_name", name)).(*pgStore)
	sessions := func() string {
		return queryText(t, `SELECT count(*)::text FROM pg_stat_activity WHERE application_name = '`+name+`'`)
	}
	var burst errgroup.Group
	proceed := make(chan struct{})
	for range 2 * busyConnections {
		burst.Go(func() error {
			return s.request(t.Context(), func(*pgx.Conn) error {
				<-proceed
				return nil
			})
		})
	}
	assert.Eventually(t, func() bool { return sessions() == "8" }, time.Minute, 10*time.Millisecond)
	close(proceed)
	require.NoError(t, burst.Wait())
	assert.Eventually(t, func() bool {
		// A request that has yet to take its connection is counted as having one, so only one may be left.
		err, left := s.Put(t.Context(), "lease", nil), sessions()
		return assert.NoError(t, err) && (left == "1" || left == "2")
	}, time.Minute, 100*time.Millisecond)
}
