package journal

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// ScratchName stands for the stack in the doctor's scratch keys, which a kill can leave behind. No stack can have it.
const ScratchName = "~doctor"

// Logged returns the project and name of each stack that has a log.
func Logged(ctx context.Context, s store.Store) (names [][2]string, err error) {
	entries, err := s.List(ctx, Root, store.Deep)
	for _, entry := range entries {
		// A fence alone is what a recovery leaves, and a log that matters has a manifest.
		if parts := strings.Split(strings.TrimPrefix(entry.Key, Root), "/"); len(parts) == 4 && wal.IsManifestName(parts[3]) {
			names = append(names, [2]string{parts[0], parts[1]})
		}
	}
	return names, err
}

// Traces returns the project and name of each stack that has a log or a history, whether or not it has a checkpoint.
// It passes over a folder that the role may not list.
func Traces(ctx context.Context, s store.Store) ([][2]string, error) {
	logged := background(func() ([][2]string, error) { return Logged(ctx, s) })
	projects, err := s.List(ctx, ".pulumi/history/", store.Shallow)
	failures := []error{err}
	var listings []func() ([]store.Entry, error)
	for _, project := range projects {
		listings = append(listings, background(func() ([]store.Entry, error) { return s.List(ctx, project.Key, store.Shallow) }))
	}
	names, err := logged()
	failures = append(failures, err)
	for i, listing := range listings {
		stacks, err := listing()
		failures = append(failures, err)
		for _, stack := range stacks {
			if stack.IsFolder && path.Base(stack.Key) != ScratchName {
				names = append(names, [2]string{path.Base(projects[i].Key), path.Base(stack.Key)})
			}
		}
	}
	for _, err := range failures {
		if err != nil && !errors.Is(err, store.ErrDenied) {
			return nil, err
		}
	}
	return names, nil
}
