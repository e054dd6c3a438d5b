// Package python builds a release's pure wheel and sdist, and reads the manifest back out of them.
package python

import (
	"context"
	"os"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// Build adds to the four bundles in dir the other assets: their manifest, the wheel and sdist that embed it, the SBOM
// and the checksum file.
func Build(ctx context.Context, p *project.Project, dir, repository string) (assets.Manifest, error) {
	commit, err := p.Commit(ctx)
	if err != nil {
		return assets.Manifest{}, err
	}
	p.Logf("Hashing the bundles")
	manifest, bill, err := assets.Describe(p, dir, repository, commit)
	if err != nil {
		return assets.Manifest{}, err
	}
	if err := build(ctx, p, dir, manifest); err != nil {
		return assets.Manifest{}, err
	}
	names := assets.For(p.Lock)
	text, err := bill.Format()
	if err == nil {
		err = textfile.Write(filepath.Join(dir, names.SBOM), text)
	}
	if err == nil {
		err = names.WriteSums(dir)
	}
	return manifest, err
}

func build(ctx context.Context, p *project.Project, dir string, manifest assets.Manifest) error {
	program, err := p.Tool("venv/bin/python", "make python-tools")
	if err != nil {
		return err
	}
	committed, err := p.Git().Line(ctx, "log", "-1", "--no-show-signature", "--format=%ct")
	if err != nil {
		return err
	}
	// Nothing reaches dir until all three files are good.
	staging, err := os.MkdirTemp(dir, ".partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	names := assets.For(p.Lock)
	staged := func(name string) string { return filepath.Join(staging, name) }
	if err := textfile.Write(staged(names.Manifest), manifest.Format()); err != nil {
		return err
	}
	python := run.Cmd{Program: program, Dir: p.Root}.With(
		"PULUMI_JOURNALING_MANIFEST="+staged(names.Manifest), "SOURCE_DATE_EPOCH="+committed)
	p.Logf("Building the wheel and the sdist")
	if err := python.Show(ctx, p.Log, "-m", "build", "--no-isolation", "--outdir", staging); err != nil {
		return err
	}
	if err := python.Show(ctx, p.Log, "-m", "twine", "check", "--strict", staged(names.Wheel), staged(names.Sdist)); err != nil {
		return err
	}
	for _, name := range append(names.Python(), names.Manifest) {
		if err := os.Rename(staged(name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
