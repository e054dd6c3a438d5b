package bridge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/pending"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// pendingSetting runs providers as the engine would.
func (s *Stack) pendingSetting(spec RunSpec) pending.Setting {
	return pending.Setting{Project: spec.Operation.Proj, Root: spec.Operation.Root, Wait: s.backend.Settings.PendingWait}
}

// adoptClaimed finishes what upstream's `refresh` began when it was given ids. Its engine would only drop them.
func (l *Locked) adoptClaimed(spec RunSpec) error {
	if stored := l.session.Head().Checkpoint; l.healingMemory.hasNoClaims || stored == nil || !stored.MayHavePending() {
		return nil
	}
	l.healingMemory.hasNoClaims = true
	var refused error
	err := l.Edit(func(ctx context.Context, state *State) (*apitype.TypedDeployment, error) {
		if state.Latest == nil || !slices.ContainsFunc(state.Latest.PendingOperations, pending.IsClaimed) {
			return nil, nil
		}
		setting := l.stack.pendingSetting(spec)
		return pending.Edit(ctx, state.Latest, spec.Operation.SecretsProvider, setting, func(session *pending.Session) (findings []pending.Finding, _ error) {
			if findings, refused = session.Adopt(ctx, session.Claimed()); len(findings) > 0 {
				l.stack.backend.inform(report.Findings(findings) + report.Tally(findings) + ".")
			}
			return findings, context.Cause(ctx)
		})
	})
	if err == nil && refused != nil {
		err = fmt.Errorf("%w\nWhat was not adopted is still pending", refused)
	}
	return terminal.Error(err)
}

// Reword replaces the advice in the engine's warning of pending operations, which is to look for each by hand. A run
// that heals speaks for itself, and shows that warning only with --debug.
func (s *Stack) Reword(event engine.Event) engine.Event {
	const first, last = "These resources are in an unknown state because", "interactively to clear pending CREATE operations."
	if event.Type != engine.DiagEvent {
		return event
	}
	payload, _ := event.Payload().(engine.DiagEventPayload)
	before, rest, hasFirst := strings.Cut(payload.Message, first)
	_, after, hasLast := strings.Cut(rest, last)
	if !hasFirst || !hasLast {
		return event
	}
	payload.Message = before + advice.OnPending(s.FullName()).String() + after
	if s.backend.Settings.OnPendingCreates() != settings.Continue {
		payload.Severity = diag.Debug
	}
	return engine.NewEvent(payload)
}
