package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/resume"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/pending"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// healingMemory is what a preview hands on to the update that follows it under the same lock.
type healingMemory struct {
	answers map[int]resume.Answer
	// forDestroy is what the destroy's preview found, and so all that the destroy may take along.
	forDestroy []pending.Finding
	// hasNoClaims is set once adoptClaimed has run.
	hasNoClaims bool
}

// healing is a pass of the engine, with what it does about the operations that an interrupted run left pending.
type healing struct {
	pass
	stack  *Stack
	spec   RunSpec
	memory *healingMemory
	policy settings.Policy

	// These are set once the state is loaded.
	resuming  *resume.Pass
	isAmended bool
	// kept are the resources that a destroy must leave.
	kept []resource.URN
}

// heal has spec's loading prepare the snapshot too. The caller sets the pass.
func (s *Stack) heal(ctx context.Context, spec *RunSpec, memory *healingMemory) *healing {
	h := &healing{stack: s, spec: *spec, memory: memory, policy: s.backend.Settings.OnPendingCreates()}
	if h.spec.Kind == apitype.PreviewUpdate {
		h.spec.Kind, h.spec.DryRun = apitype.UpdateUpdate, true
	}
	spec.healing, spec.Load = h, func(state *State) (*deploy.Snapshot, error) {
		snapshot, err := h.spec.Load(state)
		if err == nil && snapshot != nil && len(snapshot.PendingOperations) > 0 {
			err = h.prepare(ctx, state, snapshot)
		}
		if err == nil {
			h.resuming = resume.Begin(ctx, snapshot, resume.Options{
				Kind: h.spec.Kind, DryRun: h.spec.DryRun, Wait: s.backend.Settings.PendingWait, Answers: memory.answers,
				Heals: h.policy != settings.Continue, TakesMatches: h.policy == settings.Adopt,
			})
			h.isAmended = h.isAmended || h.resuming.Amended
		}
		return snapshot, err
	}
	return h
}

// onlyPreviews reports that no update follows this pass.
func (h *healing) onlyPreviews() bool { return h.stack.Held() == nil }

// prepare does what the policy asks for before the engine starts.
func (h *healing) prepare(ctx context.Context, state *State, snapshot *deploy.Snapshot) error {
	name, b := h.stack.FullName(), h.stack.backend
	isChanging := h.spec.Kind == apitype.UpdateUpdate || h.spec.Kind == apitype.DestroyUpdate
	hasCreate := func(counts func(*search.State) bool) bool {
		return slices.ContainsFunc(snapshot.PendingOperations, func(op pkgresource.Operation) bool {
			return op.Type == pkgresource.OperationTypeCreating && counts(op.Resource)
		})
	}
	switch {
	case !isChanging:
	case h.policy == settings.Continue && h.spec.DryRun:
		b.warn(fmt.Sprintf("the stack has %s, which this preview takes no account of. %s",
			report.Count(len(snapshot.PendingOperations), "pending operation", "pending operations"), report.Unsettled(name, state.Latest)))
	case h.policy == settings.Continue:
	case h.policy == settings.Stop && !h.onlyPreviews() && hasCreate(func(create *search.State) bool {
		return h.spec.Kind == apitype.DestroyUpdate || !intent.Of(create.Outputs).Passed && !search.IsSuperseded(create, snapshot.Resources)
	}):
		return stoppedAtPending(fmt.Sprintf("%s has pending creates, and %s is stop. No resource was changed.\n%s",
			name, settings.PendingCreatesVar, report.Unsettled(name, state.Latest)))
	case h.spec.Kind == apitype.DestroyUpdate && hasCreate(func(*search.State) bool { return true }):
		return h.takeAlong(ctx, snapshot)
	}
	return nil
}

// takeAlong puts in a destroy's snapshot what the interrupted run made, so that the engine previews and deletes it.
func (h *healing) takeAlong(ctx context.Context, snapshot *deploy.Snapshot) (err error) {
	options := h.spec.Operation.Opts.Engine
	isExcluded := func(urn resource.URN) bool { return options.Excludes.IsConstrained() && options.Excludes.Contains(urn) }
	if h.memory.forDestroy == nil {
		h.stack.backend.inform("Looking for what the pending creates may have made.")
		h.memory.forDestroy, err = pending.Look(ctx, snapshot, h.stack.pendingSetting(h.spec), func(session *pending.Session) ([]pending.Finding, error) {
			return session.ForDestroy(ctx, pending.Reach{
				TakesMatches: h.policy == settings.Adopt, IsPassed: h.stack.hasAnotherCLIGoneOn(ctx),
				Has: func(urn resource.URN) bool { return options.Targets.Contains(urn) && !isExcluded(urn) },
			})
		})
	}
	// The destroy would take the resources for gone too, and drop them.
	if blind := slices.DeleteFunc(pending.LeftOpen(h.memory.forDestroy), func(o search.Open) bool { return !o.IsBlind }); err == nil && len(blind) > 0 {
		return stoppedAtPending(report.Blind(h.stack.FullName(), blind))
	}
	if err == nil {
		h.isAmended, err = pending.Apply(snapshot, h.memory.forDestroy)
	}
	if h.kept = pending.Needs(snapshot, h.memory.forDestroy); len(h.kept) > 0 {
		for _, state := range snapshot.Resources {
			if isExcluded(state.URN) {
				h.kept = append(h.kept, state.URN)
			}
		}
	}
	return terminal.Error(err)
}

