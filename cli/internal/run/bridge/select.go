package bridge

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
)

// Select is a command's first step with a stack that it has named, and reports whether the stack exists.
//
// Upstream's writing commands read before they lock. So where that read could be stale, because an update is
// unfinished or the command is to wait its turn, Select takes the lock, and the command keeps it until it ends.
func (s *Stack) Select(ctx context.Context) (exists bool, err error) {
	in := s.backend.Invocation
	mayLock := in.traits.ReadsFirst && !in.engineStarted.Load()
	mustLock := mayLock && (in.traits.RewritesConfig || s.lock.Timeout > 0 && !in.traits.TwoStacks)

	if in.traits.Edits && !mustLock {
		s.loadAhead(ctx)
	}
	hasLog := parallel.Start(func() (bool, error) {
		if !mayLock || mustLock {
			return false, nil
		}
		return s.journal.HasLog(ctx)
	})
	_, exists, err = s.Find(ctx)
	isLogged, lookErr := hasLog()
	switch {
	case err != nil:
		return false, err
	case !exists:
		return s.selectAbsent(ctx)
	case in.traits.Previews && !in.engineStarted.Load():
		s.readAhead(ctx)
		return true, nil
	case lookErr != nil || !mustLock && !isLogged:
		return true, s.Explain(ctx, lookErr)
	}

	locked, err := s.Lock(ctx)
	if _, isGone := errors.AsType[backenderr.StackNotFoundError](err); isGone {
		return false, nil
	}
	if err == nil {
		// A command on two stacks must not keep the first while it waits for the second: two such commands could
		// deadlock.
		locked.lastsForCommand = !in.traits.TwoStacks
		locked.Unlock()
	}
	return true, err
}

// selectAbsent keeps a stack that has lost its checkpoint from passing for one that was never there.
func (s *Stack) selectAbsent(ctx context.Context) (exists bool, err error) {
	findsLost := s.backend.Invocation.traits.FindsLostStack
	// A reader's role may be denied the journal. It is then told that there is no stack, as upstream would tell it.
	if hasLog, _ := s.journal.AsReader().HasLog(ctx); !hasLog && !s.IsMarked() && !findsLost && !s.backend.Invocation.traits.Locks {
		return false, nil
	}
	found, err := s.journal.AsReader().Inspect(ctx)
	switch {
	case err != nil:
		return false, err
	case found.HasOnlyHistory && s.backend.Invocation.traits.Removes:
		return true, nil
	case found.HasOnlyHistory && s.backend.Invocation.traits.Restores:
		return false, nil
	case found.HasOnlyHistory:
		s.backend.warnOnce(advice.OnlyHistory(s.Layout))
		return false, nil
	case found.Problem == nil || findsLost:
		return found.Problem != nil || found.Head.Exists(), nil
	case found.Guard == nil && !s.IsMarked():
		// As upstream does. A command that then creates the stack is stopped by [Locked.mayCreate], which has its own advice.
		if !s.backend.Invocation.traits.Creates {
			s.backend.warnOnce(s.Explain(ctx, found.Problem).Error())
		}
		return false, nil
	}
	return false, s.Explain(ctx, found.Problem)
}
