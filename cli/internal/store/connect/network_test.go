package connect

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var slowLinks = flag.Bool("slow-links", false, "use real deadlines and 0.4 Mbit/s, which takes three minutes")

// onEveryNetworkStore runs a test on each store at once, each behind its own proxy and with no retries.
func onEveryNetworkStore(t *testing.T, test func(*testing.T, store.Store, *faultproxy.Proxy)) {
	var tests errgroup.Group
	var runs []func() error
	for _, kind := range []servers.Kind{servers.S3, servers.GCS, servers.Azure, servers.Rapid, servers.Postgres} {
		proxy := &faultproxy.Proxy{}
		backend := emulated.NewWith(t, emulated.Start(t, kind), servers.Options{Proxy: proxy})
		t.Cleanup(proxy.Close)
		u, err := url.Parse(backend.URL())
		require.NoError(t, err)
		s, _, err := open(t.Context(), emulated.Mux(t, backend.URL()), target{url: u})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, s.Close()) })
		require.NoError(t, s.Put(t.Context(), "first", nil))
		runs = append(runs, func() error {
			t.Run(string(kind), func(t *testing.T) { test(t, s, proxy) })
			return nil
		})
	}
	for _, run := range runs {
		tests.Go(run)
	}
	require.NoError(t, tests.Wait())
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestOnABadNetwork(t *testing.T) {
	onEveryNetworkStore(t, func(t *testing.T, s store.Store, proxy *faultproxy.Proxy) {
		t.Run("ReconnectLeavesEveryDeadConnection", func(t *testing.T) { reconnects(t, s, proxy) })
		t.Run("TransfersReportProgress", func(t *testing.T) { reportsProgress(t, s, proxy) })
		if *slowLinks {
			t.Run("NothingThatMovesIsAborted", func(t *testing.T) { survivesSlowLinks(t, s, proxy) })
		}
	})
}

func reconnects(t *testing.T, s store.Store, proxy *faultproxy.Proxy) {
	var puts errgroup.Group
	for i := range 8 {
		puts.Go(func() error { return s.Put(t.Context(), fmt.Sprint(i), nil) })
	}
	require.NoError(t, puts.Wait())
	var appender store.Appender
	if s.Streams() != nil {
		var err error
		appender, err = s.Streams().Start(t.Context(), "stream")
		require.NoError(t, err)
	}

	proxy.Begin(faultproxy.DeadConnections)
	defer proxy.End()
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if appender != nil {
		require.ErrorIs(t, appender.Append(brief, []byte("once")), context.DeadlineExceeded)
	}
	_, err := s.Read(brief, "first")
	require.Error(t, err)

	s.(store.Reconnecter).Reconnect()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 8 {
		require.NoError(t, s.Put(ctx, "key", nil))
	}
	if appender != nil {
		require.NoError(t, appender.Append(ctx, []byte("once")))
		require.NoError(t, appender.Close(ctx))
		stream, err := s.Read(ctx, "stream")
		require.NoError(t, err)
		assert.Equal(t, "once", string(stream.Data))
	}
}

func reportsProgress(t *testing.T, s store.Store, proxy *faultproxy.Proxy) {
	data := noise(1 << 20)
	proxy.Begin(faultproxy.Throttle(8e6))
	defer proxy.End()
	var up, down, appended storetest.Watcher
	require.NoError(t, s.Put(store.Watch(t.Context(), &up), "large", data))
	assert.Positive(t, up.SentBytes.Load())
	assert.Less(t, up.SentBytes.Load(), int64(len(data))*3/2)
	_, err := s.Read(store.Watch(t.Context(), &down), "large")
	require.NoError(t, err)
	assert.Positive(t, down.Moves.Load())

	if s.Streams() != nil {
		appender, err := s.Streams().Start(t.Context(), "large stream")
		require.NoError(t, err)
		require.NoError(t, appender.Append(store.Watch(t.Context(), &appended), data))
		assert.Positive(t, appended.SentBytes.Load())
		require.NoError(t, appender.Close(t.Context()))
	}
}

func survivesSlowLinks(t *testing.T, raw store.Store, proxy *faultproxy.Proxy) {
	s := reliable.Wrap(raw, reliable.Options{MaxAttempts: 1})
	proxy.Begin(faultproxy.Throttle(0.4e6))
	defer proxy.End()
	require.NoError(t, s.Put(t.Context(), "state", noise(2_600_000)))
	_, err := s.Read(t.Context(), "state")
	require.NoError(t, err)

	proxy.Begin(faultproxy.Throttle(1e6))
	var segments errgroup.Group
	for i := range 8 {
		segments.Go(func() error { return s.Put(t.Context(), fmt.Sprint("segment", i), noise(500_000)) })
	}
	require.NoError(t, segments.Wait())
}
