// Package recorder stands between upstream's engine and an epoch. It decides which entries wait for storage and
// which failures the engine may see, and keeps the run's state in memory for the commit.
package recorder

import (
	"cmp"
	"context"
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
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// refreshDelay is how long a refresh's results stay in memory alone. A shorter refresh opens no journal.
const refreshDelay = 3 * time.Second

// Log is the part of a [wal.Writer] that a recorder uses.
type Log interface {
	Append(record []byte) wal.Position
	Sync(wal.Position) error
	Flush()
	Durable() wal.Position
	Err() error
}

// Config is what a recorder needs.
type Config struct {
	Log  Log
	Base *checkpoint.Checkpoint
	// Parsed is the body of Base that Snapshot was made from. Sharing its strings saves a copy of the state.
	Parsed *apitype.CheckpointV3
	// Snapshot is Base as the engine holds it: the very pointer. It is nil for a stack that was never updated.
	Snapshot *deploy.Snapshot
	// Amended says that Snapshot is no longer just what Base holds, so that it is recorded first.
	Amended bool
	Secrets secrets.Manager
	// Started is when the run began. If it is zero, entries get no times.
	Started time.Time
	// MayPrepare is asked before an intent is written, and MayBegin once it is durable, just before its provider is
	// asked to act. Either stops the run with an error. Both are optional.
	MayPrepare, MayBegin func() error
}

// Recorder is the snapshot manager of a journaled run.
type Recorder struct {
	*engine.JournalSnapshotManager
	ctx    context.Context
	config Config
	// unfailing are the operations whose results the engine must not be refused.
	unfailing sync.Map

	mu       sync.Mutex
	replayer *replay.Replayer
	// failure is the first thing that went wrong. Nothing new starts after it.
	failure error
	// held are the entries from the first that could not be recorded. Finish applies them, in order.
	held     []engine.JournalEntry
	finished bool
	// final is what Finish returned.
	final    replay.Result
	finalErr error
	entries  int
	// unsaved are the results that may not be durable yet, oldest first.
	unsaved []waitingResult
	flusher *time.Timer
	waited  time.Duration
}

// New returns a recorder. ctx must outlive any signal, since results are encrypted on it.
func New(ctx context.Context, cfg Config) (*Recorder, error) {
	r := &Recorder{ctx: ctx, config: cfg, replayer: replay.FromParsed(cfg.Base, cfg.Parsed)}

	// With a nil base, upstream's manager would not remove or mark a resource that this same run has made.
	var err error
	r.JournalSnapshotManager, err = engine.NewJournalSnapshotManagerWithVersion(
		journal{r}, cmp.Or(cfg.Snapshot, &deploy.Snapshot{}), cfg.Secrets, apitype.LatestJournalVersion)
	if err == nil && cfg.Snapshot != nil && !secrets.AreCompatible(cfg.Secrets, cfg.Snapshot.SecretsManager) {
		cfg.Snapshot.SecretsManager, cfg.Amended = cfg.Secrets, true
	}
	if err == nil && cfg.Amended {
		err = r.Write(cfg.Snapshot)
	}
	return r, errors.Join(err, r.failure)
}

// RebuiltBaseState follows a refresh. Later entries name resources by their place in the engine's base, so if that
// has come out differently from the replayed one, as it can with views, it is recorded whole.
func (r *Recorder) RebuiltBaseState() error {
	if err := r.JournalSnapshotManager.RebuiltBaseState(); err != nil || r.config.Snapshot == nil {
		return err
	}
	r.mu.Lock()
	agree := r.finished || r.replayer.NumbersLike(r.config.Snapshot)
	r.mu.Unlock()
	if agree {
		return nil
	}
	return r.Write(r.config.Snapshot)
}

// journal keeps [engine.Journal] apart from the snapshot manager's methods, since both have a Close.
type journal struct{ *Recorder }

func (j journal) AddJournalEntry(entry engine.JournalEntry) error { return j.add(entry) }

func (journal) Close() error { return nil }

func (r *Recorder) add(entry engine.JournalEntry) error {
	class := r.classify(entry)
	if class == noise || entry.Kind == engine.JournalEntrySecretsManager && r.config.Snapshot != nil {
		// The base has this manager already, or New writes the manager and the state in one record. In two records, a
		// crash between them would leave state that nothing can decrypt.
		return nil
	}
	if class == intent {
		if err := r.allowedBy(r.config.MayPrepare); err != nil {
			return r.fail(err)
		}
	}

	if entry.Kind == engine.JournalEntryFailure {
		entry = engine.JournalEntry{
			Kind: entry.Kind, SequenceID: entry.SequenceID, OperationID: entry.OperationID, IsRefresh: entry.IsRefresh,
		}
	}

	position, err := r.append(entry, class)
	if err != nil && renumbers(entry) {
		return err // The engine then stops, or goes on without the migration, as with upstream's manager.
	}
	if err == nil && class.waits() {
		if err = r.sync(position, entry.OperationID); err == nil && class == intent {
			err = r.allowedBy(r.config.MayBegin) // Much can have happened while the store was waited for.
		}
		if err != nil && class == intent {
			r.forget(entry)
		}
	}
	if err != nil {
		if err = r.fail(err); class.mayFail() {
			return err
		}
	}
	return nil
}

func (r *Recorder) allowedBy(check func() error) error {
	err := r.Failure()
	if err == nil && check != nil {
		err = check()
	}
	return err
}

// append applies an entry in memory and queues it for the log, in the same order.
func (r *Recorder) append(entry engine.JournalEntry, class class) (wal.Position, error) {
	serialized, err := r.serialize(entry)
	r.mu.Lock()
	defer r.mu.Unlock()
	var stored []byte
	switch {
	case r.finished:
		return 0, wal.ErrClosed
	case len(r.held) > 0:
		err = r.failure
	case err == nil:
		record := r.replayer.Shorten(serialized, r.sameSecret)
		if !r.config.Started.IsZero() {
			record.At = replay.MillisOf(time.Since(r.config.Started))
		}
		stored, err = apply(r.replayer, record)
	}
	if err != nil {
		if len(r.held) == 0 {
			err = fmt.Errorf("recording the engine's %v entry: %w", entry.Kind, err)
		}
		if class != intent && !renumbers(entry) {
			r.held, r.failure = append(r.held, entry), cmp.Or(r.failure, err)
			r.entries++
		}
		return 0, err
	}
	if class == refreshed && r.flusher == nil {
		r.flusher = time.AfterFunc(refreshDelay, r.flush)
	}
	position := r.config.Log.Append(stored)
	if r.entries++; class == result {
		r.unsaved = append(r.unsaved, waitingResult{position, time.Now()})
	}
	return position, nil
}

// apply changes the state in memory only if the record can be stored.
func apply(replayer *replay.Replayer, record replay.Record) ([]byte, error) {
	stored, err := record.Encode()
	if err == nil {
		err = replayer.Add(record)
	}
	return stored, err
}

func (r *Recorder) serialize(entry engine.JournalEntry) (apitype.JournalEntry, error) {
	if r.config.Secrets == nil {
		return backend.SerializeJournalEntry(r.ctx, entry, config.NewErrorCrypter("the stack has no secrets manager"))
	}
	return stack.BatchEncrypt(r.ctx, r.config.Secrets,
		func(ctx context.Context, encrypter config.Encrypter) (apitype.JournalEntry, error) {
			return backend.SerializeJournalEntry(ctx, entry, encrypter)
		})
}

func (r *Recorder) sameSecret(a, b string) bool {
	plain, err := r.config.Secrets.Decrypter().BatchDecrypt(r.ctx, []string{a, b})
	return err == nil && plain[0] == plain[1]
}

func (r *Recorder) sync(position wal.Position, operation int64) error {
	start := time.Now()
	err := r.config.Log.Sync(position)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waited += time.Since(start); !r.finished && !r.config.Started.IsZero() {
		r.replayer.NoteWait(operation, time.Since(start))
	}
	return err
}

func (r *Recorder) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flusher = nil
	if !r.finished {
		r.config.Log.Flush()
	}
}

// forget takes back a refused intent: its provider was never asked, so nothing is pending.
func (r *Recorder) forget(begin engine.JournalEntry) {
	_, _ = r.append(engine.JournalEntry{Kind: engine.JournalEntryFailure, OperationID: begin.OperationID}, lazy)
	r.config.Log.Flush()
}

func (r *Recorder) fail(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil && !r.finished {
		r.failure = err
	}
	return err
}

// Failure returns the first thing that went wrong, whether or not the engine was told.
func (r *Recorder) Failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil && !r.finished {
		r.failure = r.config.Log.Err()
	}
	return r.failure
}

// Waited returns the time that steps have spent waiting for the log, added up.
func (r *Recorder) Waited() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waited
}

// Finish refuses further entries, and returns all that the run knows, durable or not. Call it once.
func (r *Recorder) Finish() (replay.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	if r.flusher != nil {
		r.flusher.Stop()
	}
	for _, entry := range r.held {
		r.applyHeld(entry)
	}
	r.final, r.finalErr = r.replayer.Finish()
	return r.final, r.finalErr
}
