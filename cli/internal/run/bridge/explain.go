package bridge

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Diagnose gathers what is true of the stack. It writes nothing, and is safe beside a live run.
func (s *Stack) Diagnose(ctx context.Context) (facts advice.Facts, err error) {
	facts.Stack = s.Journal
	if facts.Holders, err = s.lock.Others(ctx); err != nil {
		return facts, err
	}
	if facts.Inspection, err = s.Journal.Inspect(ctx); err != nil {
		return facts, err
	}
	// The locks are read on both sides, or a run that starts meanwhile would look interrupted.
	if facts.Guard != nil && !facts.MayBeRunning() {
		facts.Holders, err = s.lock.Others(ctx)
	}
	if facts.Guard == nil {
		facts.Rescued = s.Journal.RescuedAhead(facts.Head)
	}
	if clean := facts.Head.Checkpoint; facts.Guard == nil && clean != nil && clean.MayHavePending() {
		if state, err := clean.State(); err == nil && state.Latest != nil {
			facts.Pending = state.Latest.PendingOperations
		}
	}
	return facts, err
}

// Explain is how every error about a stack gets its next step.
func (s *Stack) Explain(ctx context.Context, err error) error {
	_, isDamage := errors.AsType[*journal.DamagedError](err)
	_, isUnfinished := errors.AsType[*journal.UnfinishedError](err)
	const offSwitch = "Set " + settings.JournalingVar + "=false to use this store as upstream Pulumi does"
	switch {
	case isDamage, isUnfinished:
		facts, diagnoseErr := s.Diagnose(ctx)
		if diagnoseErr != nil {
			return terminal.Error(fmt.Errorf("%w\n`%s` tells what to do", err, s.Journal.Command("status")))
		}
		err = advice.For(facts).Explain(err)
	case errors.Is(err, journal.ErrChanged):
		err = fmt.Errorf("%w after this command read it, so it was not overwritten; run the command again", err)
	case errors.Is(err, lease.ErrLost):
		err = fmt.Errorf("%w. Nothing was changed; run the command again", err)
	case errors.Is(err, journal.ErrJournalDenied):
		err = fmt.Errorf("%w\nNothing was changed. Grant the role list, read, write and delete on %s/, as it has on "+
			".pulumi/stacks/.\n%s", err, s.backend.locate(journal.Root), offSwitch)
	case errors.Is(err, journal.ErrListingDenied):
		err = fmt.Errorf("%w\nNothing was changed. Grant the role list on %s/.\n%s", err, s.backend.locate(StacksFolder), offSwitch)
	case errors.Is(err, wal.ErrNoConditions), errors.Is(err, store.ErrUnsupported):
		err = fmt.Errorf("%w\nJournaling needs conditional writes. No resource was changed. %s", err, offSwitch)
	}
	return terminal.Error(err)
}
