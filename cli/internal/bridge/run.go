package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/recorder"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// SnapshotManager is what upstream's apply needs of one.
type SnapshotManager interface {
	engine.SnapshotManager
	Snap() *deploy.Snapshot
}

// Run is one run of the engine: a preview, an update that upstream persists, or a journaled update.
type Run struct {
	stack    *Stack
	tenure   *tenure
	kind     apitype.UpdateKind
	secrets  secrets.Manager
	snapshot *deploy.Snapshot

	// The rest is set for a journaled update.
	epoch    *journal.Epoch
	recorder *recorder.Recorder
	final    func() (finalState, error)
	// trouble is what went wrong in a run that did commit.
	trouble error
}

type finalState struct {
	replay.Result
	clean *checkpoint.Checkpoint
}

// PrepareRun starts a journaled update's epoch, so that its housekeeping overlaps with loading the state.
func (s *Stack) PrepareRun(kind apitype.UpdateKind, op backend.UpdateOperation, dryRun bool) (err error) {
	if s.session() == nil || dryRun || kind == apitype.PreviewUpdate {
		return nil
	}
	t, self := s.current(), lease.Self()
	if err := t.mayBegin(); err != nil {
		return err
	}
	update := backend.UpdateInfo{Kind: kind, StartTime: time.Now().Unix(), Config: op.StackConfiguration.Config}
	if op.M != nil {
		update.Message, update.Environment = op.M.Message, op.M.Environment
	}
	author := journal.Author{User: self.Username, Host: self.Hostname, PID: self.PID}
	t.prepared, err = t.session.Begin(t.signals.durable, author, update)
	return err
}

// BeginRun starts a run on the snapshot that was just read. It is journaled if it was prepared.
func (s *Stack) BeginRun(kind apitype.UpdateKind, manager secrets.Manager, snapshot *deploy.Snapshot) (*Run, error) {
	r := &Run{stack: s, kind: kind, secrets: manager, snapshot: snapshot}
	if s == nil {
		return r, nil
	}
	s.backend.engineStarted.Store(true)
	if guard := s.lastGuard(); guard != nil {
		s.backend.warn(fmt.Sprintf("%s has an unfinished %s. This preview is of the state from before it; see `%s`.",
			s.Journal.FullName(), report.Run(*guard), s.Journal.Command("status")))
	}
	if s.session() == nil {
		return r, nil
	}
	r.tenure = s.current()
	r.tenure.signals.setRunning(true)
	if err := r.tenure.mayBegin(); err != nil || r.tenure.prepared == nil {
		return r, err
	}
	return r, r.beginJournal()
}

func (r *Run) beginJournal() (err error) {
	ctx := r.tenure.signals.durable
	r.epoch = r.tenure.prepared
	r.recorder, err = recorder.New(ctx, recorder.Config{
		Log: r.epoch, Base: r.epoch.Base(), Parsed: r.tenure.parsed.Swap(nil), Snapshot: r.snapshot,
		Secrets: r.secrets, MayBegin: r.tenure.mayBegin,
	})
	if err != nil {
		return err
	}
	r.tenure.prepared = nil
	r.final = sync.OnceValues(r.finalState)
	r.tenure.held.OnRenewal(func(ctx context.Context) error {
		if err := r.epoch.Verify(ctx); errors.Is(err, journal.ErrChanged) {
			return err
		}
		return nil // A failed check proves nothing, and the next renewal repeats it.
	})
	return nil
}

// Journaled reports whether the run writes its own history and backup.
func (r *Run) Journaled() bool { return r.epoch != nil }

// SnapshotManager returns the journal's manager, or upstream's over the persister.
func (r *Run) SnapshotManager(persister backend.SnapshotPersister) SnapshotManager {
	if !r.Journaled() {
		return backend.NewSnapshotManager(persister, r.secrets, r.snapshot, nil)
	}
	return manager{r.recorder, r}
}

type manager struct {
	*recorder.Recorder
	run *Run
}

func (m manager) Snap() *deploy.Snapshot { return m.run.imported() }

func (m manager) Close() error { return m.run.commit() }

func (r *Run) finalState() (state finalState, err error) {
	defer r.tenure.timing.measure("replay")()
	r.trouble = r.recorder.Failure()
	if state.Result, err = r.recorder.Finish(); err == nil {
		state.clean, err = checkpoint.New(r.stack.Journal.FullName(), state.TypedDeployment)
	}
	return state, err
}

// imported returns the final state, decrypted, for an import to generate code from. No other run reads it.
func (r *Run) imported() *deploy.Snapshot {
	if r.kind != apitype.ResourceImportUpdate {
		return nil
	}
	state, err := r.final()
	if err != nil {
		return nil // The commit reports it.
	}
	var snapshot *deploy.Snapshot
	parsed, err := state.clean.State()
	if err == nil {
		snapshot, err = stack.DeserializeCheckpoint(r.tenure.signals.durable, knownManager{r.secrets}, parsed)
	}
	r.trouble = errors.Join(r.trouble, err)
	return snapshot
}

type knownManager struct{ manager secrets.Manager }

func (k knownManager) OfType(context.Context, string, json.RawMessage) (secrets.Manager, error) {
	return k.manager, nil
}

func (r *Run) commit() error {
	ctx := r.tenure.signals.durable
	r.tenure.held.OnRenewal(nil)
	r.tenure.timing.add("steps waiting for the journal (summed)", r.recorder.Waited())
	state, err := r.final()
	if err != nil {
		r.epoch.Abandon(ctx)
		return fmt.Errorf("the final state could not be built, so the journal was kept; see `%s`: %w",
			r.stack.Journal.Command("status"), err)
	}
	defer r.tenure.timing.measure("commit")()
	err = r.epoch.Commit(ctx, state.clean)
	switch {
	case errors.Is(err, wal.ErrNoConditions) && !r.epoch.Guarded():
		return advise(err)
	case err != nil:
		return r.stack.rescue(state.TypedDeployment, err)
	case state.Integrity != nil && !backend.DisableIntegrityChecking:
		return fmt.Errorf("failed to verify snapshot: %w", state.Integrity)
	}
	return nil
}

// Finish records a committed run in the history, and returns the run's error.
func (r *Run) Finish(update backend.UpdateInfo, engineErr error) error {
	if !r.Journaled() {
		if r.tenure != nil {
			r.tenure.signals.setRunning(false)
		}
		return engineErr
	}
	defer r.tenure.timing.measure("history and backup")()
	if r.trouble != nil {
		update.Result = backend.FailedResult
	}
	recordErr := r.tenure.session.Record(r.tenure.signals.durable, update)
	switch {
	case r.trouble != nil:
		// The engine's error is then only an echo of this one, and would keep it from being shown.
		return fmt.Errorf("the %s was cut short. What it did is saved in the stack's state, so it is safe to run again: %w",
			r.kind, r.trouble)
	case engineErr != nil:
		return engineErr
	case recordErr != nil:
		return fmt.Errorf("the state is saved, but its history or backup is not: %w", recordErr)
	}
	return nil
}
