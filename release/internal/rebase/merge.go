package rebase

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/series"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

// In the merge's repository tree.BaseTag marks the new version, so that commands which suit build/upstream suit it too.
const (
	previousRef = "refs/tags/previous"
	targetRef   = "refs/tags/" + tree.BaseTag
)

var conflictMarker = regexp.MustCompile(`(?m)^(<{7}|\|{7}|>{7})( |$)`)

// A Conflict is a patch that git could not merge.
type Conflict struct {
	Patch string
	Files []string
}

func (c *Conflict) Error() string {
	return fmt.Sprintf("%s conflicts in %s", c.Patch, strings.Join(c.Files, ", "))
}

// A merge is a git rebase of the patches' commits from one version's files to another's.
type merge struct{ tree.Repo }

// lay creates the repository, with the series checked out on the old version.
func (m merge) lay(ctx context.Context, from, to tree.Module, s series.Series) error {
	if err := m.Init(ctx); err != nil {
		return err
	}
	if err := m.Import(ctx, from, tree.BaseTag); err != nil {
		return err
	}
	head, err := m.Commit(ctx, s)
	if err != nil {
		return err
	}
	git := m.Git()
	return errors.Join(
		git.Run(ctx, "update-ref", previousRef, targetRef), git.Run(ctx, "update-ref", "-d", targetRef),
		m.Import(ctx, to, tree.BaseTag), git.Run(ctx, "reset", "--quiet", "--hard", head),
	)
}

// rebase runs git rebase, and returns a *Conflict if it stops at one.
func (m merge) rebase(ctx context.Context, args ...string) error {
	// Squashing strips comments from a message, and a header's lines may start with #.
	git := m.Git().With("GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=merge.conflictStyle", "GIT_CONFIG_VALUE_0=diff3",
		"GIT_CONFIG_KEY_1=core.commentChar", "GIT_CONFIG_VALUE_1=\x1f")
	failure := git.Run(ctx, append([]string{"rebase"}, args...)...)
	if failure == nil {
		return nil
	}
	files, err := m.changed(ctx, "--diff-filter=U")
	switch {
	case err == nil && len(files) > 0:
		return m.conflict(ctx, files)
	case err == nil && m.fixupUndoesItsPatch(ctx):
		if err := git.Run(ctx, "reset", "--quiet", "--soft", "HEAD^"); err != nil {
			return err
		}
		return m.rebase(ctx, "--continue")
	}
	return failure
}

// fixupUndoesItsPatch reports whether git has stopped because squashing would leave an empty commit. --empty=drop does
// not cover that.
func (m merge) fixupUndoesItsPatch(ctx context.Context) bool {
	return m.Rebasing() && m.Git().Run(ctx, "diff", "--cached", "--quiet", "HEAD^") == nil
}

func (m merge) conflict(ctx context.Context, files []string) error {
	name, err := m.PatchName(ctx, "REBASE_HEAD")
	if err != nil {
		return err
	}
	return &Conflict{Patch: name, Files: files}
}

func (m merge) changed(ctx context.Context, selector string) ([]string, error) {
	out, err := m.Git().Output(ctx, "diff", "--name-only", "-z", selector)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// advance carries the merge as far as it can go, from wherever it stands.
func (m merge) advance(ctx context.Context) error {
	var err error
	if m.Rebasing() {
		err = m.resume(ctx)
	} else if m.Git().Run(ctx, "merge-base", "--is-ancestor", targetRef, "HEAD") != nil {
		err = m.rebase(ctx, "--merge", "--empty=drop", "--onto", targetRef, previousRef)
	}
	if err != nil {
		return err
	}
	fixups, err := m.Git().Line(ctx, "rev-list", "--extended-regexp", "--grep=^(fixup|squash|amend)! ", targetRef+"..HEAD")
	if err != nil || fixups == "" {
		return err
	}
	if err := m.checkCommitted(ctx); err != nil {
		return err
	}
	return m.rebase(ctx, "--interactive", "--autosquash", "--empty=drop", targetRef)
}

// resume takes the files as they stand for the resolution, if no conflict is left in them.
func (m merge) resume(ctx context.Context) error {
	open, err := m.unresolved(ctx)
	if err != nil {
		return err
	}
	if len(open) > 0 {
		return m.conflict(ctx, open)
	}
	if err := m.Git().Run(ctx, "add", "--all"); err != nil {
		return err
	}
	// Left to itself, git rebase would strip the header's lines that start with #.
	if staged, err := m.changed(ctx, "--cached"); err != nil {
		return err
	} else if len(staged) > 0 {
		if err := m.Git().Run(ctx, "commit", "--quiet", "--cleanup=verbatim", "--reuse-message=REBASE_HEAD"); err != nil {
			return err
		}
	}
	return m.rebase(ctx, "--continue")
}

// unresolved lists the files with conflict markers, and those that one side deleted. The latter
// have no markers, so only `git add` or `git rm` shows that somebody has decided.
func (m merge) unresolved(ctx context.Context) ([]string, error) {
	status, err := m.Git().Output(ctx, "status", "--porcelain", "--no-renames", "--untracked-files=all", "-z")
	if err != nil {
		return nil, err
	}
	var open []string
	for _, entry := range strings.FieldsFunc(status, func(r rune) bool { return r == 0 }) {
		state, name := entry[:2], entry[3:]
		text, err := os.ReadFile(filepath.Join(m.Dir, name))
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if state == "DU" || state == "UD" || conflictMarker.Match(text) {
			open = append(open, name)
		}
	}
	return open, nil
}

// result returns the merged series.
func (m merge) result(ctx context.Context) (series.Series, error) {
	if err := m.checkCommitted(ctx); err != nil {
		return nil, err
	}
	return m.Series(ctx, tree.BaseTag)
}
