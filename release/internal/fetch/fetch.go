// Package fetch reads a file from a URL or a path, and gives up on a server that stalls.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// patience is how long a server may send nothing.
const patience = 30 * time.Second

var errStalled = errors.New("the server stopped sending")

// A faltering server was reached, and may do better next time.
type faltering struct{ error }

func (f faltering) Unwrap() error { return f.error }

// Faltered reports whether a server was reached, and then failed, stalled or broke off.
func Faltered(err error) bool {
	_, ok := errors.AsType[faltering](err)
	return ok
}

func parse(location string) (*url.URL, bool) {
	u, err := url.Parse(location)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https")
}

func localPath(location string) string {
	if u, err := url.Parse(location); err == nil && u.Scheme == "file" {
		return u.Path
	}
	// No shell expands the tilde in a quoted value or a workflow's env.
	if rest, ok := strings.CutPrefix(location, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return location
}

// Locate returns where the file called name is, given the file itself, or a folder or mirror that holds it.
func Locate(source, name string) string {
	source = strings.TrimSpace(source)
	if u, remote := parse(source); remote {
		if strings.HasSuffix(u.Path, filepath.Ext(name)) {
			return source
		}
		return u.JoinPath(name).String()
	}
	path := localPath(source)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, name)
	}
	return path
}

// Redact drops the parts of a URL that can hold a credential.
func Redact(location string) string {
	if !strings.Contains(location, "://") {
		return location
	}
	u, err := url.Parse(location)
	if err != nil {
		return "a malformed URL"
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}

// Open starts to read location. Its errors leave the location out, for the caller to redact.
func Open(ctx context.Context, location string) (io.ReadCloser, error) {
	return open(ctx, location, patience)
}

func open(ctx context.Context, location string, patience time.Duration) (io.ReadCloser, error) {
	if _, remote := parse(location); !remote {
		f, err := os.Open(localPath(location))
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		return f, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{cancel: cancel, patience: patience, timer: time.AfterFunc(patience, func() { cancel(errStalled) })}
	// Each redirect asks for a connection of its own. For HTTPS, one is had only after the handshake.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		body.stop()
		return nil, errors.Unwrap(err)
	}
	// Some mirrors label a .tar.gz as gzip-encoded, and Go would then unpack it.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		body.stop()
		if err = errors.Unwrap(err); connected.Load() {
			err = faltering{err}
		}
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		body.stop()
		code := response.StatusCode
		err := fmt.Errorf("HTTP %d %s", code, http.StatusText(code))
		if code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests {
			err = faltering{err}
		}
		return nil, err
	}
	body.body = response.Body
	return body, nil
}

type watchedBody struct {
	body     io.ReadCloser
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.patience)
	n, err := b.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = faltering{err}
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.body.Close()
}

func (b *watchedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}

// Bytes reads all of location, up to limit bytes. It tries again after a fault of the server or the network.
func Bytes(ctx context.Context, location string, limit int64) ([]byte, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 10, MaxInterval: 3 * time.Second}
	return backoff.Retry(ctx, func() ([]byte, error) {
		data, err := readOnce(ctx, location, limit)
		if !worthRetrying(err) {
			err = backoff.Permanent(err)
		}
		return data, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(4))
}

func worthRetrying(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	_, network := errors.AsType[*net.OpError](err)
	return Faltered(err) || network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func readOnce(ctx context.Context, location string, limit int64) ([]byte, error) {
	body, err := Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return textfile.ReadAll(body, limit)
}

// IsRemote reports whether location is a web address.
func IsRemote(location string) bool {
	_, remote := parse(location)
	return remote
}
