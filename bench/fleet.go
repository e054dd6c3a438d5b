package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

func (b *bench) member(i int) string { return fmt.Sprintf("%s-%04d", b.stack.Name, i) }

// fleetSite returns the backend of a case that only reads, which later cases with the same fleet share.
func (b *bench) fleetSite(ctx context.Context, c benchCase) (*site, error) {
	if last := b.lastFleet.site; last != nil && b.lastFleet.fleet == c.fleet && b.lastFleet.suite == c.suite {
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
	b.lastFleet.site, b.lastFleet.fleet, b.lastFleet.suite = s, c.fleet, c.suite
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
	copyAll := func(from, to *site) error {
		copier := b.ours.With(to.backend.Env()...).With(fmt.Sprintf("PULUMI_DIY_BACKEND_GZIP=%t", c.fleet.isGzipped))
		_, err := from.Run(ctx, copier, "state", "copy", "--all", "--yes", "--to", to.backend.URL())
		return err
	}
	switch {
	case c.fleet.backends > 0:
		return b.spread(ctx, c, folder, s)
	case c.fleet.isUpstreams, c.fleet.versions > 0 && !c.fleet.isGzipped, c.reading.name == copyAgain.name:
		err = copyObjects(ctx, folder.backend, s.backend, "", "")
	case c.fleet.versions > 0:
		err = copyGzipped(ctx, folder.backend, s.backend)
	default:
		err = copyAll(folder, s)
	}
	switch {
	case err != nil:
		return err
	case c.reading.name == copyAgain.name:
		target, err := b.addBackend(ctx, c, s)
		if err != nil {
			return err
		}
		return copyAll(s, target)
	case c.fleet.stacks == ownKeysUpTo:
		return s.Init(ctx, b.upstream) // The small stack that refers to the others.
	}
	return nil
}

func (b *bench) addBackend(ctx context.Context, c benchCase, s *site) (*site, error) {
	other, err := b.newSiteOn(ctx, c, s.meter)
	if err == nil {
		s.others = append(s.others, other)
	}
	return other, err
}

// spread deals the stacks out to further backends, and gives the project a rule for each.
func (b *bench) spread(ctx context.Context, c benchCase, folder, s *site) error {
	for range c.fleet.backends {
		if _, err := b.addBackend(ctx, c, s); err != nil {
			return err
		}
	}
	project := fmt.Sprintf("name: %s\nruntime: yaml\nbackend:\n  url: file:///${backends}\nbackends:\n", s.Project)
	for i := range c.fleet.stacks {
		to := s.others[i%len(s.others)].backend
		project += fmt.Sprintf("  %s: %s\n", b.member(i), to.URL())
		if err := errors.Join(copyObjects(ctx, folder.backend, to, b.member(i), b.member(i)), copyObjects(ctx, folder.backend, to, "meta.yaml", "meta.yaml")); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(s.Dir, "Pulumi.yaml"), []byte(project), 0o600)
}

// copyGzipped stores a whole backend as it would be with compression on.
func copyGzipped(ctx context.Context, from, to servers.Objects) error {
	keys, err := from.Keys(ctx, "")
	for _, key := range keys {
		data, getErr := from.Get(ctx, key)
		if strings.HasSuffix(key, ".json") {
			var packed bytes.Buffer
			packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // Only an invalid level is an error.
			_, writeErr := packer.Write(data)
			getErr = errors.Join(getErr, writeErr, packer.Close())
			key, data = key+".gz", packed.Bytes()
		}
		if !strings.HasSuffix(key, ".attrs") {
			err = errors.Join(err, getErr, to.Put(ctx, key, data))
		}
	}
	return err
}

// repeatVersion lengthens a history of one version with copies of that.
func repeatVersion(ctx context.Context, s *site, versions int) error {
	keys, err := s.backend.Keys(ctx, ".pulumi/history/"+s.Project+"/"+s.Name+"/")
	stamp := regexp.MustCompile(`\d{19}`)
	for _, key := range slices.DeleteFunc(keys, func(key string) bool { return !strings.HasSuffix(key, ".json") }) {
		data, getErr := s.backend.Get(ctx, key)
		first, _ := strconv.Atoi(stamp.FindString(key))
		for i := 1; i < versions; i++ {
			err = errors.Join(err, getErr, s.backend.Put(ctx, stamp.ReplaceAllString(key, strconv.Itoa(first+i)), data))
		}
	}
	return err
}

func (b *bench) deployedFleet(ctx context.Context, c benchCase) (*site, error) {
	size := fleet{stacks: c.fleet.stacks, resources: c.resources, versions: c.fleet.versions}
	if known := b.fleetFolders[size]; known != nil {
		return known, nil
	}
	folder, err := b.newSite(ctx, c.on(servers.Files, 0))
	if err != nil {
		return nil, err
	}
	b.fleetFolders[size] = folder
	var deployed []string
	for i := range size.stacks {
		if i == 0 || size.stacks <= ownKeysUpTo {
			folder.Name = b.member(i)
			if err = b.deployMember(ctx, c, folder); err == nil {
				deployed, err = folder.backend.Keys(ctx, "")
			}
		} else {
			err = copyKeys(ctx, folder.backend, folder.backend, deployed, b.member(0), b.member(i))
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
	if c.fleet.stacks <= ownKeysUpTo || c.fleet.versions > 0 {
		versions, cli = 1, cli.With("PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS=true")
	}
	for changed := range versions {
		s.Program = c.program(changed)
		s.Program.Outputs = testbed.Values{"stack": s.Name, "last": testbed.IDOf("r4"), "token": testbed.Secret("token")}
		if _, err := s.Run(ctx, cli, "up", "--parallel", "64"); err != nil {
			return err
		}
	}
	return errors.Join(repeatVersion(ctx, s, c.fleet.versions), os.Remove(s.ConfigPath()))
}

// copyObjects copies the objects that have a name in their keys, with another name in its place throughout.
func copyObjects(ctx context.Context, from, to servers.Objects, name, newName string) error {
	keys, err := from.Keys(ctx, "")
	return errors.Join(err, copyKeys(ctx, from, to, keys, name, newName))
}

func copyKeys(ctx context.Context, from, to servers.Objects, keys []string, name, newName string) (err error) {
	for _, key := range keys {
		if err == nil && strings.Contains(key, name) && !strings.HasSuffix(key, ".attrs") {
			var data []byte
			if data, err = from.Get(ctx, key); name != "" {
				key, data = strings.ReplaceAll(key, name, newName), bytes.ReplaceAll(data, []byte(name), []byte(newName))
			}
			if name != newName {
				data = bytes.ReplaceAll(data, []byte(`"id":"r`), []byte(`"id":"`+newName+`-r`)) // Or two stacks would manage one resource.
			}
			err = errors.Join(err, to.Put(ctx, key, data))
		}
	}
	return err
}
