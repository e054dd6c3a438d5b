package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// seed is the stack that every run of a case starts from. It is deployed once, and then copied.
type seed struct {
	image testbed.Image
	// export is for a backend that only the CLI can reach.
	export string
}

func (b *bench) seedFor(ctx context.Context, c benchCase) (seed, error) {
	switch c.action {
	case recovering, resolving, resuming:
		return b.interruptedSeed(ctx, c)
	case looking:
		_, err := b.fleetSite(ctx, c)
		return seed{}, err
	case creating:
		c.resources = 0
	}
	if _, isKnown := b.deployed[c.resources]; !isKnown {
		deployed, err := b.deployedSeed(ctx, c)
		if err != nil {
			return seed{}, err
		}
		b.deployed[c.resources] = deployed
	}
	return b.deployed[c.resources], nil
}

func (b *bench) deployedSeed(ctx context.Context, c benchCase) (result seed, err error) {
	s, err := b.newSite(ctx, c.on(servers.Files, 0))
	if err != nil {
		return seed{}, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.Init(ctx, b.ours); err != nil {
		return seed{}, err
	}
	if c.resources > 0 {
		s.Program = c.program(0)
		if _, err := s.Run(ctx, b.ours, "up", "--parallel", "64"); err != nil {
			return seed{}, err
		}
		if b.backendURL != "" {
			export, err := s.Run(ctx, b.upstream, "stack", "export")
			if err != nil {
				return seed{}, err
			}
			result.export = export.Stdout
		}
	}
	if result.image, err = s.Capture(ctx, s.backend); err != nil {
		return seed{}, err
	}
	// Without its history, each run would first have to make a version of the seed.
	history, err := s.backend.Keys(ctx, ".pulumi/history/")
	for _, key := range history {
		if err == nil && !strings.HasSuffix(key, ".attrs") {
			result.image.Objects[key], err = s.backend.Get(ctx, key)
		}
	}
	return result, err
}

// interruptedSeed kills an update when all is created, or when all is pending.
// The case's latency applies, as it shapes the segments.
func (b *bench) interruptedSeed(ctx context.Context, c benchCase) (result seed, err error) {
	fmt.Fprintf(b.progress, "  writing a journal of %d resources\n", c.resources)
	s, err := b.newSite(ctx, c)
	if err != nil {
		return seed{}, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.Init(ctx, b.ours); err != nil {
		return seed{}, err
	}
	end := testbed.NewGate()
	s.Program = c.program(0)
	s.Program.OnEnd = end.Pass
	parallel := c.parallel
	if c.hasPendingCreates() {
		parallel = c.resources + 1
		holdCreates(s, c, end)
	}
	s.isMeasuring.Store(true)
	process, err := s.Start(ctx, b.ours, "up", "--parallel", strconv.Itoa(parallel))
	if err != nil {
		return seed{}, err
	}
	select {
	case <-end.Reached():
		process.Kill()
		process.Wait()
	case <-process.Done():
		return seed{}, fmt.Errorf("the update ended before its kill:\n%s", process.Wait())
	}
	if state, err := s.Checkpoint(ctx, s.backend); err != nil || !state.IsGuarded() {
		return seed{}, errors.Join(errors.New("the killed update left no journal"), err)
	}
	result.image, err = s.Capture(ctx, s.backend)
	maps.DeleteFunc(result.image.Objects, func(key string, _ []byte) bool { return strings.HasPrefix(key, s.LockPrefix()) })
	return result, err
}

// holdCreates lets the case's share of creates take effect and none reply. The last to be held reaches end.
func holdCreates(s *site, c benchCase, end *testbed.Gate) {
	var held atomic.Int64
	hold := func(ctx context.Context, _ testbed.Event) error {
		if int(held.Add(1)) == c.resources {
			return end.Pass(ctx)
		}
		<-ctx.Done()
		return ctx.Err()
	}
	s.Provider.On(testbed.From(c.landed()+1, testbed.Before(testbed.Create)), hold)
	s.Provider.On(testbed.After(testbed.Create), hold)
}
