package transport

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// idleConnections is enough for a wave of parallel requests to find its connections again.
const idleConnections = 128

// Send makes one HTTP request.
type Send func(*http.Request) (*http.Response, error)

// HTTP is the transport of the stores that speak HTTP.
type HTTP struct{ pool *Pool[Send] }

// NewHTTP returns a transport that calls build for each new set of connections. build starts from the settings that
// its cloud's SDK would use, such as proxies and certificates, and applies tune to them.
func NewHTTP(build func(tune func(*http.Transport)) Send) *HTTP {
	return &HTTP{NewPool(func(link *Link) (Send, error) {
		return build(func(t *http.Transport) {
			t.DialContext, t.ForceAttemptHTTP2 = link.Dial, true
			t.MaxIdleConns, t.MaxIdleConnsPerHost = idleConnections, idleConnections
			t.HTTP2 = &http.HTTP2Config{SendPingTimeout: PingAfter, PingTimeout: PingTimeout}
		}), nil
	}, nil)}
}

// Standard returns a copy of Go's default transport, which honours the proxy and certificate variables.
func Standard() *http.Transport { return http.DefaultTransport.(*http.Transport).Clone() }

// Reconnect makes later requests use new connections.
func (h *HTTP) Reconnect() { h.pool.Reconnect() }

// Do is RoundTrip, under the name that the SDKs of AWS and Azure want.
func (h *HTTP) Do(request *http.Request) (*http.Response, error) { return h.RoundTrip(request) }

// RoundTrip reports progress to the request's context until the response's body is closed.
func (h *HTTP) RoundTrip(request *http.Request) (*http.Response, error) {
	send, _, release, err := h.pool.Acquire()
	if err != nil {
		return nil, err
	}
	ctx, upload := request.Context(), request.ContentLength
	if upload <= 0 && request.Body != nil && request.Body != http.NoBody {
		upload = UnknownSize
	}
	var flow atomic.Pointer[Flow]
	finish := func() {
		flow.Load().Stop()
		release()
	}
	// A redirect, or an idle connection found closed, gets another connection.
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if meter := MeterOf(got.Conn); meter != nil {
			flow.Swap(Follow(ctx, meter, upload)).Stop()
		}
	}}
	response, err := send(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		finish()
		return nil, err
	}
	response.Body = body{response.Body, finish}
	return response, nil
}

type body struct {
	io.ReadCloser
	finish func()
}

func (b body) Close() error {
	defer b.finish()
	return b.ReadCloser.Close()
}
