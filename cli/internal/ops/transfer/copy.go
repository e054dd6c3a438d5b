package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// Options are the flags of `state copy`.
type Options struct {
	DryRun bool
	// TakeOver waits out the lease of a process that died with the target's lock.
	TakeOver bool
	// Others are the target's stacks that must not manage what the copy brings. With nil, they may.
	Others *bridge.Survey
	// Progress may be nil.
	Progress func(done, total int)
}

// Copy brings a stack's copy up to date. It takes the target's lock only if there is something to write.
func Copy(ctx context.Context, from, to *bridge.Stack, options Options) (Summary, error) {
	from.Backend().Store.SetReadOnly(true)
	target, err := to.Versions().Load(ctx)
	if err != nil {
		return Summary{}, err
	}
	plan, err := Compare(ctx, from, to.Versions(), target)
	if errors.Is(err, ErrMovedOn) {
		return Summary{}, fmt.Errorf("%w\nIf the source's is the one to keep, remove the stack at the target, with --preserve-config, and copy again", err)
	}
	if err != nil {
		return Summary{}, from.Explain(ctx, err)
	}
	if err := plan.refuseSecondOwners(ctx, target, options.Others); err != nil {
		return Summary{}, err
	}
	if options.DryRun || plan.IsEmpty() {
		return plan.Summary, nil
	}
	locked, err := to.LockToReceive(ctx, options.TakeOver)
	if err != nil {
		return plan.Summary, err
	}
	defer locked.Unlock()
	if err := locked.IsStill(target); err != nil {
		return plan.Summary, err
	}
	ctx, stop := locked.UntilInterrupted(ctx)
	defer stop()
	err = plan.Apply(ctx, locked, versions.Mark{Source: from.Backend().Address(), Target: to.Backend().Address()}, options.Progress)
	return plan.Summary, err
}

// refuseSecondOwners passes a copy that was cut short, since only its end frees the target.
func (p *Plan) refuseSecondOwners(ctx context.Context, target *head.Head, others *bridge.Survey) error {
	if others == nil || !p.State || target.Marked {
		return nil
	}
	next, err := p.state.Parsed()
	had := &apitype.CheckpointV3{}
	if err == nil && target.Is(head.Sound, head.Invalid) {
		had, err = target.Checkpoint.Parsed()
	}
	if err == nil {
		err = others.Refuse(ctx, owners.NotIn(next.Latest, had.Latest), false)
	}
	if errors.As(err, new(*owners.SharedError)) {
		return fmt.Errorf("at the target, %w\nAfter a move, copy with --all. After a rename, remove the other name at the target, with --preserve-config. "+
			"If they only look alike, add --allow-shared", err)
	}
	return err
}
