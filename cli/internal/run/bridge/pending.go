package bridge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/pending"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// stoppedError gives a run that stops at pending creates its own exit code. Upstream looks for that on the outermost
// error alone, so nothing may wrap it.
type stoppedError string

func (e stoppedError) Error() string     { return string(e) }
func (stoppedError) CustomExitCode() int { return advice.ExitPending }

// settleFirst deals with pending creates before the first pass of the engine under a lock, which may be a preview.
func (l *Locked) settleFirst(spec RunSpec) error {
	if l.hasSettled {
		return nil
	}
	l.hasSettled = true
	if stored := l.session.Head().Checkpoint; stored == nil || !stored.MayHavePending() {
		return nil
	}
	if err := l.adoptClaimed(spec); err != nil {
		return terminal.Error(err)
	}
	policy := l.stack.backend.Settings.OnPendingCreates()
	if policy == settings.Continue || spec.Kind != apitype.UpdateUpdate && spec.Kind != apitype.DestroyUpdate {
		return nil
	}

	var stop error
	err := l.Edit(func(ctx context.Context, state *State) (*apitype.TypedDeployment, error) {
		count := pending.Creates(state.Latest)
		if count == 0 {
			return nil, nil
		}
		name := l.stack.FullName()
		if policy == settings.Stop {
			stop = l.stopped(spec, count, report.Unsettled(name, state.Latest))
			return nil, nil
		}
		l.stack.backend.inform(fmt.Sprintf("Looking for what %s may have made (%s is %s).",
			report.Count(count, "pending create", "pending creates"), settings.PendingCreatesVar, policy))
		return l.withSession(ctx, spec, state, func(session *pending.Session) ([]pending.Finding, error) {
			findings, err := session.Resolve(ctx)
			if err != nil {
				return nil, err
			}
			for i := range findings {
				if policy == settings.Adopt {
					findings[i].Accept()
				}
			}
			l.stack.backend.inform(pending.Explain(findings) + pending.Tally(findings) + ".")
			stop = l.afterResolving(spec, findings)
			return findings, nil
		})
	})
	if err != nil && l.signals.interrupted() == nil {
		err = fmt.Errorf("settling pending creates: %w\nNo resource was changed. %s=continue goes on without, and may create them twice",
			err, settings.PendingCreatesVar)
	}
	if err != nil {
		return terminal.Error(err)
	}
	return stop
}

// afterResolving stops the run unless creating again what is still pending cannot make a second copy.
func (l *Locked) afterResolving(spec RunSpec, findings []pending.Finding) error {
	left := slices.DeleteFunc(slices.Clone(findings), func(f pending.Finding) bool { return !f.IsLeftCreate() })
	if len(left) == 0 {
		return nil
	}
	advised := advice.OnUnresolved(l.stack.FullName(), pending.HasMatches(left))
	if slices.ContainsFunc(left, func(f pending.Finding) bool { return !f.Repeatable }) {
		return l.stopped(spec, len(left), advised.String())
	}
	l.stack.backend.warn(fmt.Sprintf("going on with %s left. The program fixes the id of each, so there can be no second copy. But a create "+
		"may fail because its resource exists, and a destroy leaves that resource behind.\n%s",
		report.Count(len(left), "pending create", "pending creates"), advised))
	return nil
}

func (l *Locked) stopped(spec RunSpec, count int, advised string) error {
	risk := "make a second copy"
	if spec.Kind == apitype.DestroyUpdate {
		risk = "leave a resource behind"
	}
	return stoppedError(terminal.Lines(fmt.Sprintf("%s has %s, and going on could %s. No resource was changed (%s is %s).\n%s",
		l.stack.FullName(), report.Count(count, "pending create", "pending creates"), risk,
		settings.PendingCreatesVar, l.stack.backend.Settings.OnPendingCreates(), strings.TrimSpace(advised))))
}

// adoptClaimed finishes what upstream's `refresh` began when it was given ids. Its engine would only drop them.
func (l *Locked) adoptClaimed(spec RunSpec) error {
	var refused error
	err := l.Edit(func(ctx context.Context, state *State) (*apitype.TypedDeployment, error) {
		pairs := pending.Claimed(state.Latest)
		if len(pairs) == 0 {
			return nil, nil
		}
		return l.withSession(ctx, spec, state, func(session *pending.Session) (findings []pending.Finding, _ error) {
			if findings, refused = session.Adopt(ctx, pairs); len(findings) > 0 {
				l.stack.backend.inform(pending.Explain(findings) + pending.Tally(findings) + ".")
			}
			return findings, context.Cause(ctx)
		})
	})
	if err == nil && refused != nil {
		return fmt.Errorf("%w\nWhat was not adopted is still pending", refused)
	}
	return err
}

// withSession applies what look finds, with providers run as the engine would run them.
func (l *Locked) withSession(
	ctx context.Context, spec RunSpec, state *State, look func(*pending.Session) ([]pending.Finding, error),
) (*apitype.TypedDeployment, error) {
	op, b := spec.Operation, l.stack.backend
	plugins, err := pending.NewPlugins(ctx, op.Proj, op.Root)
	if err != nil {
		return nil, err
	}
	defer plugins.Close()
	session, err := pending.Open(ctx, state.Latest, pending.Options{
		Secrets: op.SecretsProvider, Plugins: plugins, Wait: b.Settings.PendingWait,
		Autonamer: op.Opts.Engine.Autonamer, Progress: b.inform,
	})
	if err != nil {
		return nil, err
	}
	findings, err := look(session)
	if err != nil {
		return nil, err
	}
	return session.Apply(ctx, findings)
}

// warnOfPending is for a preview, in which upstream's engine says nothing of pending operations.
func (s *Stack) warnOfPending(state *State) {
	if state.Latest != nil && len(state.Latest.PendingOperations) > 0 {
		s.backend.warn(fmt.Sprintf("the stack has %s, which this preview takes no account of. %s",
			report.Count(len(state.Latest.PendingOperations), "pending operation", "pending operations"),
			report.Unsettled(s.FullName(), state.Latest)))
	}
}

// Reword replaces the advice in the engine's warning of pending operations, which is to look for each by hand.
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
	return engine.NewEvent(payload)
}
