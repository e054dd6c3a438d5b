package testbed

import (
	"context"
	"errors"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// Pool starts each kind of server once, when it is first needed. The zero value is ready to use.
type Pool struct {
	// Rapid configures that kind's server.
	Rapid servers.RapidOptions

	mu      sync.Mutex
	started map[servers.Kind]func() (servers.Server, error)
}

// NewBackend returns an empty backend on the pool's server of that kind.
func (p *Pool) NewBackend(ctx context.Context, kind servers.Kind, options servers.Options) (servers.Backend, error) {
	p.mu.Lock()
	if p.started == nil {
		p.started = map[servers.Kind]func() (servers.Server, error){}
	}
	if p.started[kind] == nil {
		p.started[kind] = sync.OnceValues(func() (servers.Server, error) {
			if kind == servers.Rapid {
				return servers.StartRapid(context.WithoutCancel(ctx), p.Rapid)
			}
			return servers.Start(context.WithoutCancel(ctx), kind)
		})
	}
	started := p.started[kind]
	p.mu.Unlock()

	server, err := started()
	if err != nil {
		return nil, err
	}
	return server.NewBackend(ctx, options)
}

// Stop stops every server that started.
func (p *Pool) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var failures []error
	for _, started := range p.started {
		if server, err := started(); err == nil {
			failures = append(failures, server.Stop())
		}
	}
	p.started = nil
	return errors.Join(failures...)
}
