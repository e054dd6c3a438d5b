package transport

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
)

const ever = time.Minute

func TestBytesInTheKernelHaveNotLeft(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	var link Link
	defer link.Close()
	client, err := link.Dial(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err := listener.Accept()
	require.NoError(t, err)
	defer server.Close()

	written := 0
	for written == 0 {
		require.NoError(t, client.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		written, _ = client.Write(make([]byte, 64<<20))
	}
	sent, _ := link.Moved()
	if written > 1<<20 { // Less might all fit in the receiver's buffer.
		assert.Less(t, sent, int64(written))
	}

	_, err = io.CopyN(io.Discard, server, int64(written))
	require.NoError(t, err)
	assert.Eventually(t, func() bool {
		sent, _ := link.Moved()
		return sent == int64(written)
	}, ever, time.Millisecond)
}

type fakeMeter struct{ sent, received atomic.Int64 }

func (m *fakeMeter) Moved() (int64, int64) { return m.sent.Load(), m.received.Load() }

func TestAFlowReportsBulkAndItsOwnBytesOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var meter fakeMeter
		var watcher storetest.Watcher
		flow := Follow(store.Watch(t.Context(), &watcher), &meter, 100_000)
		time.Sleep(lookEvery / 2) // Or a look and a movement would race for the same instant.
		pass := func(seconds int, sent, received int64) {
			for range seconds {
				meter.sent.Add(sent)
				meter.received.Add(received)
				time.Sleep(time.Second)
			}
		}
		pass(60, 1000, 1000)
		assert.Zero(t, watcher.SentBytes.Load()+watcher.Moves.Load(), "small talk is not progress")
		pass(10, 6000, 0)
		assert.InDelta(t, 60_000, watcher.SentBytes.Load(), bulk)
		pass(10, 50_000, 0)
		assert.EqualValues(t, 100_000, watcher.SentBytes.Load())

		moves := watcher.Moves.Load()
		pass(5, 0, 50_000)
		flow.Stop()
		pass(5, 0, 50_000)
		assert.Equal(t, moves+5, watcher.Moves.Load())
	})
}

func TestReconnectSparesRunningRequests(t *testing.T) {
	for _, protocol := range []int{1, 2} {
		var closed atomic.Int32
		proceed := make(chan struct{})
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Client", r.RemoteAddr)
			w.(http.Flusher).Flush()
			if r.URL.Path == "/slow" {
				<-proceed
			}
			_, _ = io.Copy(w, bytes.NewBufferString("whole"))
		}))
		server.EnableHTTP2 = protocol == 2
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				closed.Add(1)
			}
		}
		server.StartTLS()
		defer server.Close()
		h := NewHTTP(func(tune func(*http.Transport)) Send {
			standard := Standard()
			standard.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
			tune(standard)
			return standard.RoundTrip
		})
		get := func(path string) (finish func() (client string)) {
			response, err := (&http.Client{Transport: h}).Get(server.URL + path) //nolint:bodyclose // finish does.
			require.NoError(t, err)
			require.Equal(t, protocol, response.ProtoMajor)
			return func() string {
				defer response.Body.Close()
				body, err := io.ReadAll(response.Body)
				require.NoError(t, err)
				require.Equal(t, "whole", string(body))
				return response.Header.Get("Client")
			}
		}

		slow := get("/slow")
		before := get("/")()
		h.Reconnect()
		assert.NotEqual(t, before, get("/")())
		close(proceed)
		old := map[string]bool{before: true, slow(): true}
		assert.Eventually(t, func() bool { return int(closed.Load()) == len(old) }, ever, time.Millisecond)
	}
}

func TestATunnelKeepsTheServersFirstBytes(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "127.0.0.1:1" || r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nhello")
			conn.Close()
		}
	}))
	defer proxy.Close()
	var link Link
	defer link.Close()
	through := &url.URL{Host: proxy.Listener.Addr().String(), User: url.UserPassword("me", "pw")}
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := link.tunnel(ctx, through, "127.0.0.1:1")
	cancel()
	require.NoError(t, err)
	greeting, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "hello", string(greeting))

	through.User = url.UserPassword("me", "SECRET")
	_, err = link.tunnel(t.Context(), through, "127.0.0.1:1")
	require.ErrorContains(t, err, "HTTP 407")
	assert.NotContains(t, err.Error(), "SECRET")
}
