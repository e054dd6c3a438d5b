package rebase

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/compile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/deps"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/series"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

// pinFiles are what a rebase rewrites, besides patches/. The Python SDK's pin follows from the lock.
var pinFiles = []string{"go.mod", "go.sum", compile.YAMLHostDir + "/go.mod", compile.YAMLHostDir + "/go.sum", lock.FileName}

// trial builds a copy of the project on the new version, so that a failure changes no tracked file.
func trial(ctx context.Context, p *project.Project, dir string, job job, s series.Series, log io.Writer) (*project.Project, error) {
	copied := &project.Project{Root: dir, Lock: job.To, Log: log}
	if err := copyProject(ctx, p, dir); err != nil {
		return nil, err
	}
	if err := errors.Join(textfile.Write(copied.Path(lock.FileName), job.To.Format()), s.Write(copied.Path("patches"))); err != nil {
		return nil, err
	}
	from, errFrom := tree.ReadModfile(job.FromModfile)
	to, errTo := tree.ReadModfile(job.ToModfile)
	if err := errors.Join(errFrom, errTo); err != nil {
		return nil, err
	}
	p.Logf("Trying %s on a copy of the project, in %s", job.To.Version, dir)
	for _, module := range []string{copied.Root, copied.Path(compile.YAMLHostDir)} {
		if err := follow(ctx, copied, module, from, to); err != nil {
			return nil, err
		}
	}
	if err := tree.Prepare(ctx, copied, false); err != nil {
		return nil, err
	}
	if err := compile.Patched(ctx, copied, copied.Path("bin")); err != nil {
		return nil, err
	}
	if err := compile.YAMLHost(ctx, copied, copied.Path("bin")); err != nil {
		return nil, err
	}
	if err := warnOfOldGo(copied); err != nil {
		return nil, err
	}
	result, err := deps.Compare(ctx, copied)
	if err == nil && result.Err() != nil {
		p.Logf("warning: `go run ./release deps` fails on %s:\n%v", job.To.Version, result.Err())
	}
	return copied, err
}

func copyProject(ctx context.Context, p *project.Project, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	names, err := p.Git().Output(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for _, name := range strings.FieldsFunc(names, func(r rune) bool { return r == 0 }) {
		if info, err := os.Stat(p.Path(name)); err != nil || info.IsDir() {
			continue // deleted, or a link to a folder
		}
		if err := textfile.Copy(p.Path(name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// adopt brings a successful trial's changes and programs into the project.
func adopt(p, built *project.Project, s series.Series) error {
	old, err := p.Series()
	if err != nil {
		return err
	}
	for _, patch := range old {
		if !slices.ContainsFunc(s, func(kept series.Patch) bool { return kept.Name == patch.Name }) {
			p.Logf("Dropping %s: nothing is left of it", patch.Name)
		}
	}
	if err := s.Write(p.Path("patches")); err != nil {
		return err
	}
	for _, name := range pinFiles {
		if err := textfile.Copy(built.Path(name), p.Path(name)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(p.Path("bin"), 0o755); err != nil {
		return err
	}
	return errors.Join(
		os.Rename(built.Path("bin", "pulumi"), p.Path("bin", "pulumi")),
		os.Rename(built.Path("bin", compile.YAMLHostName), p.Path("bin", compile.YAMLHostName)),
	)
}
