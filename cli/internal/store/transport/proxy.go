package transport

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

// DialGRPC dials as gRPC does when it is given no dialer: through the proxy that HTTPS_PROXY and NO_PROXY choose.
func (l *Link) DialGRPC(ctx context.Context, address string) (net.Conn, error) {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: address}})
	switch {
	case err != nil:
		return nil, err
	case proxy == nil:
		return l.Dial(ctx, "tcp", address)
	}
	return l.tunnel(ctx, proxy, address)
}

func (l *Link) tunnel(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	c, err := l.Dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443")))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	if err := askToConnect(c, proxy.User, address); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("connecting through the proxy %s: %w", proxy.Host, err)
	}
	return c, nil
}

func askToConnect(c net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: address}, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization",
			"Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(c); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteAtATime{c}), request) //nolint:bodyclose // It is the tunnel.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return nil
}

// byteAtATime keeps a buffer from taking the server's first bytes along with the proxy's last.
type byteAtATime struct{ io.Reader }

func (r byteAtATime) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
