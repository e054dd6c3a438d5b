// Package promote publishes a verified draft, and hands its Python files on.
package promote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/verify"
)

// Options add to those of the verification.
type Options struct {
	verify.Options
	PythonDir string // receives the wheel and the sdist once the release is public
	DryRun    bool
	Ref       string                     // the ref that a workflow runs on, if one does
	Show      func(*verify.Report) error // called before anything changes
}

// Run verifies the version's draft and publishes it. On a release that is already public it does
// all the rest, so a second run finishes what a failed one began.
func Run(ctx context.Context, p *project.Project, client *hub.Client, options Options) error {
	// A leftover file would go to PyPI unverified.
	names := assets.For(p.Lock)
	if err := checkHoldsOnly(options.PythonDir, names.Python()); err != nil {
		return err
	}
	tag := p.Lock.CLIVersion()
	if options.Ref != "" && options.Ref != "refs/tags/"+tag {
		return fmt.Errorf("a release is promoted only from its tag, and this run is on %q: run the workflow with --ref %s", options.Ref, tag)
	}
	release, err := client.Await(ctx, tag)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "promote-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	report, err := verify.Release(ctx, p, client, release, dir, options.Options)
	if err != nil {
		return err
	}
	if err := errors.Join(options.Show(report), report.Err()); err != nil {
		return err
	}
	// The checkout supplies the checks and what they compare with, so it must be what was tagged.
	if head, _ := p.Git().Line(ctx, "rev-parse", "HEAD"); release.Draft && head != report.Commit {
		return fmt.Errorf("a release is promoted only from its tag, and %q is checked out: run `git switch --detach %s`", head, tag)
	}
	if _, err := unchanged(ctx, client, release, report); err != nil {
		return fmt.Errorf("nothing was published: %w", err)
	}
	if options.DryRun {
		p.Logf("Dry run: %s is verified, and nothing was changed", report.Tag)
		return nil
	}
	if release.Draft {
		if err := publish(ctx, client, release, report); err != nil {
			return err
		}
	}
	p.Logf("%s is public: %s", report.Tag, release.URL)
	for name, destination := range map[string]string{
		names.Wheel:    filepath.Join(options.PythonDir, names.Wheel),
		names.Sdist:    filepath.Join(options.PythonDir, names.Sdist),
		names.Manifest: assets.RecordedPath(p),
	} {
		if err := textfile.Copy(filepath.Join(dir, name), destination); err != nil {
			return err
		}
	}
	p.Logf("The files for PyPI are in %s. Commit %s.", options.PythonDir, assets.RecordedPath(p))
	return nil
}

// publish looks again afterwards, because GitHub cannot publish on the condition that nothing changed.
func publish(ctx context.Context, client *hub.Client, release hub.Release, report *verify.Report) error {
	if err := client.Publish(ctx, release); err != nil {
		return fmt.Errorf("publishing: %w: run the same command again to finish", err)
	}
	now, err := unchanged(ctx, client, release, report)
	if err != nil {
		return fmt.Errorf("the release is public, but its Python files are withheld; inspect %s: %w", release.URL, err)
	}
	if now.Draft {
		return errors.New("the release is still a draft: run the same command again to finish")
	}
	return nil
}

// unchanged returns the release as it is now, if that is what was verified.
func unchanged(ctx context.Context, client *hub.Client, verified hub.Release, report *verify.Report) (hub.Release, error) {
	commit, err := client.TagCommit(ctx, report.Tag)
	if err != nil {
		return hub.Release{}, err
	}
	if commit != report.Commit {
		return hub.Release{}, fmt.Errorf("the tag moved after verification, to %q", commit)
	}
	now, err := client.Get(ctx, verified.ID)
	switch {
	case errors.Is(err, hub.ErrNoRelease):
		return hub.Release{}, errors.New("the draft was deleted after verification")
	case err != nil:
		return hub.Release{}, err
	case now.Tag != report.Tag:
		return hub.Release{}, fmt.Errorf("the release now has the tag %q", now.Tag)
	}
	both := maps.Clone(now.Assets)
	maps.Copy(both, verified.Assets)
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if now.Assets[name] != verified.Assets[name] {
			changed = append(changed, fmt.Sprintf("%q", name))
		}
	}
	if len(changed) > 0 {
		return hub.Release{}, fmt.Errorf("assets changed after verification: %s", strings.Join(changed, ", "))
	}
	return now, nil
}

func checkHoldsOnly(dir string, names []string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if !slices.Contains(names, e.Name()) {
			return fmt.Errorf("%s holds %q, which is not part of this release: empty the folder", dir, e.Name())
		}
	}
	return nil
}
