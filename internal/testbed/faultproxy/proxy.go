// Package faultproxy is a loopback TCP proxy that stands for a bad network between a client and a store.
//
// It knows no protocol. For the faults that are answers, the server behind it asks [Proxy.Refusal] or
// [Proxy.IsDemoted] at each request. Giving a Proxy to servers.Options sets all of that up.
package faultproxy

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Proxy leads to one server. The zero value is healthy, and ready for Start.
type Proxy struct {
	listener net.Listener
	relays   sync.WaitGroup
	up, down link
	uploaded atomic.Int64

	mu          sync.Mutex
	spell       *spell
	connections map[*connection]bool
	beforeSend  func()
	deadTried   int
	// failedOver is when the last failover ended.
	failedOver time.Time
}

// spell is the time from one change of fault to the next.
type spell struct {
	Fault
	met, ended chan struct{}
	meet       func()
}

func newSpell(fault Fault) *spell {
	s := &spell{Fault: fault, met: make(chan struct{}), ended: make(chan struct{})}
	s.meet = sync.OnceFunc(func() { close(s.met) })
	return s
}

// Start returns the address that leads to the server.
func (p *Proxy) Start(server string) (address string, err error) {
	if p.listener != nil {
		return "", errors.New("the proxy already leads to a server")
	}
	config := net.ListenConfig{Control: narrow}
	if p.listener, err = config.Listen(context.Background(), "tcp", "127.0.0.1:0"); err != nil {
		return "", err
	}
	p.spell, p.connections = newSpell(Fault{}), map[*connection]bool{}
	p.relays.Go(func() {
		for {
			client, err := p.listener.Accept()
			if err != nil {
				return
			}
			p.relays.Go(func() { p.relay(client.(*net.TCPConn), server) })
		}
	})
	return p.listener.Addr().String(), nil
}

// narrow gives connections a network's packets and window. Loopback's own would swallow a whole upload at once.
func narrow(_, _ string, socket syscall.RawConn) error {
	const packet, window = 1460, 32 << 10
	var optionErr error
	err := socket.Control(func(fd uintptr) {
		optionErr = errors.Join(
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, packet),
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, window))
	})
	return errors.Join(err, optionErr)
}

// Close resets every connection and stops listening.
func (p *Proxy) Close() {
	if p.listener == nil {
		return
	}
	p.listener.Close()
	p.Begin(Reset)
	p.relays.Wait()
}

// Begin replaces the fault. The channel is closed when a client first runs into it.
func (p *Proxy) Begin(fault Fault) (met <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spell.Fault == Failover {
		p.failedOver = time.Now()
	}
	for c := range p.connections {
		if c.isDead || fault == Reset {
			c.reset()
		}
		c.isDead = fault == DeadConnections
	}
	close(p.spell.ended)
	p.spell = newSpell(fault)
	return p.spell.met
}

// End makes the path healthy.
func (p *Proxy) End() { p.Begin(Fault{}) }

// BeforeSend has act called whenever a client has sent something, before any fault applies to it. Calls are
// concurrent, and may block or begin a fault.
func (p *Proxy) BeforeSend(act func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.beforeSend = act
}

// Refusal returns the HTTP status with which a request must now be answered, or 0 if it is to be served.
func (p *Proxy) Refusal() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spell.kind != refuse {
		return 0
	}
	p.spell.meet()
	return p.spell.amount
}

// IsDemoted reports whether a connection that was opened at that time leads to a read-only server.
func (p *Proxy) IsDemoted(opened time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spell.Fault == Failover {
		p.spell.meet()
		return true
	}
	return opened.Before(p.failedOver)
}

// Uploaded counts the bytes that have gone from clients to the server.
func (p *Proxy) Uploaded() int64 { return p.uploaded.Load() }

// Connections counts those that are open, or still hold bytes for the server.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.connections)
}

// DeadTried counts the dead connections on which a client has sent something.
func (p *Proxy) DeadTried() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.deadTried
}
