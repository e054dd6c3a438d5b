package testbed

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
)

const providerName = "testbed"

// ResourceType is the Provider's usual type. See [Kind] for the others.
const ResourceType = providerName + ":index:Thing"

// Provider is a cloud in memory. Its calls are instant unless a hook says otherwise.
type Provider struct {
	server rpcServer

	mu       sync.Mutex
	holdings holdings
	hooks    []*hook
}

// Thing is a resource that exists.
type Thing struct {
	// ID is the name at creation and a count of the things that had that name: r7-1, then r7-2.
	ID     string
	Name   string
	Inputs Values
	// Kind is empty for a ResourceType. The other kinds have ids of their own.
	Kind Kind
	// IsForeign says that AddForeign made it.
	IsForeign bool
}

type holdings struct {
	things  map[string]Thing
	created map[string]int
}

func (h holdings) clone() holdings { return holdings{maps.Clone(h.things), maps.Clone(h.created)} }

// StartProvider starts a provider that holds nothing.
func StartProvider() (*Provider, error) {
	p := &Provider{holdings: holdings{map[string]Thing{}, map[string]int{}}}
	var err error
	p.server, err = serveRPC(func(s *grpc.Server) { pulumirpc.RegisterResourceProviderServer(s, &providerService{p: p}) })
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Stop ends all calls.
func (p *Provider) Stop() { p.server.Stop() }

// Things lists what exists, sorted by id.
func (p *Provider) Things() []Thing {
	return slices.SortedFunc(maps.Values(p.snapshot().things), func(a, b Thing) int { return strings.Compare(a.ID, b.ID) })
}

// Names lists the names of what exists, sorted as State.Names is.
func (p *Provider) Names() []string {
	var names []string
	for _, thing := range p.snapshot().things {
		names = append(names, thing.Name)
	}
	slices.Sort(names)
	return names
}

// Add makes a thing behind Pulumi's back, and returns its id.
func (p *Provider) Add(name string, inputs Values) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holdings.created[name]++
	id := fmt.Sprintf("%s-%d", name, p.holdings.created[name])
	p.holdings.things[id] = Thing{ID: id, Name: name, Inputs: inputs}
	return id
}

// Change gives a thing new inputs behind Pulumi's back.
func (p *Provider) Change(id string, inputs Values) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	thing, ok := p.holdings.things[id]
	if !ok {
		return fmt.Errorf("%s does not exist", id)
	}
	thing.Inputs = inputs
	p.holdings.things[id] = thing
	return nil
}

// Remove deletes a thing behind Pulumi's back, if it exists.
func (p *Provider) Remove(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.holdings.things, id)
}

func (p *Provider) find(id string) (Thing, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	thing, ok := p.holdings.things[id]
	return thing, ok
}

func (p *Provider) snapshot() holdings {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.holdings.clone()
}

func (p *Provider) restore(from holdings) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holdings = from.clone()
}
