package seam

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Summarize describes the stacks that upstream has just listed. One that cannot be read is named, and listed bare.
func Summarize[Ref backend.StackReference](ctx context.Context, b *Backend, refs []Ref) ([]backend.StackSummary, error) {
	listed, err := b.bridge.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	rows := make([]backend.StackSummary, len(refs))
	err = parallel.Each(ctx, b.bridge.StacksAtOnce(), refs, func(ctx context.Context, i int, ref Ref) error {
		s := b.stack(ref)
		switch summary, err := listed.Summary(ctx, s); {
		case err == nil:
			rows[i] = stackRow{ref, summary.Summary}
		case errors.Is(err, store.ErrNotFound):
		case ctx.Err() == nil && s.PassOver(s.Explain(ctx, err)):
			rows[i] = stackRow{ref: ref}
		default:
			return err
		}
		return nil
	})
	return slices.DeleteFunc(rows, func(row backend.StackSummary) bool { return row == nil }), err
}

type stackRow struct {
	ref backend.StackReference
	checkpoint.Summary
}

func (r stackRow) Name() backend.StackReference { return r.ref }

func (r stackRow) LastUpdate() *time.Time {
	if r.Time.IsZero() {
		return nil
	}
	return &r.Time
}

func (r stackRow) ResourceCount() *int {
	if !r.Deployed {
		return nil
	}
	return &r.Resources
}

// ReadOutputs is Read for a caller that needs only the secrets provider and the root resource.
func (b *Backend) ReadOutputs(ctx context.Context, ref backend.StackReference) (*apitype.CheckpointV3, error) {
	if s := b.stack(ref); s.Held() == nil {
		return s.Outputs(ctx)
	}
	state, _, _, err := b.Read(ctx, ref)
	return state, err
}

// Export returns the deployment, with the changes of an unfinished update.
func (b *Backend) Export(ctx context.Context, ref backend.StackReference) (*apitype.UntypedDeployment, error) {
	s := b.stack(ref)
	locked := s.Held()
	if locked == nil {
		return s.Export(ctx)
	}
	state, err := locked.Read(ctx)
	if err != nil {
		return nil, err
	}
	return state.Export()
}
