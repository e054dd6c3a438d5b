package project

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
)

// Git returns git in the project's root.
func (p *Project) Git() run.Cmd { return run.Git(p.Root) }

// Commit returns the commit that is checked out, and refuses a tree that differs from it.
func (p *Project) Commit(ctx context.Context) (string, error) {
	commit, changes, err := p.status(ctx)
	if err == nil && changes != "" {
		return "", fmt.Errorf("a release is built from a commit; commit or remove these changes:\n%s", changes)
	}
	return commit, err
}

// Describe is Commit for any tree: it may return "<commit>-dirty", or "unknown" outside git.
func (p *Project) Describe(ctx context.Context) string {
	commit, changes, err := p.status(ctx)
	switch {
	case err != nil:
		return "unknown"
	case changes != "":
		return commit + "-dirty"
	}
	return commit
}

func (p *Project) status(ctx context.Context) (commit, changes string, err error) {
	// An sdist may be unpacked inside somebody else's repository.
	if _, err := os.Stat(p.Path(".git")); err != nil {
		return "", "", fmt.Errorf("%s is not a git checkout: clone the repository", p.Root)
	}
	if commit, err = p.Git().Line(ctx, "rev-parse", "HEAD"); err != nil {
		return "", "", err
	}
	// A release's checksums name its commit, so they cannot be part of it.
	changes, err = p.Git().Output(ctx, "status", "--porcelain", "--untracked-files=normal", "--", ".", ":!checksums")
	return commit, strings.TrimRight(changes, "\n"), err
}
