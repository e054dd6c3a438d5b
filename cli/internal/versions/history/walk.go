package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Before returns the place of the version that another followed, or -1 for version 1.
func (h *History) Before(at int) (int, error) {
	if number := h.Versions[at].Number; at == 0 && number > 1 {
		return 0, fmt.Errorf("%w %d any more", ErrNoVersion, number-1)
	}
	return at - 1, nil
}

// PartAt is [History.StateAt] for only some resources, and needs little memory. Place -1 has the empty state.
func (h *History) PartAt(ctx context.Context, at int, keep func(resource.URN) bool) (part *apitype.DeploymentV3, err error) {
	if at < 0 {
		return nil, nil
	}
	v := h.Versions[at]
	if v.Checkpoint.Key == "" {
		_, err := h.State(ctx, v)
		return nil, err
	}
	err = head.Examine(ctx, h.Store, v.Checkpoint, func(stored *checkpoint.Checkpoint) error {
		narrowed, err := stored.Narrowed(keep)
		if err == nil {
			part, _, err = checkpoint.Named(narrowed.Latest, h.Project, h.Name)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the state of version %d cannot be read: %s: %w", v.Number, v.Checkpoint.Key, err)
	}
	return part, nil
}

// Matching returns the numbers of the versions whose entries match. It passes over entries that cannot be parsed.
func (f Folder) Matching(ctx context.Context, versions []Version, matches func(*Entry) bool) ([]int, error) {
	numbers := make([]int, len(versions))
	err := parallel.Each(ctx, parallelReads, versions, func(ctx context.Context, i int, v Version) error {
		object, err := f.Store.Read(ctx, v.Entry.Key)
		if entry := (&Entry{}); err == nil && decode(object.Data, entry) == nil && matches(entry) {
			numbers[i] = v.Number
		}
		return store.Ignore(err, store.ErrNotFound)
	})
	return slices.DeleteFunc(numbers, func(n int) bool { return n == 0 }), err
}
