package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// Options are the flags of `state copy`.
type Options struct {
	DryRun bool
	// TakeOver waits out the lease of a process that died with the target's lock.
	TakeOver bool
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
		return Summary{}, fmt.Errorf("%w\nIf the source's is the one to keep, rename the stack at the target, and copy again", err)
	}
	if err != nil {
		return Summary{}, from.Explain(ctx, err)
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
