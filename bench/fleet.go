package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const (
	// fleetVersions is how many updates a stack has had, unless it is large: the benchmark holds every copy in memory.
	fleetVersions = 3
	// ownKeysUpTo is the size of fleet up to which each stack is deployed apart, and so has a key of its own.
	ownKeysUpTo = 5
)

func (b *bench) member(i int) string { return fmt.Sprintf("%s-%03d", b.stack.Name, i) }

// fleetSite returns the backend of a case that only reads, which later cases with the same fleet share.
func (b *bench) fleetSite(ctx context.Context, c benchCase) (*site, error) {
	if b.lastFleet.site != nil && b.lastFleet.fleet == c.fleet {
		return b.lastFleet.site, nil
	}
	if err := b.closeFleet(); err != nil {
		return nil, err
	}
	fmt.Fprintf(b.progress, "  writing %d stacks of %d resources\n", c.fleet.stacks, c.resources)
	s, err := b.newSite(ctx, c)
	if err != nil {
		return nil, err
	}
	b.lastFleet.site, b.lastFleet.fleet = s, c.fleet
	return s, b.fill(ctx, c, s)
}

func (b *bench) closeFleet() error {
	s := b.lastFleet.site
	if b.lastFleet.site = nil; s == nil {
		return nil
	}
	return s.close()
}

// fill has upstream's CLI deploy the fleet to a folder, and ours copy it from there, which writes each state anew.
func (b *bench) fill(ctx context.Context, c benchCase, s *site) (err error) {
	folder, err := b.deployedFleet(ctx, c)
	if err != nil {
		return err
	}
	if c.fleet.isUpstreams {
		err = copyObjects(ctx, folder.backend, s.backend, "", "")
	} else {
		copier := b.ours.With(s.backend.Env()...).With(fmt.Sprintf("PULUMI_DIY_BACKEND_GZIP=%t", c.fleet.isGzipped))
		_, err = folder.Run(ctx, copier, "state", "copy", "--all", "--yes", "--to", s.backend.URL())
	}
	if err != nil || c.fleet.stacks > ownKeysUpTo {
		return err
	}
	return s.Init(ctx, b.upstream) // The small stack that refers to the others.
}

func (b *bench) deployedFleet(ctx context.Context, c benchCase) (*site, error) {
	size := fleet{stacks: c.fleet.stacks, resources: c.resources}
	if known := b.fleetFolders[size]; known != nil {
		return known, nil
	}
	folder, err := b.newSite(ctx, c.on(servers.Files, 0))
	if err != nil {
		return nil, err
	}
	b.fleetFolders[size] = folder
	for i := range size.stacks {
		if i == 0 || size.stacks <= ownKeysUpTo {
			folder.Name = b.member(i)
			err = b.deployMember(ctx, c, folder)
		} else {
			err = copyObjects(ctx, folder.backend, folder.backend, b.member(0), b.member(i))
		}
		if err != nil {
			return nil, err
		}
	}
	return folder, nil
}

func (b *bench) deployMember(ctx context.Context, c benchCase, s *site) error {
	if err := s.Init(ctx, b.upstream); err != nil {
		return err
	}
	versions, cli := fleetVersions, b.upstream.SkippingCheckpoints()
	if c.fleet.stacks <= ownKeysUpTo {
		versions, cli = 1, cli.With("PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS=true")
	}
	for changed := range versions {
		s.Program = c.program(changed)
		s.Program.Outputs = testbed.Values{"stack": s.Name, "last": testbed.IDOf("r4"), "token": testbed.Secret("token")}
		if _, err := s.Run(ctx, cli, "up", "--parallel", "64"); err != nil {
			return err
		}
	}
	return os.Remove(s.ConfigPath())
}

// copyObjects copies the objects that have a name in their keys, with another name in its place throughout.
func copyObjects(ctx context.Context, from, to servers.Objects, name, newName string) error {
	keys, err := from.Keys(ctx, "")
	for _, key := range keys {
		if err == nil && strings.Contains(key, name) && !strings.HasSuffix(key, ".attrs") {
			var data []byte
			if data, err = from.Get(ctx, key); name != "" {
				key, data = strings.ReplaceAll(key, name, newName), bytes.ReplaceAll(data, []byte(name), []byte(newName))
			}
			err = errors.Join(err, to.Put(ctx, key, data))
		}
	}
	return err
}
