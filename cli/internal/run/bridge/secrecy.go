package bridge

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// LastKnown returns the state that says what is a secret now: an unfinished update's, the checkpoint's, or where that is
// lost the newest version's. It is nil if there is none, and must not be changed.
func (s *Stack) LastKnown(ctx context.Context, past *history.History) (*apitype.DeploymentV3, error) {
	found, err := s.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	if found.Recovery != nil {
		return found.Recovery.Deployment, nil
	}
	if present := found.Head.Checkpoint; present != nil {
		if state, err := present.Parsed(); err == nil && state.Latest != nil && len(state.Latest.Resources) > 0 {
			return state.Latest, nil
		}
	}
	for at := range slices.Backward(past.Versions) {
		if state, err := past.StateAt(ctx, at); err == nil || !IsOneStacksFault(err) {
			return state.Deployment, err
		}
	}
	return nil, nil
}
