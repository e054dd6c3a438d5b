package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// DiffFile receives the changes that Report lists.
const DiffFile = "build/upstream-changes.diff"

// A change is a declaration's text in two versions. One that is absent is empty.
type change struct {
	Declaration
	before, after string
}

func (c change) String() string {
	switch {
	case c.before == "":
		return c.Name + " (new)"
	case c.after == "":
		return c.Name + " (gone)"
	}
	return c.Name
}

func (t Topic) changes(from, to Upstream) ([]change, error) {
	changed := map[Declaration]change{}
	for _, spot := range t.Spots {
		before, errBefore := from.Declarations(spot)
		after, errAfter := to.Declarations(spot)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return nil, err
		}
		for _, d := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
			if before[d] != after[d] {
				changed[d] = change{d, before[d], after[d]}
			}
		}
	}
	return slices.SortedFunc(maps.Values(changed), func(a, b change) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Name, b.Name))
	}), nil
}

// Report logs the watched declarations that differ between two versions, and writes their diff to DiffFile.
func Report(ctx context.Context, p *project.Project, from, to Upstream) error {
	topics, err := ReadList(p.Path(ListFile))
	if err != nil {
		return err
	}
	p.Logf("Upstream's changes from %s to %s, in what we copy or work around (the diff is in %s):", from.Version, to.Version, DiffFile)
	var all []change
	for _, topic := range topics {
		changes, err := topic.changes(from, to)
		if err != nil {
			return err
		}
		if len(changes) == 0 {
			p.Logf("  %s: no change", topic.Title)
			continue
		}
		p.Logf("  %s: check %s", topic.Title, strings.Join(topic.Ours, ", "))
		names := map[string][]string{}
		for _, c := range changes {
			names[c.File] = append(names[c.File], c.String())
		}
		for _, file := range slices.Sorted(maps.Keys(names)) {
			p.Logf("    %s: %s", file, strings.Join(names[file], ", "))
		}
		all = append(all, changes...)
	}
	text, err := diff(ctx, all)
	if err != nil {
		return err
	}
	return textfile.Write(p.Path(DiffFile), []byte(text))
}

func diff(ctx context.Context, changes []change) (string, error) {
	if len(changes) == 0 {
		return "", nil
	}
	dir, err := os.MkdirTemp("", "changes-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	for _, c := range changes {
		name := c.File + ":" + c.Name
		err = errors.Join(err,
			textfile.Write(filepath.Join(dir, "old", name), []byte(c.before)), textfile.Write(filepath.Join(dir, "new", name), []byte(c.after)))
	}
	if err != nil {
		return "", err
	}
	// Git exits with 1 when it finds a difference.
	text, err := run.Git(dir).Output(ctx, "diff", "--no-index", "--no-prefix", "--no-color", "--no-ext-diff", "old", "new")
	if text == "" {
		return "", fmt.Errorf("comparing upstream's versions: %w", err)
	}
	return text, nil
}
