package servers

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
)

const anyLoopbackPort = "127.0.0.1:0"

// front is a loopback HTTP server that stands between clients and a handler.
type front struct {
	address string
	server  *http.Server
}

func startFront(next http.Handler, options Options) (*front, error) {
	listener, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return nil, err
	}
	if options.Intercept != nil {
		next = options.Intercept(next)
	}
	handler := func(w http.ResponseWriter, r *http.Request) {
		// A request is taken whole or not at all, so that a killed client's half upload reaches no emulator.
		body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
		if _, err := body.ReadFrom(r.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
		r.ContentLength, r.TransferEncoding, r.Body = int64(body.Len()), nil, io.NopCloser(body)
		if options.OnRequest != nil {
			options.OnRequest(r.ContentLength)
		}
		next.ServeHTTP(w, r)
	}
	address, err := options.route(listener.Addr().String())
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	f := &front{address, &http.Server{Handler: http.HandlerFunc(handler), ErrorLog: silentLog}}
	go func() { _ = f.server.Serve(listener) }()
	return f, nil
}

func (f *front) stop() error { return f.server.Close() }

// Tests kill clients in mid-request all the time.
var silentLog = log.New(io.Discard, "", 0)

// newRelay forwards requests to a child server. They keep their Host, which signatures cover.
func newRelay(address string) *httputil.ReverseProxy {
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	relay.Transport = &http.Transport{MaxIdleConnsPerHost: 128, DisableCompression: true}
	relay.ErrorLog = silentLog
	return relay
}
