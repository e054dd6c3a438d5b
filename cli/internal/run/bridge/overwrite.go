package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
)

// LockToOverwrite is Lock for a command that will replace the whole state with one that it made without the lock.
// It fails if the state has changed since the command read it, and recovers only for an import.
func (s *Stack) LockToOverwrite(ctx context.Context, next *apitype.UntypedDeployment) (*Locked, error) {
	traits, policy := s.backend.Invocation.traits, journal.RecoverNothing
	if traits.Forced {
		policy = journal.RecoverRestored
	}
	// An import does not read the state. If it waits for the lock, it would then erase the update that it waited for.
	// Reading now lets mayOverwrite see that the state has changed.
	if s.lock.Timeout > 0 && s.Held() == nil && s.seen().present == nil {
		if _, err := s.peek(ctx); err != nil {
			return nil, err
		}
	}
	locked, err := s.lockAnd(ctx, policy, (*Locked).mayOverwrite)
	_, isUnfinished := errors.AsType[*journal.UnfinishedError](err)
	if isUnfinished && traits.Imports {
		return s.lockToImportOver(ctx, next)
	}
	if held, isHeld := errors.AsType[*lease.HeldError](err); isHeld && !held.IsHold() || isUnfinished {
		err = fmt.Errorf("%w\nNothing was written; run the command again after that", err)
	}
	return locked, err
}

// mayOverwrite refuses if the state has changed since this command read it. If a forced import has just recovered an
// update, it archives that state instead.
func (l *Locked) mayOverwrite() error {
	// After an edit the rescue file would no longer fit, and nothing would tell of it. An import may be of that file.
	if l.stack.backend.Invocation.traits.ReadsFirst && l.stack.journal.RescuedAhead(l.session.Head()) != nil {
		return l.stack.journal.Unfinished()
	}
	if l.Journals() {
		l.session.LookAhead(l.signals.durable) // Upstream has yet to serialize the state.
	}
	if len(l.session.Recovered) == 0 {
		if read := l.stack.seen().present; read != nil && !read.Same(l.session.Head()) {
			return head.ErrChanged
		}
		return nil
	}
	key, err := l.session.KeepRecovered(l.signals.durable)
	if err == nil {
		b := l.stack.backend
		b.warn("the import replaces the recovered state, which is kept at " + b.locate(key))
	}
	return err
}

// lockToImportOver recovers an unfinished update for an import that has all that the update made. It judges before it
// recovers, or the same import would pass when it was tried again.
func (s *Stack) lockToImportOver(ctx context.Context, next *apitype.UntypedDeployment) (*Locked, error) {
	var file apitype.DeploymentV3
	if err := json.Unmarshal(next.Deployment, &file); err != nil {
		return nil, err
	}
	found, err := s.journal.Inspect(ctx)
	switch {
	case err != nil:
		return nil, err
	case found.Problem != nil:
		return nil, s.Explain(ctx, found.Problem)
	case found.Recovery == nil:
		return nil, s.Explain(ctx, head.ErrChanged)
	}
	base, err := found.Head.Checkpoint.Parsed()
	if err != nil {
		return nil, err
	}
	judge := func(recovery *journal.Recovery) error {
		if lacking := recovery.MadeAndNotIn(base.Latest, &file); len(lacking) > 0 {
			return errors.New(report.ImportLacks(s.FullName(), recovery, lacking))
		}
		return nil
	}
	if err := judge(found.Recovery); err != nil {
		return nil, err
	}
	return s.lockAnd(ctx, journal.RecoverRestored, func(l *Locked) error {
		recovered := l.session.Recovered
		if len(recovered) != 1 || recovered[0].Guard.Epoch != found.Guard.Epoch {
			return head.ErrChanged
		}
		return judge(recovered[0]) // A run that was only stalled may have gone on until it was fenced.
	})
}
