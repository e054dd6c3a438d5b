package faultproxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// chunkSize is small enough for connections to take fair turns on a throttled link.
const chunkSize = 4 << 10

// connection is a client's connection, and the one that carries it on to the server.
type connection struct {
	client, server *net.TCPConn
	closed         chan struct{}
	closing        sync.Once
	// isDead is guarded by the proxy's mutex.
	isDead bool
}

func (c *connection) close() {
	c.closing.Do(func() {
		c.client.Close()
		c.server.Close()
		close(c.closed)
	})
}

func (c *connection) reset() {
	_ = c.client.SetLinger(0) // It may be closed already.
	c.close()
}

func (p *Proxy) relay(client *net.TCPConn, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		client.Close()
		return
	}
	c := &connection{client: client, server: server.(*net.TCPConn), closed: make(chan struct{})}
	p.mu.Lock()
	p.connections[c] = true
	if p.spell.Fault == Reset {
		p.spell.meet()
		c.reset()
	}
	p.mu.Unlock()

	var upward sync.WaitGroup
	upward.Go(func() {
		// The server may still answer a client that has only finished sending.
		if err := p.pump(c, true); err != nil || c.server.CloseWrite() != nil {
			c.close()
		}
	})
	_ = p.pump(c, false) // Either side may hang up.
	c.close()
	upward.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.connections, c)
}

// pump carries one direction to its end. The end travels as bytes do, so a fault hides it too.
func (p *Proxy) pump(c *connection, isUpward bool) error {
	from, to := c.server, c.client
	if isUpward {
		from, to = to, from
	}
	chunk := make([]byte, chunkSize)
	for {
		size, readErr := from.Read(chunk)
		if err := p.admit(c, size, isUpward); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
		if isUpward {
			p.uploaded.Add(int64(size))
		}
		if _, err := to.Write(chunk[:size]); err != nil {
			return err
		}
	}
}

// admit returns when the fault lets a chunk pass, or with an error if it never will.
func (p *Proxy) admit(c *connection, size int, isUpward bool) error {
	isRequest := isUpward && size > 0
	p.mu.Lock()
	beforeSend := p.beforeSend
	p.mu.Unlock()
	if isRequest && beforeSend != nil {
		beforeSend()
	}

	p.mu.Lock()
	spell, isDead := p.spell, c.isDead
	if isRequest && isDead {
		p.deadTried++
	}
	p.mu.Unlock()
	if isRequest && !spell.isAnswered() {
		spell.meet()
	}

	var sent <-chan time.Time
	switch {
	case isDead:
		<-c.closed
		return net.ErrClosed
	case spell.kind == throttle && isUpward:
		sent = p.up.send(size, spell.amount)
	case spell.kind == throttle:
		sent = p.down.send(size, spell.amount)
	case spell.kind != blackHole:
		return nil
	}
	select {
	case <-sent:
	case <-spell.ended:
	case <-c.closed:
		return net.ErrClosed
	}
	return nil
}

// link is one direction of a wire that all connections share.
type link struct {
	mu sync.Mutex
	// free is when all that is queued will have been sent.
	free time.Time
}

func (l *link) send(size, bitsPerSecond int) <-chan time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); l.free.Before(now) {
		l.free = now
	}
	l.free = l.free.Add(time.Duration(8*size) * time.Second / time.Duration(bitsPerSecond))
	return time.After(time.Until(l.free))
}