// hasAnotherCLIGoneOn reports that the last update was upstream's, and succeeded. Ours marks the creates that it goes past.
func (s *Stack) hasAnotherCLIGoneOn(ctx context.Context) bool {
	past, err := s.History(ctx)
	if err != nil || !s.Settings().Journaling() {
		return false
	}
	last, _ := past.NewestThat(ctx, func(e *history.Entry) bool { return e.Kind == apitype.UpdateUpdate })
	return last != nil && last.Details.PID == 0 && last.Result == backend.SucceededResult
}

func (h *healing) Engine(options *engine.UpdateOptions) {
	if len(h.kept) > 0 && !options.Targets.IsConstrained() {
		options.Excludes = deploy.NewUrnTargetsFromUrns(h.kept)
	}
	h.resuming.Engine(options)
}

func (h *healing) Observe(event engine.Event) {
	h.resuming.Observe(event)
	h.pass.Observe(event)
}

func (h *healing) SnapshotManager(persister backend.SnapshotPersister) SnapshotManager {
	amending := &resume.Persister{SnapshotPersister: persister, Pass: h.resuming}
	// Upstream's manager serializes only the last state for a persister that it sees to be this one.
	if _, discards := persister.(backend.DiscardPersister); !discards {
		persister = amending
	}
	return notingManager{h.pass.SnapshotManager(persister), amending}
}

// notingManager stores each create with its note.
type notingManager struct {
	SnapshotManager
	persister *resume.Persister
}

func (m notingManager) BeginMutation(step deploy.Step) (engine.SnapshotMutation, error) {
	return m.persister.Pass.BeginMutation(m.SnapshotManager, step)
}

func (m notingManager) Close() error {
	if err := m.SnapshotManager.Close(); err != nil {
		return err
	}
	return m.persister.Close()
}

// Finish tells a person what is left for them, and stops where going on could leave a second copy or an orphan.
func (h *healing) Finish(update backend.UpdateInfo, engineErr error) (bool, error) {
	name, b, outcome := h.stack.FullName(), h.stack.backend, h.resuming.End()
	if h.spec.DryRun && !h.onlyPreviews() && engineErr == nil {
		outcome.Stops = h.ask(outcome)
	}
	recorded, err := h.pass.Finish(update, engineErr)
	isLast := !h.spec.DryRun || h.onlyPreviews()
	if len(outcome.Leftovers) > 0 && isLast {
		b.warn(report.Leftovers(name, outcome.Leftovers))
	}
	var stop string
	switch kept := pending.LeftOpen(h.memory.forDestroy); {
	case len(outcome.Stops) > 0 && h.onlyPreviews():
		b.warn("An update would stop. " + report.Stopped(name, outcome.Stops))
	case len(outcome.Stops) > 0 && h.spec.DryRun:
		stop = "No resource was changed. " + report.Stopped(name, outcome.Stops)
	case len(outcome.Stops) > 0:
		stop = report.Stopped(name, outcome.Stops)
	case len(kept) > 0 && (h.spec.DryRun || err != nil || h.spec.Operation.Opts.Engine.Targets.IsConstrained()):
		b.warn(report.Kept(name, kept))
	case len(kept) > 0:
		stop = report.Kept(name, kept)
	}
	if len(outcome.Unusable) > 0 {
		stop += report.Unusable(outcome.Unusable)
	}
	if len(outcome.Unseen) > 0 {
		stop += report.Unseen(outcome.Unseen)
	}
	if stop == "" {
		return recorded, err
	}
	if err != nil && !errors.Is(err, engineErr) {
		stop += "Besides: " + err.Error()
	}
	return recorded, stoppedAtPending(stop)
}

// ask puts to a person at a terminal what the preview could not tell, and returns what still stops the update.
func (h *healing) ask(outcome resume.Outcome) []search.Open {
	options := h.spec.Operation.Opts
	if !options.Display.IsInteractive || options.AutoApprove {
		return outcome.Stops
	}
	h.memory.answers = map[int]resume.Answer{}
	questions := slices.Concat(outcome.Stops, outcome.Matches)
	for _, open := range questions {
		if open.Command != nil {
			return outcome.Stops
		}
	}
	for _, open := range questions {
		id, isAnswered := report.AskAbout(open, options.Display.Color)
		if !isAnswered {
			return questions
		}
		h.memory.answers[open.Number()] = resume.Answer{ID: id}
	}
	return nil
}
