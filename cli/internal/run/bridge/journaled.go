package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/result"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/recorder"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// journaledRun is an update whose steps go to a log, and which commits once. It is its own snapshot manager.
type journaledRun struct {
	*recorder.Recorder
	failures
	// begun is the history entry as far as it was known at the start.
	begun   backend.UpdateInfo
	locked  *Locked
	kind    apitype.UpdateKind
	secrets secrets.Manager
	epoch   *journal.Epoch
	healing *healing
	rescuer *rescuer
	final   func() (finalState, error)
	// trouble is what went wrong in a run that can still commit.
	trouble error
	started time.Time
	// timing is known once the run has committed.
	timing history.Timing
}

type finalState struct {
	replay.Result
	clean *checkpoint.Checkpoint
}

func (l *Locked) beginJournaled(ctx context.Context, spec RunSpec) (pass, error) {
	op, self, started := spec.Operation, lease.Self(), time.Now()
	update := backend.UpdateInfo{Kind: spec.Kind, StartTime: started.Unix(), Config: op.StackConfiguration.Config}
	if op.M != nil {
		update.Message, update.Environment = op.M.Message, op.M.Environment
	}
	// The epoch starts first, so that its requests overlap with loading the state.
	loads := make(chan bool, 1)
	epoch, err := l.session.Begin(l.signals.durable,
		journal.Author{User: self.Username, Host: self.Hostname, PID: self.PID}, update, func() bool { return <-loads })
	if err != nil {
		return nil, l.stack.Explain(ctx, err)
	}
	r := &journaledRun{locked: l, kind: spec.Kind, secrets: op.SecretsManager, epoch: epoch, begun: update, healing: spec.healing, started: started}
	if err := r.load(ctx, spec, loads); err != nil {
		epoch.Abandon(l.signals.durable)
		return nil, err
	}

	l.signals.enter(running)
	l.held.OnRenewal(func(ctx context.Context) error {
		if err := epoch.Verify(ctx); errors.Is(err, head.ErrChanged) {
			return err
		}
		return nil // A failed check proves nothing, and the next renewal repeats it.
	})
	r.final, r.rescuer = sync.OnceValues(r.finalState), startRescuer(r)
	return r, nil
}

// load makes the recorder, and tells loads whether the state is one to keep as the .bak.
func (r *journaledRun) load(ctx context.Context, spec RunSpec, loads chan<- bool) error {
	defer close(loads)
	l := r.locked
	state, err := l.Read(ctx)
	if err != nil {
		return err
	}
	loaded, err := spec.Load(state)
	if err != nil {
		return err
	}
	loads <- !backend.DisableIntegrityChecking || snapshot.VerifyIntegrity(state.Latest) == nil
	if err := l.signals.interrupted(); err != nil {
		return err
	}
	r.Recorder, err = recorder.New(l.signals.durable, recorder.Config{
		Log: r.epoch, Base: r.epoch.Base(), Parsed: state.CheckpointV3, Snapshot: loaded, Secrets: r.secrets, Started: r.started,
		Amended: r.healing.isAmended, MayPrepare: l.mayPrepare, MayBegin: l.mayBegin,
	})
	return err
}

func (r *journaledRun) SnapshotManager(backend.SnapshotPersister) SnapshotManager { return r }

func (r *journaledRun) finalState() (state finalState, err error) {
	defer r.locked.timing.measure("replay")()
	r.trouble = r.Failure()
	if state.Result, err = r.Recorder.Finish(); err == nil {
		state.Deployment = r.healing.resuming.Amend(state.Deployment, true)
		state.clean, err = checkpoint.New(r.locked.stack.FullName(), state.TypedDeployment)
	}
	if err == nil {
		state.clean.ConsumedEntries = r.Entries()
	}
	return state, err
}

// Snap returns the final state, decrypted, for an import to generate code from. No other run reads it.
func (r *journaledRun) Snap() *deploy.Snapshot {
	if r.kind != apitype.ResourceImportUpdate {
		return nil
	}
	state, err := r.final()
	if err != nil {
		return nil // The commit reports it.
	}
	var loaded *deploy.Snapshot
	parsed, err := state.clean.State()
	if err == nil {
		loaded, err = stack.DeserializeCheckpoint(r.locked.signals.durable, knownManager{r.secrets}, parsed)
	}
	r.trouble = errors.Join(r.trouble, err)
	return loaded
}

type knownManager struct{ manager secrets.Manager }

func (k knownManager) OfType(context.Context, string, json.RawMessage) (secrets.Manager, error) {
	return k.manager, nil
}

