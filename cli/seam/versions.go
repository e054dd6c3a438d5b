package seam

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/keyring"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// History returns a page of a stack's history, newest first, with each entry's number.
func (b *Backend) History(ctx context.Context, ref backend.StackReference, pageSize, page int) ([]backend.UpdateInfo, error) {
	past, err := b.stack(ref).History(ctx)
	if err != nil {
		return nil, err
	}
	return past.Page(ctx, pageSize, page)
}

// ExportVersion returns the state of a version. It has the stack's present name, so that it can be imported.
func (b *Backend) ExportVersion(ctx context.Context, ref backend.StackReference, version string) (*apitype.UntypedDeployment, error) {
	number, err := history.ParseNumber(version)
	if err != nil {
		return nil, err
	}
	stack := b.stack(ref)
	past, err := stack.History(ctx)
	if err != nil {
		return nil, err
	}
	state, err := past.StateOf(ctx, number)
	if err != nil {
		return nil, terminal.Error(err)
	}
	now, err := stack.LastKnown(ctx, past)
	if err != nil {
		return nil, terminal.Error(err)
	}
	if err := keyring.Local().Conceal(ctx, state.Deployment, now); err != nil {
		return nil, terminal.Error(fmt.Errorf("version %d cannot be exported: %w", number, err))
	}
	data, err := encoding.JSON.Marshal(state.Deployment)
	return &apitype.UntypedDeployment{Version: state.Version, Features: state.Features, Deployment: data}, err
}

// Rename moves a locked stack, with all that belongs to it. renamed is its state under the new name.
func (b *Backend) Rename(from, to backend.StackReference, renamed *apitype.VersionedCheckpoint) error {
	locked := b.stack(from).Held()
	if locked == nil {
		return errNotLocked
	}
	return locked.Rename(b.stack(to), &checkpoint.Checkpoint{Version: renamed.Version, Features: renamed.Features, Body: renamed.Checkpoint})
}
