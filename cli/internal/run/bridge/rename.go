package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// IsMarked reports whether the last look at the stack showed the mark of a rename or a copy.
func (s *Stack) IsMarked() bool { return s.seen().listing.Has(s.MarkKey()) }

// Rename moves the stack and all that is its own, under the locks of both names, or finishes an earlier try.
func (s *Stack) Rename(ctx context.Context, to *Stack) error {
	if !to.HasOwnFolders() {
		return to.badName()
	}
	var isTaken bool
	if err := parallel.All(
		func() (err error) { _, isTaken, err = to.Find(ctx); return err },
		func() (err error) { _, _, err = s.Find(ctx); return err },
	); err != nil {
		return err
	}
	// Asked before any lock, this also keeps two stacks that are to swap names from waiting for each other.
	isResumed := s.IsMarked() || to.IsMarked()
	if isTaken && !isResumed || s == to {
		return versions.ErrNameTaken
	}
	old, err := s.lockToRename(ctx, isResumed)
	if err != nil {
		return err
	}
	defer old.release()
	if !old.session.Head().Exists() && !old.session.Head().Marked && !to.IsMarked() {
		return backenderr.StackNotFoundError{StackName: s.Name}
	}
	rename := &versions.Rename{
		From:     old.session.Writer,
		Progress: report.Progress(func(line string) { s.backend.inform(fmt.Sprintf("Renaming %s: %s", s.FullName(), line)) }),
		Vet:      func(state *apitype.DeploymentV3) error { return s.Survey(to).Refuse(ctx, owners.Claims(state), false) },
	}
	rename.Anticipate(to.Layout)
	// No `pulumi cancel` reaches the lock that a killed rename has left on a name with no stack.
	renamed, err := to.lockToRename(ctx, true)
	if err != nil {
		return err
	}
	defer renamed.release()

	rename.To = renamed.session.Writer
	err = rename.Prepare(old.signals.waiting)
	if err == nil {
		err = cmp.Or(old.session.AwaitCleanup(), old.mayBegin(), renamed.mayBegin())
	}
	if err == nil {
		old.signals.enter(finishing)
		renamed.signals.enter(finishing)
		err = s.whileHeldAsWell(old.signals.durable, to, func() error { return rename.Finish(old.signals.durable) })
	}
	switch ctx := old.signals.durable; {
	case err == nil, errors.Is(err, versions.ErrNameTaken):
		return err
	case errors.Is(err, versions.ErrHistoryInTheWay):
		return to.Explain(ctx, err)
	case errors.As(err, new(*versions.MarkedError)):
		return s.Explain(ctx, err)
	case renamed.session.Head().Marked || old.session.Head().Marked:
		return advice.OnMarked(&versions.MarkedError{Stack: s.Layout, Mark: versions.Mark{From: s.Layout, To: to.Layout}}).
			Explain(terminal.Error(fmt.Errorf("the rename was cut short, and nothing is lost: %w", err)))
	default:
		return s.Explain(ctx, err)
	}
}

func (s *Stack) lockToRename(ctx context.Context, takeOver bool) (*Locked, error) {
	t, err := s.acquireOrTakeOver(ctx, takeOver)
	if err != nil {
		return nil, err
	}
	locked, err := t.open(journal.RecoverGuarded)
	if err != nil {
		return nil, s.Explain(ctx, err)
	}
	locked.reportRecoveries()
	return locked, nil
}
