package catalog

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// parallelProjects bounds the projects that are listed at once.
const parallelProjects = 64

// Logged returns each stack that has a log.
func Logged(ctx context.Context, s store.Store) (stacks []keys.Layout, err error) {
	entries, err := s.List(ctx, keys.Journals, store.Deep)
	for _, entry := range entries {
		// A fence alone is what a recovery leaves, and a log that matters has a manifest.
		if parts := strings.Split(strings.TrimPrefix(entry.Key, keys.Journals), "/"); len(parts) == 4 && wal.IsManifestName(parts[3]) {
			stacks = append(stacks, keys.Layout{Project: parts[0], Name: parts[1]})
		}
	}
	return stacks, err
}

// Traces returns each stack that has a log, or a folder in one of some areas such as [keys.Histories], whether or not
// it has a checkpoint. It passes over a folder that the role may not list.
func Traces(ctx context.Context, s store.Store, areas ...string) ([]keys.Layout, error) {
	logged := parallel.Start(func() ([]keys.Layout, error) { return Logged(ctx, s) })
	projects, projectsErr := foldersIn(ctx, s, areas)
	folders, foldersErr := foldersIn(ctx, s, projects)
	stacks, err := logged()
	for _, folder := range folders {
		if folder = path.Clean(folder); path.Base(folder) != keys.ScratchStack {
			stacks = append(stacks, keys.Layout{Project: path.Base(path.Dir(folder)), Name: path.Base(folder)})
		}
	}
	return stacks, cmp.Or(projectsErr, foldersErr, store.Ignore(err, store.ErrDenied))
}

func foldersIn(ctx context.Context, s store.Store, parents []string) ([]string, error) {
	folders := make([][]string, len(parents))
	err := parallel.Each(ctx, parallelProjects, parents, func(ctx context.Context, i int, parent string) error {
		entries, err := s.List(ctx, parent, store.Shallow)
		for _, entry := range entries {
			if entry.IsFolder {
				folders[i] = append(folders[i], entry.Key)
			}
		}
		return store.Ignore(err, store.ErrDenied)
	})
	return slices.Concat(folders...), err
}
