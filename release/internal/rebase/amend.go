package rebase

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

const continueCommand = "go run ./release rebase --continue"

// compilerPlace matches the start of an error in upstream's files, once they are named as in the merge.
var compilerPlace = regexp.MustCompile(`(?m)^` + MergeDir + `/(\S+\.go):(\d+):`)

// patches maps each commit of the merged series to its patch's name.
func (m merge) patches(ctx context.Context) (map[string]string, error) {
	commits, err := m.Git().Line(ctx, "rev-list", targetRef+"..HEAD")
	names := map[string]string{}
	for commit := range strings.FieldsSeq(commits) {
		if names[commit], err = m.PatchName(ctx, commit); err != nil {
			break
		}
	}
	return names, err
}

// owner names the patch that wrote a line, or else the last that changes the file, or else the last of all.
func (m merge) owner(ctx context.Context, file, line string) string {
	names, _ := m.patches(ctx)
	for _, question := range [][]string{
		{"blame", "--porcelain", "-L", line + "," + line, "HEAD", "--", file},
		{"rev-list", "-1", "HEAD", "--", file},
		{"rev-parse", "HEAD"},
	} {
		answer, _ := m.Git().Line(ctx, question...)
		if commit, _, _ := strings.Cut(answer, " "); names[commit] != "" {
			return names[commit]
		}
	}
	return "PATCH"
}

// amend commits the uncommitted changes as a fixup of a patch, for advance to squash.
func (m merge) amend(ctx context.Context, patch string) error {
	if m.Rebasing() {
		return fmt.Errorf("a conflict is being resolved, which needs no --amend: run `%s`", continueCommand)
	}
	names, err := m.patches(ctx)
	if err != nil {
		return err
	}
	for commit, name := range names {
		if name != strings.TrimPrefix(patch, "patches/") {
			continue
		}
		if changes, err := m.Uncommitted(ctx); err != nil || changes == "" {
			return err // Nothing to add, if the maintainer mended cli/ instead.
		}
		if err := m.Git().Run(ctx, "add", "--all", "--force"); err != nil {
			return err
		}
		return m.Git().Run(ctx, "commit", "--quiet", "--message", "fixup! "+commit+"\n\nPatch: "+name)
	}
	return fmt.Errorf("the merged series has no patch %q: `go run ./release patches` lists the names", patch)
}

func (m merge) checkCommitted(ctx context.Context) error {
	changes, err := m.Uncommitted(ctx)
	if err != nil || changes == "" {
		return err
	}
	first, _, _ := strings.Cut(changes, "\n")
	return fmt.Errorf("%s has changes that are in no patch:\n%s\nTo add them to the last patch that changes the first file, run\n  %s --amend %s",
		MergeDir, changes, continueCommand, m.owner(ctx, first[3:], "0"))
}

// buildAdvice says how to go on after a build that printed log.
func (m merge) buildAdvice(ctx context.Context, log string) string {
	place := compilerPlace.FindStringSubmatch(log)
	if place == nil {
		return "Correct the cause in your checkout: in cli/, or by raising pulumi-yaml in tools/yaml-host/go.mod. Then run\n  " + continueCommand
	}
	patch := m.owner(ctx, place[1], place[2])
	return fmt.Sprintf("Edit %s/%s, at line %s, with whatever else belongs to %s. Then run\n  %s --amend %[4]s",
		MergeDir, place[1], place[2], patch, continueCommand)
}

// renamedLog shows and keeps what the trial's compiler prints, with paths under build/upstream rewritten to MergeDir.
// As printed they would lead to the checkout's copy of the old version, where an edit has no effect on the rebase.
type renamedLog struct {
	show    func(format string, args ...any)
	pending string
	kept    strings.Builder
}

func (l *renamedLog) Write(data []byte) (int, error) {
	l.pending += string(data)
	for {
		line, rest, whole := strings.Cut(l.pending, "\n")
		if !whole {
			return len(data), nil
		}
		if file, ok := strings.CutPrefix(strings.TrimPrefix(line, "./"), tree.Dir+"/"); ok {
			line = MergeDir + "/" + file
		}
		l.show("%s", line)
		l.kept.WriteString(line + "\n")
		l.pending = rest
	}
}