// Close commits.
func (r *journaledRun) Close() error {
	l, ctx := r.locked, r.locked.signals.durable
	l.signals.enter(finishing)
	l.held.OnRenewal(nil)
	l.timing.add("steps waiting for the journal (summed)", r.Waited())
	closed := time.Now()
	state, err := r.final()
	if err != nil {
		r.rescuer.stop()
		r.epoch.Abandon(ctx)
		return advice.WhileUnreachable(l.stack.Layout, "").Explain(
			fmt.Errorf("the final state could not be built, so the journal was kept: %w", err))
	}
	stop := l.timing.measure("commit")
	err = r.epoch.Commit(ctx, state.clean)
	stop()
	r.timing = history.Timing{Total: replay.MillisOf(time.Since(r.started)), Commit: replay.MillisOf(time.Since(closed))}
	r.rescuer.stop()
	if err != nil {
		return r.failedToCommit(ctx, state, err)
	}
	r.rescuer.discard()
	if state.Integrity != nil && !backend.DisableIntegrityChecking {
		// Upstream does not call Finish after this.
		err := fmt.Errorf("failed to verify snapshot: %w", state.Integrity)
		update := r.begun
		update.Result, update.EndTime, update.ResourceChanges = backend.FailedResult, time.Now().Unix(), journal.CountChanges(state.Steps)
		r.add("", err.Error())
		return errors.Join(err, r.makeVersion(update))
	}
	return nil
}

// makeVersion puts the committed run in the history.
func (r *journaledRun) makeVersion(update backend.UpdateInfo) error {
	ctx, entry := r.locked.signals.durable, history.Entry{UpdateInfo: update}
	if state, err := r.final(); err == nil {
		entry.Details.SetSteps(state.Steps, r.timing)
	}
	if update.Result == backend.FailedResult {
		entry.Details.Errors = r.seal(ctx, r.secrets)
	}
	return r.locked.session.Record(ctx, entry)
}

// failedToCommit saves on this machine whatever could otherwise be lost, and says what to do.
func (r *journaledRun) failedToCommit(ctx context.Context, state finalState, cause error) error {
	s := r.locked.stack
	// No provider is asked to act before the guard is there, and a refresh can be made again.
	if !r.epoch.Guarded() || !slices.ContainsFunc(state.Steps, replay.Step.MayHaveActed) {
		r.rescuer.discard()
		if explained := s.Explain(ctx, cause); explained.Error() != terminal.Lines(cause.Error()) {
			return explained
		}
		return fmt.Errorf("the state could not be saved: %w\nNo resource was changed; run the command again", cause)
	}

	failure := fmt.Errorf("the state could not be saved: %w", cause)
	if !errors.Is(cause, head.ErrChanged) && r.locked.signals.interrupted() == nil {
		failure = fmt.Errorf("%w\n%s sets how long a failing store is waited for, and is %s", failure,
			settings.StoreTimeoutVar, s.backend.Settings.StoreTimeout)
	}
	rescued, err := r.rescuer.save()
	if err != nil {
		return advice.WhileUnreachable(s.Layout, "").Explain(fmt.Errorf("%w\nNor could a rescue file be written: %w", failure, err))
	}
	failure = fmt.Errorf("%w\nAll that this run knows is in a rescue file, with secrets encrypted:\n  %s",
		failure, terminal.Text(rescued.File))
	if errors.Is(cause, head.ErrChanged) {
		facts, err := s.Diagnose(ctx)
		if err == nil && facts.Rescued == nil && (facts.Guard == nil || facts.Guard.Epoch != rescued.Epoch) {
			return fmt.Errorf("%w\nThe other process's state stands.\n%s", failure, s.compareRescued(rescued, facts.Head))
		}
	}
	return advice.WhileUnreachable(s.Layout, rescued.File).Explain(failure)
}

// Finish records the committed run in the history.
func (r *journaledRun) Finish(update backend.UpdateInfo, engineErr error) (bool, error) {
	l := r.locked
	defer l.signals.enter(idle)
	defer l.timing.measure("history and backup")()
	if r.trouble != nil {
		update.Result = backend.FailedResult
		r.add("", r.trouble.Error())
	} else if engineErr != nil && !result.IsBail(engineErr) {
		r.add("", engineErr.Error())
	}
	versionErr := r.makeVersion(update)
	switch {
	case r.trouble != nil:
		// The engine's error is left out. It follows from this one, and upstream would show only that.
		return true, fmt.Errorf("the %s was cut short. What it did is saved in the stack's state, so it is safe to run again: %w",
			r.kind, r.trouble)
	case engineErr != nil:
		return true, engineErr
	case versionErr != nil:
		return true, fmt.Errorf("the state is saved, but its history or backup is not: %w", versionErr)
	}
	return true, nil
}
