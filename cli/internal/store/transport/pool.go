package transport

import "sync"

// Pool holds a library's client, with the connections that it keeps, and can start afresh with another.
type Pool[Client any] struct {
	open  func(*Link) (Client, error)
	close func(Client)

	// opening is held while a client is made, which Reconnect must not wait for.
	opening sync.Mutex
	mu      sync.Mutex
	current *generation[Client]
}

type generation[Client any] struct {
	client Client
	link   Link
	// users counts the requests, and the pool itself while this generation is current.
	users int
}

// NewPool returns a pool that calls open when it needs a client, which must dial through the link. close is called
// once a replaced client's last request has ended. It may be nil.
func NewPool[Client any](open func(*Link) (Client, error), close func(Client)) *Pool[Client] {
	return &Pool[Client]{open: open, close: close}
}

// Acquire returns the current client, which stays open until release is called.
func (p *Pool[Client]) Acquire() (client Client, link *Link, release func(), err error) {
	p.opening.Lock()
	defer p.opening.Unlock()
	p.mu.Lock()
	g := p.current
	if g == nil {
		p.mu.Unlock()
		g = &generation[Client]{users: 1}
		if g.client, err = p.open(&g.link); err != nil {
			return client, nil, nil, err
		}
		p.mu.Lock()
		p.current = g
	}
	g.users++
	p.mu.Unlock()
	return g.client, &g.link, sync.OnceFunc(func() { p.release(g) }), nil
}

// Reconnect gives later requests a new client. The old connections close when their requests have ended.
func (p *Pool[Client]) Reconnect() {
	p.mu.Lock()
	g := p.current
	p.current = nil
	p.mu.Unlock()
	if g != nil {
		p.release(g)
	}
}

func (p *Pool[Client]) release(g *generation[Client]) {
	p.mu.Lock()
	g.users--
	unused := g.users == 0
	p.mu.Unlock()
	if !unused {
		return
	}
	// The sockets go first, so that nothing waits to say goodbye on a dead one.
	g.link.Close()
	if p.close != nil {
		go p.close(g.client)
	}
}
