package bridge

import (
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// RunSpec describes one pass of the engine.
type RunSpec struct {
	Kind      apitype.UpdateKind
	Operation backend.UpdateOperation
	DryRun    bool
	// Load has upstream make the engine's snapshot of a state. It is nil for a stack that was never updated.
	Load func(*State) (*deploy.Snapshot, error)

	healing *healing
}

// Run is a pass of the engine that has begun. Close its manager, which commits, and then call Finish.
type Run interface {
	pass
	// Engine has the last word on the engine's options.
	Engine(*engine.UpdateOptions)
}

// pass is a run without its healing.
type pass interface {
	// SnapshotManager returns the journal's manager, or upstream's over the persister.
	SnapshotManager(backend.SnapshotPersister) SnapshotManager
	// Observe is given each of the engine's events.
	Observe(engine.Event)
	// Finish returns the run's error, and whether its history and backup have been seen to.
	Finish(update backend.UpdateInfo, engineErr error) (recorded bool, err error)
}

// SnapshotManager is what upstream's apply needs of one.
type SnapshotManager interface {
	engine.SnapshotManager
	Snap() *deploy.Snapshot
}

// Preview begins a run that needs no lock.
func (s *Stack) Preview(ctx context.Context, spec RunSpec) (Run, error) {
	s.backend.Invocation.engineStarted.Store(true)
	state, err := s.Read(ctx)
	if err != nil {
		return nil, err
	}
	if state.Guard != nil && s.backend.Invocation.traits.Gates {
		return nil, fmt.Errorf("%s has an unfinished %s, so the next update will not start from the state that this preview "+
			"would check; see `%s`", s.FullName(), report.Run(*state.Guard), advice.Journal(s.Layout, "status"))
	} else if state.Guard != nil {
		s.backend.warn(fmt.Sprintf("%s has an unfinished %s. This preview is of the state from before it; see `%s`.",
			s.FullName(), report.Run(*state.Guard), advice.Journal(s.Layout, "status")))
	}
	h := s.heal(ctx, &spec, &healingMemory{})
	snapshot, err := spec.Load(state)
	h.pass = plainRun{spec.Operation.SecretsManager, snapshot, func() {}}
	return h, err
}

// Begin begins a run under the lock. It is journaled unless it is a preview or journaling is off.
func (l *Locked) Begin(ctx context.Context, spec RunSpec) (Run, error) {
	l.stack.backend.Invocation.engineStarted.Store(true)
	if err := l.mayBegin(); err != nil {
		return nil, l.stack.Explain(ctx, err)
	}
	if err := l.mayDeploy(ctx, spec); err != nil {
		return nil, err
	}
	if err := l.adoptClaimed(spec); err != nil {
		return nil, err
	}
	h := l.stack.heal(l.signals.waiting, &spec, &l.healingMemory)
	var err error
	h.pass, err = l.beginPass(ctx, spec)
	return h, err
}

func (l *Locked) beginPass(ctx context.Context, spec RunSpec) (pass, error) {
	if l.Journals() && !spec.DryRun && spec.Kind != apitype.PreviewUpdate {
		return l.beginJournaled(ctx, spec)
	}
	state, err := l.Read(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := spec.Load(state)
	if err != nil {
		return nil, err
	}
	l.signals.enter(running)
	return plainRun{spec.Operation.SecretsManager, snapshot, func() { l.signals.enter(idle) }}, l.signals.interrupted()
}

// plainRun is a preview, or an update that upstream persists.
type plainRun struct {
	secrets  secrets.Manager
	snapshot *deploy.Snapshot
	finished func()
}

func (r plainRun) SnapshotManager(persister backend.SnapshotPersister) SnapshotManager {
	return backend.NewSnapshotManager(persister, r.secrets, r.snapshot, nil)
}

func (plainRun) Observe(engine.Event) {}

func (r plainRun) Finish(_ backend.UpdateInfo, engineErr error) (bool, error) {
	r.finished()
	return false, engineErr
}

// stoppedError gives a run its own exit code. Upstream looks for that on the outermost error alone, so nothing may wrap it.
type stoppedError struct {
	message string
	code    int
}

func (e stoppedError) Error() string       { return terminal.Lines(strings.TrimSpace(e.message)) }
func (e stoppedError) CustomExitCode() int { return e.code }

func stoppedAtPending(message string) error { return stoppedError{message, advice.ExitPending} }
