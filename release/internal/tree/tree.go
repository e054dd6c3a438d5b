// Package tree keeps build/upstream: the pinned module with the series applied, as a git
// repository in which each patch is a commit.
package tree

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/series"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// Dir is the patched copy, relative to the project's root.
const Dir = "build/upstream"

// ErrUnexported reports work in the copy that patches/ does not hold.
var ErrUnexported = errors.New(Dir + " has edits that are not in patches/")

// A stamp records what the copy was last made from, or exported to.
type stamp struct{ Module, Series, Head string }

func stampPath(r Repo) string { return filepath.Join(r.Dir, ".git", "prepared.json") }

func readStamp(r Repo) (stamp, error) {
	var s stamp
	data, err := os.ReadFile(stampPath(r))
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal(data, &s)
}

func (s stamp) write(r Repo) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return textfile.Write(stampPath(r), data)
}

// Prepare brings the copy and its modfile up to date with the lock and the series. Edits in
// the copy stay if it needs no update. Otherwise they are an error, unless discard is set.
func Prepare(ctx context.Context, p *project.Project, discard bool) error {
	if err := checkRequirements(p); err != nil {
		return err
	}
	s, err := p.Series()
	if err != nil {
		return err
	}
	repo := Repo{p.Path(Dir)}
	have, _ := readStamp(repo) // without one, CheckExported refuses whatever is there
	if discard || have.Module != p.Lock.PkgSum || have.Series != s.Hash() {
		if !discard {
			if err := CheckExported(ctx, p); err != nil {
				return err
			}
		}
		// Discarding starts afresh, so that it also mends a repository that a crash left broken.
		if have.Module == p.Lock.PkgSum && !discard {
			err = apply(ctx, p, repo, s)
		} else {
			err = create(ctx, p, repo, s)
		}
		if err != nil {
			return err
		}
	}
	return writeModfile(p)
}

// PrepareExact is Prepare for a build that must hold the series and nothing else.
func PrepareExact(ctx context.Context, p *project.Project) error {
	if err := CheckExported(ctx, p); err != nil {
		return err
	}
	return Prepare(ctx, p, false)
}

// CheckExported returns ErrUnexported if replacing the copy would lose work.
func CheckExported(ctx context.Context, p *project.Project) error {
	repo := Repo{p.Path(Dir)}
	if _, err := os.Stat(repo.Dir); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	edits, err := unexported(ctx, repo)
	if err != nil || edits == "" {
		return err
	}
	return fmt.Errorf("%w:\n%s\nCommit them there and run `go run ./release patches export`, "+
		"or drop them with `go run ./release prepare --discard-edits`", ErrUnexported, edits)
}

func unexported(ctx context.Context, repo Repo) (string, error) {
	have, err := readStamp(repo)
	if err != nil {
		return "   files that `prepare` did not put there", nil
	}
	if repo.Rebasing() {
		return "   an unfinished git rebase", nil
	}
	head, err := repo.Git().Line(ctx, "rev-parse", "HEAD")
	if err != nil {
		return "", err
	}
	if head != have.Head {
		return "   new or changed commits", nil
	}
	stashes, err := repo.Git().Line(ctx, "stash", "list")
	if err != nil || stashes != "" {
		return "   " + stashes, err
	}
	return repo.Uncommitted(ctx)
}

// Pinned downloads one of upstream's modules and checks it against the lock.
func Pinned(ctx context.Context, p *project.Project, path string) (Module, error) {
	// Inside the project, go.sum spares a request to the checksum database.
	m, err := download(ctx, p.Root, path, p.Lock.Version)
	if err != nil {
		return Module{}, err
	}
	if want := pins(p.Lock)[path]; m.Sum != want {
		return Module{}, fmt.Errorf("%s hashes to %s, but %s pins %s: restore the lock, or run `go clean -modcache`",
			m.Zip, m.Sum, lock.FileName, want)
	}
	return m, nil
}

// create builds the copy beside its place, and moves it in only when it is whole.
func create(ctx context.Context, p *project.Project, repo Repo, s series.Series) error {
	p.Logf("Copying %s@%s to %s", lock.PkgModule, p.Lock.Version, Dir)
	m, err := Pinned(ctx, p, lock.PkgModule)
	if err != nil {
		return err
	}
	// The go command skips folders that start with a dot.
	staging := p.Path("build", ".staging")
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	fresh := Repo{filepath.Join(staging, "new")}
	if err := fresh.Init(ctx); err != nil {
		return err
	}
	if err := fresh.Import(ctx, m, BaseTag); err != nil {
		return err
	}
	if err := apply(ctx, p, fresh, s); err != nil {
		return err
	}
	if err := os.Rename(repo.Dir, filepath.Join(staging, "old")); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.Rename(fresh.Dir, repo.Dir)
}

func apply(ctx context.Context, p *project.Project, repo Repo, s series.Series) error {
	p.Logf("Applying the series (%d in all)", len(s))
	head, err := repo.Commit(ctx, s)
	if err != nil {
		return err
	}
	// From here an interrupt would leave a mix of two series.
	ctx = context.WithoutCancel(ctx)
	if err := repo.Git().Run(ctx, "reset", "--quiet", "--hard", head); err != nil {
		return err
	}
	return stamp{Module: p.Lock.PkgSum, Series: s.Hash(), Head: head}.write(repo)
}

// Export writes the copy's commits to patches/. Unless force is set, it refuses to overwrite
// patches that changed after the copy was made.
func Export(ctx context.Context, p *project.Project, force bool) (series.Series, error) {
	repo := Repo{p.Path(Dir)}
	have, err := readStamp(repo)
	if err != nil {
		return nil, fmt.Errorf("there is nothing to export; run `go run ./release prepare` first: %w", err)
	}
	if have.Module != p.Lock.PkgSum {
		return nil, fmt.Errorf("%s is a copy of another version than %s pins: "+
			"export on the commit that it was prepared from", Dir, lock.FileName)
	}
	if repo.Rebasing() {
		return nil, fmt.Errorf("a git rebase is unfinished in %s: continue or abort it first", Dir)
	}
	if changes, err := repo.Uncommitted(ctx); err != nil {
		return nil, err
	} else if changes != "" {
		return nil, fmt.Errorf("commit these changes in %s first:\n%s", Dir, changes)
	}
	if !force {
		if current, err := p.Series(); err != nil || current.Hash() != have.Series {
			return nil, errors.Join(err, fmt.Errorf("patches/ has changed since %s was prepared: "+
				"pass --force to overwrite those changes", Dir))
		}
	}
	s, err := repo.Series(ctx, BaseTag)
	if err != nil {
		return nil, err
	}
	// Recommitting proves that the patches give the same files, and names every commit.
	head, err := repo.Commit(ctx, s)
	if err != nil {
		return nil, err
	}
	if lost, err := repo.Git().Line(ctx, "diff-tree", "-r", "--name-only", head, "HEAD"); err != nil {
		return nil, err
	} else if lost != "" {
		return nil, fmt.Errorf("patches cannot carry the changes to %s", strings.ReplaceAll(lost, "\n", ", "))
	}
	if err := s.Write(p.Path("patches")); err != nil {
		return nil, err
	}
	if err := repo.Git().Run(context.WithoutCancel(ctx), "reset", "--quiet", "--soft", head); err != nil {
		return nil, err
	}
	return s, stamp{Module: have.Module, Series: s.Hash(), Head: head}.write(repo)
}
