// Package transport is the network below the stores. It tells a request's deadline when bytes really move
// (flow.go), and replaces connections that may be dead without disturbing the requests on them (pool.go).
package transport

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// PingAfter is how long a multiplexed connection may be silent before it is pinged. Servers hang up on clients
	// that ping much more often.
	PingAfter = time.Minute
	// PingTimeout is long because a ping queues behind uploads. Requests have their own, shorter deadlines.
	PingTimeout = 3 * time.Minute

	// writeStep keeps the count of written bytes current while a large write blocks.
	writeStep = 32 << 10
)

var dialer = net.Dialer{
	Timeout:         30 * time.Second,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 10 * time.Second, Count: 6},
}

// Meter counts bytes that have crossed the network.
type Meter interface {
	// Moved returns how many bytes the other end has acknowledged, and how many have come from it.
	Moved() (sent, received int64)
}

// Link is a set of connections, and a Meter of them all. The zero value is ready for use.
type Link struct {
	mu     sync.Mutex
	open   map[*conn]struct{}
	closed bool
	// What connections moved before they closed.
	sent, received int64
}

// Dial adds a connection, which has TCP keepalives.
func (l *Link) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		_ = socket.Close()
		return nil, net.ErrClosed
	}
	c := &conn{Conn: socket, link: l}
	if l.open == nil {
		l.open = map[*conn]struct{}{}
	}
	l.open[c] = struct{}{}
	return c, nil
}

// Moved implements Meter.
func (l *Link) Moved() (sent, received int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sent, received = l.sent, l.received
	for c := range l.open {
		out, in := c.Moved()
		sent, received = sent+out, received+in
	}
	return sent, received
}

// Close closes every connection, and refuses new ones.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for c := range l.open {
		_ = c.Conn.Close()
	}
	l.open = nil
}

// MeterOf returns the meter of a connection that a Link dialled, through any layers of TLS, or else nil.
func MeterOf(c net.Conn) Meter {
	for {
		switch layer := c.(type) {
		case *conn:
			return layer
		case *tls.Conn:
			c = layer.NetConn()
		default:
			return nil
		}
	}
}

// conn hides its socket's other methods, through which a library could move bytes uncounted.
type conn struct {
	net.Conn
	link          *Link
	written, read atomic.Int64
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func (c *conn) Write(p []byte) (total int, err error) {
	for total < len(p) && err == nil {
		var n int
		n, err = c.Conn.Write(p[total:min(total+writeStep, len(p))])
		total += n
		c.written.Add(int64(n))
	}
	return total, err
}

// Moved leaves out what still waits in the kernel, where the kernel says. The count can dip during a write.
func (c *conn) Moved() (sent, received int64) {
	sent = c.written.Load()
	if socket, ok := c.Conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { sent -= int64(unacknowledged(int(fd))) })
		}
	}
	return max(sent, 0), c.read.Load()
}

func (c *conn) Close() error {
	l := c.link
	l.mu.Lock()
	if _, open := l.open[c]; open {
		sent, received := c.Moved()
		l.sent, l.received = l.sent+sent, l.received+received
		delete(l.open, c)
	}
	l.mu.Unlock()
	return c.Conn.Close()
}
