package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Walk reads the states of neighbouring versions, newest first, and each of them once.
type Walk struct {
	past *History
	read func(at int) (*apitype.DeploymentV3, error)

	lastAt    int
	lastState *apitype.DeploymentV3
}

// Walk gives each state the stack's present name. narrow, which may be nil, then drops what is of no interest.
func (h *History) Walk(ctx context.Context, narrow func(*apitype.DeploymentV3)) *Walk {
	return &Walk{past: h, read: func(at int) (*apitype.DeploymentV3, error) {
		state, err := h.StateAt(ctx, at)
		if err == nil && narrow != nil {
			narrow(state.Deployment)
		}
		return state.Deployment, err
	}}
}

// At returns the state at a place in Versions.
func (w *Walk) At(at int) (*apitype.DeploymentV3, error) {
	if w.lastState != nil && w.lastAt == at {
		return w.lastState, nil
	}
	state, err := w.read(at)
	w.lastAt, w.lastState = at, state
	return state, err
}

// Before returns the state that a version followed. It is nil for version 1.
func (w *Walk) Before(at int) (*apitype.DeploymentV3, error) {
	switch number := w.past.Versions[at].Number; {
	case number == 1:
		return nil, nil
	case at == 0:
		return nil, fmt.Errorf("%w %d any more", ErrNoVersion, number-1)
	}
	return w.At(at - 1)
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
