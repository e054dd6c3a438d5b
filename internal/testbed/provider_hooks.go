package testbed

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Method is a call to the provider. A preview's Create and Update are no events.
type Method string

// The methods that make events.
const (
	Check  Method = "check"
	Diff   Method = "diff"
	Create Method = "create"
	Read   Method = "read"
	Update Method = "update"
	Delete Method = "delete"
	Cancel Method = "cancel"
	List   Method = "list"
)

// Event is one of the two moments of a call: before it takes effect, and after that but before its reply.
type Event struct {
	Method  Method
	Name    string
	IsAfter bool
}

// Match chooses events.
type Match func(Event) bool

// Before matches calls that have yet to take effect, on the named resources or on any.
func Before(method Method, names ...string) Match { return matching(method, false, names) }

// After matches calls that took effect and have yet to reply, on the named resources or on any.
func After(method Method, names ...string) Match { return matching(method, true, names) }

func matching(method Method, isAfter bool, names []string) Match {
	return func(e Event) bool {
		return e.Method == method && e.IsAfter == isAfter && (len(names) == 0 || slices.Contains(names, e.Name))
	}
}

// Changes matches both moments of every Create, Update and Delete.
func Changes(e Event) bool { return e.Method == Create || e.Method == Update || e.Method == Delete }

// Nth matches only the n-th event that match does, counting from 1.
func Nth(n int, match Match) Match {
	var count atomic.Int64
	return func(e Event) bool { return match(e) && count.Add(1) == int64(n) }
}

// From matches the n-th event that match does, counting from 1, and all later ones.
func From(n int, match Match) Match {
	var count atomic.Int64
	return func(e Event) bool { return match(e) && count.Add(1) >= int64(n) }
}

type hook struct {
	match Match
	act   func(context.Context, Event) error
}

// On runs act inside each matching call until remove is called. Calls are concurrent. An error fails the call,
// and the context ends when the CLI gives up or dies.
func (p *Provider) On(match Match, act func(context.Context, Event) error) (remove func()) {
	added := &hook{match, act}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks = append(p.hooks, added)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.hooks = slices.DeleteFunc(slices.Clone(p.hooks), func(h *hook) bool { return h == added })
	}
}

// Fail makes matching calls fail.
func (p *Provider) Fail(match Match, err error) (remove func()) {
	return p.On(match, func(context.Context, Event) error { return err })
}

// Delay makes matching calls slow.
func (p *Provider) Delay(match Match, delay time.Duration) (remove func()) {
	return p.On(match, func(ctx context.Context, _ Event) error {
		select {
		case <-time.After(delay):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// Hold blocks matching calls until the gate is opened.
func (p *Provider) Hold(match Match) *Gate {
	gate := NewGate()
	p.On(match, func(ctx context.Context, _ Event) error { return gate.Pass(ctx) })
	return gate
}

// call runs effect between the two events of a call.
func (p *Provider) call(ctx context.Context, method Method, name string, effect func() error) error {
	if err := p.emit(ctx, Event{Method: method, Name: name}); err != nil {
		return err
	}
	if err := effect(); err != nil {
		return err
	}
	return p.emit(ctx, Event{Method: method, Name: name, IsAfter: true})
}

func (p *Provider) emit(ctx context.Context, event Event) error {
	p.mu.Lock()
	hooks := p.hooks
	p.mu.Unlock()
	for _, hook := range hooks {
		if hook.match(event) {
			if err := hook.act(ctx, event); err != nil {
				return err
			}
		}
	}
	return nil
}

// Gate blocks callers until it is opened. Its Pass also serves as a Program's OnStart or OnEnd.
type Gate struct {
	reached, opened chan struct{}
	reach, open     sync.Once
	arrivals        atomic.Int64
}

// NewGate returns a closed gate.
func NewGate() *Gate { return &Gate{reached: make(chan struct{}), opened: make(chan struct{})} }

// Pass waits until the gate is open.
func (g *Gate) Pass(ctx context.Context) error {
	g.arrivals.Add(1)
	g.reach.Do(func() { close(g.reached) })
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Reached is closed once the first caller has arrived.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Arrivals counts the callers so far.
func (g *Gate) Arrivals() int { return int(g.arrivals.Load()) }

// Open lets through all callers, present and future.
func (g *Gate) Open() { g.open.Do(func() { close(g.opened) }) }
