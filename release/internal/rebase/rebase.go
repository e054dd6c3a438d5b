// Package rebase carries the patch series to another upstream version.
//
// All of its work happens under build/rebase: a three-way merge in upstream/, then a build of a
// copy of the project in project/. Tracked files change only after both have succeeded.
package rebase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/watch"
)

const (
	workDir = "build/rebase"
	// MergeDir is where a maintainer resolves conflicts.
	MergeDir = workDir + "/upstream"

	giveUp = "To give up instead, run `go run ./release rebase --abort`"
)

var errNotStarted = errors.New("no rebase is in progress")

// A job is a rebase that has begun.
type job struct {
	FromVersion string
	FromSeries  string // the series' hash
	FromModfile string // upstream's go.mod, in the module cache
	ToModfile   string
	To          lock.Lock `json:"-"` // kept beside the job, as a lock file
}

func (j job) save(dir string) error {
	text, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err := textfile.Write(filepath.Join(dir, "target.lock"), j.To.Format()); err != nil {
		return err
	}
	return textfile.Write(filepath.Join(dir, "job.json"), text)
}

func loadJob(dir string) (job, error) {
	var j job
	text, err := os.ReadFile(filepath.Join(dir, "job.json"))
	if errors.Is(err, os.ErrNotExist) {
		return j, errNotStarted
	} else if err != nil {
		return j, err
	}
	if err := json.Unmarshal(text, &j); err != nil {
		return j, fmt.Errorf("%s is damaged; run `go run ./release rebase --abort`: %w", dir, err)
	}
	j.To, err = lock.Read(filepath.Join(dir, "target.lock"))
	return j, err
}

// begin downloads the new version and lays out the merge in dir.
func begin(ctx context.Context, p *project.Project, dir string, to lock.Lock) (job, merge, error) {
	m := merge{tree.Repo{Dir: filepath.Join(dir, "upstream")}}
	s, err := p.Series()
	if err != nil {
		return job{}, m, err
	}
	p.Logf("Downloading upstream %s", to.Version)
	old, errOld := tree.Pinned(ctx, p, lock.PkgModule)
	oldSDK, errOldSDK := tree.Pinned(ctx, p, lock.SDKModule)
	pkg, errPkg := tree.Download(ctx, lock.PkgModule, to.Version)
	sdk, errSDK := tree.Download(ctx, lock.SDKModule, to.Version)
	if err := errors.Join(errOld, errOldSDK, errPkg, errSDK); err != nil {
		return job{}, m, err
	}
	err = watch.Report(ctx, p, watch.Upstream{Version: old.Version, Pkg: old.Dir, SDK: oldSDK.Dir},
		watch.Upstream{Version: to.Version, Pkg: pkg.Dir, SDK: sdk.Dir})
	if err != nil {
		return job{}, m, err
	}
	to.PkgSum, to.SDKSum = pkg.Sum, sdk.Sum
	if err := os.RemoveAll(dir); err != nil {
		return job{}, m, err
	}
	p.Logf("Merging the series (%d in all) from %s to %s", len(s), p.Lock.Version, to.Version)
	j := job{FromVersion: p.Lock.Version, FromSeries: s.Hash(), FromModfile: old.GoMod, ToModfile: pkg.GoMod, To: to}
	return j, m, m.lay(ctx, old, pkg, s)
}

// Start moves the project to a version, or stops at the first conflict.
func Start(ctx context.Context, p *project.Project, version string, sources Sources) error {
	dir := p.Path(workDir)
	if _, err := loadJob(dir); !errors.Is(err, errNotStarted) {
		return errors.New("a rebase is in progress: finish it with --continue, or give up with --abort")
	}
	if version == p.Lock.Version {
		p.Logf("The project is already on %s", version)
		return nil
	}
	if err := tree.CheckExported(ctx, p); err != nil {
		return err
	}
	to, err := sources.pin(ctx, p, version)
	if err != nil {
		return err
	}
	j, _, err := begin(ctx, p, dir, to)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	if err := j.save(dir); err != nil {
		return err
	}
	return Continue(ctx, p, "")
}

// Continue resumes a rebase after a conflict or a failed build. Edits in the merge first go into the patch that amend
// names, if it names one.
func Continue(ctx context.Context, p *project.Project, amend string) error {
	dir := p.Path(workDir)
	j, err := loadJob(dir)
	if err != nil {
		return err
	}
	if err := j.checkCurrent(ctx, p); err != nil {
		return err
	}
	m := merge{tree.Repo{Dir: p.Path(MergeDir)}}
	if amend != "" {
		if err := m.amend(ctx, amend); err != nil {
			return err
		}
	}
	err = m.advance(ctx)
	if _, ok := errors.AsType[*Conflict](err); ok {
		return fmt.Errorf("%w\nResolve the markers in %s (`git add` or `git rm` there a file that one side deleted). Then run\n  %s\n%s",
			err, MergeDir, continueCommand, giveUp)
	} else if err != nil {
		return err
	}
	s, err := m.result(ctx)
	if err != nil {
		return err
	}
	log := &renamedLog{show: p.Logf}
	built, err := trial(ctx, p, filepath.Join(dir, "project"), j, s, log)
	if err != nil {
		return fmt.Errorf("the series merged, but does not build on %s: %w\n%s\n%s", j.To.Version, err, m.buildAdvice(ctx, log.kept.String()), giveUp)
	}
	// The build takes minutes, in which somebody may have edited the patches.
	if err := j.checkCurrent(ctx, p); err != nil {
		return err
	}
	if err := adopt(p, built, s); err != nil {
		return err
	}
	p.Logf("The project is now %s. Read %s, run `make test`, review the changes and commit them.",
		j.To.CLIVersion(), watch.DiffFile)
	return os.RemoveAll(dir)
}

func (j job) checkCurrent(ctx context.Context, p *project.Project) error {
	s, err := p.Series()
	if err != nil {
		return err
	}
	if s.Hash() != j.FromSeries || p.Lock.Version != j.FromVersion {
		return errors.New("patches/ or upstream.lock has changed since the rebase began: restore it, or start again after --abort")
	}
	return tree.CheckExported(ctx, p)
}

// Abort forgets a rebase.
func Abort(p *project.Project) error {
	if _, err := os.Stat(p.Path(workDir)); err != nil {
		return errNotStarted
	}
	return os.RemoveAll(p.Path(workDir))
}

// Check reports whether the series merges on a version and, if asked, builds. It changes no tracked file.
func Check(ctx context.Context, p *project.Project, version string, build bool) error {
	dir := p.Path("build", "rebase-check")
	defer os.RemoveAll(dir)
	// A build reads neither the commit nor the archive hashes, so the old ones can stand in.
	to := p.Lock
	to.Version, to.Revision = version, "1"
	j, m, err := begin(ctx, p, dir, to)
	if err != nil {
		return err
	}
	var conflicts []error
	for err = m.advance(ctx); err != nil; err = m.rebase(ctx, "--skip") {
		if _, ok := errors.AsType[*Conflict](err); !ok {
			return err
		}
		conflicts = append(conflicts, err)
	}
	if len(conflicts) > 0 {
		return fmt.Errorf("the series does not merge onto %s:\n%w", version, errors.Join(conflicts...))
	}
	s, err := m.result(ctx)
	if err != nil || !build {
		return err
	}
	if _, err := trial(ctx, p, filepath.Join(dir, "project"), j, s, p.Log); err != nil {
		return fmt.Errorf("the series merges, but does not build on %s: %w", version, err)
	}
	return nil
}
