package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

// Diagnose gathers what is true of the stack. It writes nothing, and is safe beside a live run.
func (s *Stack) Diagnose(ctx context.Context) (facts advice.Facts, err error) {
	facts.Stack = s.Layout
	if facts.Holders, err = s.lock.Others(ctx); err != nil {
		return facts, err
	}
	if facts.Inspection, err = s.journal.Inspect(ctx); err != nil {
		return facts, err
	}
	// The locks are read on both sides, or a run that starts meanwhile would look interrupted.
	if facts.Guard != nil && !facts.MayBeRunning() {
		facts.Holders, err = s.lock.Others(ctx)
	}
	facts.HasOwnHold = slices.ContainsFunc(facts.Holders, s.IsOwn)
	if facts.Guard == nil {
		facts.Rescued = s.journal.RescuedAhead(facts.Head)
	}
	if clean := facts.Head.Checkpoint; facts.Guard == nil && clean != nil && clean.MayHavePending() {
		if state, err := clean.Parsed(); err == nil && state.Latest != nil {
			facts.Pending = state.Latest.PendingOperations
		}
	}
	return facts, err
}

// Explain is how every error about a stack gets its next step.
func (s *Stack) Explain(ctx context.Context, err error) error {
	if marked, ok := errors.AsType[*versions.MarkedError](err); ok {
		return terminal.Error(advice.OnMarked(marked).Explain(err))
	}
	isDamage := errors.As(err, new(*head.DamagedError)) || errors.As(err, new(*journal.InvalidError))
	if _, isUnfinished := errors.AsType[*journal.UnfinishedError](err); !isDamage && !isUnfinished {
		return terminal.Error(advice.OnError(err, s.Layout, s.backend.locate))
	}
	facts, diagnoseErr := s.Diagnose(ctx)
	if diagnoseErr != nil {
		return terminal.Error(fmt.Errorf("%w\n`%s` tells what to do", err, advice.Journal(s.Layout, "status")))
	}
	return terminal.Error(advice.For(facts).Explain(err))
}
