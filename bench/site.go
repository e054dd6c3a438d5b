package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// site is the stack of one run, and the backend under it.
type site struct {
	*testbed.Stack
	// backend is nil if it is the user's own.
	backend servers.Backend
	// removeStack is set once there is a stack of ours in the user's backend.
	removeStack func() error

	// others are the further backends of a case, which share the meter.
	others []*site
	*meter
}

// meter slows and counts requests, but only while isMeasuring.
type meter struct {
	isMeasuring        atomic.Bool
	requests, uploaded atomic.Int64
	up, down           wire
}

// ownBackend is a URL that the user gave.
type ownBackend string

func (o ownBackend) URL() string { return string(o) }
func (ownBackend) Env() []string { return nil }

func (b *bench) newSite(ctx context.Context, c benchCase) (*site, error) {
	return b.newSiteOn(ctx, c, &meter{})
}

func (b *bench) newSiteOn(ctx context.Context, c benchCase, m *meter) (*site, error) {
	s := &site{meter: m}
	var err error
	if c.store == "" {
		options := b.stack
		options.InheritEnv = true
		s.Stack, err = testbed.NewStack(ownBackend(b.backendURL), options)
		return s, err
	}

	var options servers.Options
	if c.store != servers.Files {
		options.OnRequest = func(uploaded int64) {
			if s.isMeasuring.Load() {
				s.requests.Add(1)
				s.uploaded.Add(uploaded)
				time.Sleep(c.latency)
				if c.hasLink {
					s.up.carry(uploaded, time.Now())
				}
			}
		}
		if c.hasLink {
			options.Intercept = s.slowReplies
		}
	}
	if s.backend, err = b.pool.NewBackend(ctx, c.store, options); err != nil {
		return nil, err
	}
	if s.Stack, err = testbed.NewStack(s.backend, b.stack); err != nil {
		return nil, errors.Join(err, s.backend.Close())
	}
	return s, nil
}

func (s *site) slowReplies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.isMeasuring.Load() {
			w = &slowReply{ResponseWriter: w, wire: &s.down}
		}
		next.ServeHTTP(w, r)
	})
}

// plant puts the seed's stack in the backend.
func (s *site) plant(ctx context.Context, cli testbed.CLI, start seed) error {
	if s.backend != nil {
		return s.Restore(ctx, start.image, s.backend)
	}
	start.image.Objects = nil
	if err := s.Restore(ctx, start.image, nil); err != nil {
		return err
	}
	// From here on, an interruption must not leave a stack behind.
	ctx = context.WithoutCancel(ctx)
	if err := s.Init(ctx, cli); err != nil {
		return err
	}
	s.removeStack = func() error {
		_, cancelErr := s.Run(ctx, cli, "cancel", "--yes", "--stack", s.FullName())
		if _, err := s.Run(ctx, cli, "stack", "rm", "--yes", "--force", "--remove-backups", "--stack", s.FullName()); err != nil {
			return fmt.Errorf("remove the stack %s by hand: %w", s.FullName(), errors.Join(cancelErr, err))
		}
		return nil
	}
	if start.export == "" {
		return nil
	}
	path := filepath.Join(s.Dir, "seed.json")
	if err := os.WriteFile(path, []byte(start.export), 0o600); err != nil {
		return err
	}
	_, err := s.Run(ctx, cli, "stack", "import", "--file", path)
	return err
}

func (s *site) close() error {
	var err error
	if s.removeStack != nil {
		err = s.removeStack()
	}
	if s.backend != nil {
		err = s.backend.Close()
	}
	for _, other := range s.others {
		err = errors.Join(err, other.close())
	}
	return errors.Join(err, s.Close())
}
