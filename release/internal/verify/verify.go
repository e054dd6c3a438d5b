// Package verify checks a release's assets against each other, the tag, the checkout and their provenance.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// Workflow is the only workflow whose provenance counts.
const Workflow = "release.yml"

// Options say what to prove.
type Options struct {
	Repository  string
	TrustedRoot string  // a file; empty for Sigstore's public one
	Prebuilt    bool    // expect no attestation
	Rebuild     Rebuild // optional
}

// A Rebuild builds every asset from the checkout into a folder, to compare.
type Rebuild func(ctx context.Context, dir string) error

// Folder verifies the assets in dir against the checkout's own tag.
func Folder(ctx context.Context, p *project.Project, dir string, options Options) (*Report, error) {
	tag := p.Lock.CLIVersion()
	commit, err := p.Git().Line(ctx, "rev-parse", "--verify", "--quiet", "refs/tags/"+tag+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("this checkout has no tag %s: fetch or create it: %w", tag, err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var present []string
	for _, e := range entries {
		// Finder leaves this in any folder that it shows.
		if e.Name() != ".DS_Store" {
			present = append(present, e.Name())
		}
	}
	return check(ctx, p, dir, present, commit, options)
}

// Release downloads a release's assets into dir, and verifies them against the tag on GitHub.
func Release(ctx context.Context, p *project.Project, client *hub.Client, release hub.Release, dir string, options Options) (*Report, error) {
	commit, err := client.TagCommit(ctx, p.Lock.CLIVersion())
	if err != nil {
		return nil, err
	}
	// Only names of our own making become paths.
	for _, name := range assets.For(p.Lock).Expected(options.Prebuilt) {
		if asset := release.Assets[name]; asset.Complete {
			p.Logf("Downloading %s (%.1f MB)", name, float64(asset.Size)/1e6)
			if err := download(ctx, client, asset, filepath.Join(dir, name)); err != nil {
				return nil, fmt.Errorf("downloading %s: %w", name, err)
			}
		}
	}
	return check(ctx, p, dir, slices.Sorted(maps.Keys(release.Assets)), commit, options)
}

func download(ctx context.Context, client *hub.Client, asset hub.Asset, path string) error {
	if asset.Size > bundle.MaxSize {
		return fmt.Errorf("%w: the limit is %d bytes", textfile.ErrTooLarge, bundle.MaxSize)
	}
	body, err := client.Open(ctx, asset)
	if err != nil {
		return err
	}
	defer body.Close()
	return textfile.WriteFrom(path, func(w io.Writer) error {
		size, err := io.Copy(w, io.LimitReader(body, asset.Size+1))
		if err == nil && size != asset.Size {
			return errors.New("the download is not of the size that GitHub lists")
		}
		return err
	})
}

func check(ctx context.Context, p *project.Project, dir string, present []string, commit string, options Options) (*Report, error) {
	s, errSeries := p.Series()
	goVersion, errGo := p.GoVersion()
	if err := errors.Join(errSeries, errGo); err != nil {
		return nil, err
	}
	c := checker{
		project: p, dir: dir, names: assets.For(p.Lock), seriesHash: s.Hash(), goVersion: goVersion, options: options,
		Report: &Report{
			OK: true, Repository: options.Repository, Tag: p.Lock.CLIVersion(), Commit: commit, Prebuilt: options.Prebuilt,
			Assets: map[string]assets.Digest{}, NotProven: []string{},
		},
	}
	p.Logf("Checking the assets")
	c.checkPresence(present)
	c.checkManifests()
	c.checkSums()
	c.checkBundles()
	if options.Prebuilt {
		c.NotProven = append(c.NotProven, "Who built the assets, and where: there is no attestation.")
	} else if err := c.checkProvenance(); err != nil {
		return nil, err
	}
	// A rebuild takes long, and cannot redeem a release that has already failed.
	if options.Rebuild != nil && c.OK {
		return c.Report, c.checkRebuild(ctx)
	}
	if options.Prebuilt {
		c.NotProven = append(c.NotProven,
			"That the CLI and the launcher hold this commit's code: build info and SOURCE.json are the builder's word. --rebuild proves it.",
			"That the language hosts are upstream's. --rebuild proves it.")
	}
	return c.Report, nil
}
