package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Author is the process that runs an update.
type Author struct {
	User string
	Host string
	PID  int
}

// manifest is slot 0 of a log.
type manifest struct {
	// Guard repeats the guard under the log's checksum, and outlives a guard that someone overwrites.
	Guard checkpoint.Guard `json:"guard"`
	// Update lets a recovery write the run's history entry, from which upstream restores lost configuration.
	Update backend.UpdateInfo `json:"update"`
	// Base is the body of a state with no resources, of which no .bak is made.
	Base []byte `json:"base,omitempty"`
}

// Epoch is one run's journal. Its [wal.Writer] places the guard before it writes the first record.
type Epoch struct {
	*wal.Writer

	session *Session
	base    *head.Head
	// log and guard may change until prepared has returned, since a lost stream starts another epoch.
	log   wal.Log
	guard checkpoint.Guard

	// prepared waits for the manifest, the .bak, and the base to be a version. It returns the sink, if there is one, with an error too.
	prepared func() (*wal.Sink, error)
	// isKept is false, once prepared has returned, for a base that does not load.
	isKept bool
	// guardSent is set before the guard is written: from then on it may land at any time, whatever the reply.
	guardSent atomic.Bool
	guarded   atomic.Pointer[head.Head]
}

// Begin starts an epoch on the session's checkpoint. It returns at once, and prepares while the program starts.
// loads is [head.Head.Loads], or waits for the same answer from a caller that is about to load the state anyway.
func (s *Session) Begin(ctx context.Context, author Author, update backend.UpdateInfo, loads func() bool) (*Epoch, error) {
	base, err := s.stack.Readable(s.Head())
	if err != nil {
		return nil, err
	}
	e := &Epoch{session: s, base: s.Head()}
	e.guard = checkpoint.Guard{
		Format: checkpoint.Format, BodySHA256: base.Hash(),
		Version: base.Version, Features: base.Features,
		Kind: update.Kind, User: author.User, Host: author.Host, PID: author.PID,
		StartedAt: time.Now().UTC().Truncate(time.Second),
	}
	s.LookAhead(ctx)
	e.prepared = parallel.Start(func() (*wal.Sink, error) { return e.prepare(ctx, update, loads) })
	e.Writer = wal.NewWriter(ctx, e.placeGuard)
	return e, nil
}

func (e *Epoch) prepare(ctx context.Context, update backend.UpdateInfo, loads func() bool) (*wal.Sink, error) {
	loaded := parallel.Start(func() (bool, error) { return loads(), nil })
	// The .bak is written now, since later there is only a guard to copy.
	bak := parallel.Start(func() (bool, error) {
		isSound, _ := loaded()
		return isSound, e.session.stack.SaveBak(ctx, e.base, isSound)
	})
	e.guard.Lineage = e.session.Lineage(ctx)
	kept := parallel.Start(func() (bool, error) {
		if isSound, _ := loaded(); !isSound {
			return false, nil
		}
		return true, e.session.KeepAsVersion(ctx)
	})
	sink, err := e.createLog(ctx, update)
	// No guard names the log yet, so one whose stream was lost can be given up for another.
	for attempts := 1; attempts < maxAttempts && errors.Is(err, wal.ErrStreamLost); attempts++ {
		e.session.cleanup.deleteIfEmpty(ctx, e.log)
		sink, err = e.createLog(ctx, update)
	}
	_, bakErr := bak()
	var keepErr error
	e.isKept, keepErr = kept()
	return sink, cmp.Or(journalDenied(err), bakErr, keepErr)
}

func (e *Epoch) createLog(ctx context.Context, update backend.UpdateInfo) (*wal.Sink, error) {
	e.log = e.session.stack.log(wal.NewID())
	e.guard.Epoch = e.log.Epoch
	m := manifest{Guard: e.guard, Update: update}
	if e.base.IsEmpty() {
		m.Base = e.base.Checkpoint.Body
	}
	first, err := checkpoint.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("serializing the journal's manifest: %w", err)
	}
	return e.log.Create(ctx, first)
}

func (e *Epoch) placeGuard(ctx context.Context) (*wal.Sink, error) {
	sink, err := e.prepared()
	if err != nil {
		return nil, err
	}
	if !e.isKept {
		if err := e.session.stack.KeepApart(ctx, e.base); err != nil {
			return nil, err
		}
	}
	e.guardSent.Store(true)
	present, err := e.session.stack.Replace(ctx, e.base, &checkpoint.Checkpoint{Body: e.base.Checkpoint.Body, Guard: &e.guard})
	if err != nil {
		return nil, err
	}
	e.guarded.Store(present.Identity())
	return sink, nil
}

// Base is the checkpoint that the epoch's records apply to.
func (e *Epoch) Base() *checkpoint.Checkpoint { return e.base.Checkpoint }

// ID names the epoch. It no longer changes once a record has been acknowledged.
func (e *Epoch) ID() wal.ID { return e.guard.Epoch }

// Lineage is the stack's. It is known once a record has been acknowledged.
func (e *Epoch) Lineage() wal.ID { return e.guard.Lineage }

// Guarded reports whether the guard was placed. Until it is, no record has been acknowledged.
func (e *Epoch) Guarded() bool { return e.guarded.Load() != nil }

// Verify returns [head.ErrChanged] if the checkpoint is no longer this epoch's guard. Any goroutine may call it.
func (e *Epoch) Verify(ctx context.Context) error {
	guard := e.guarded.Load()
	if guard == nil {
		return nil
	}
	// This spares a download of the state.
	if entry, err := store.Stat(ctx, e.log.Store, guard.Key); err == nil && entry.Version == guard.Version {
		return nil
	}
	current, err := e.session.stack.Read(ctx, guard.Key)
	if errors.Is(err, store.ErrNotFound) || err == nil && !current.Guards(e.log.Epoch) {
		return fmt.Errorf("%w (%s)", head.ErrChanged, guard.Key)
	}
	return err
}

// Commit ends the epoch with a clean checkpoint, which must hold all that was appended. It is worth calling
// after the log has failed. If it fails, all that was acknowledged is still in the log, or was recovered from it.
func (e *Epoch) Commit(ctx context.Context, clean *checkpoint.Checkpoint) error {
	segments := e.Close()
	sink, err := e.prepared()
	if err != nil {
		e.Abandon(ctx)
		return err
	}
	clean.Consumed, clean.Lineage = e.log.Epoch, e.guard.Lineage
	if err := e.replaceOwn(ctx, clean); err != nil {
		e.Abandon(ctx)
		return err
	}
	// This may delete a fence, which is safe: it was there to stop this writer, which is closed.
	e.session.cleanup.running.Go(func() {
		sink.Close(ctx)
		e.session.cleanup.delete(ctx, e.log, sink.Keys(segments))
	})
	e.session.Convert(ctx)
	return nil
}

// replaceOwn writes over the guard, or over the base if the guard was never seen to land.
func (e *Epoch) replaceOwn(ctx context.Context, clean *checkpoint.Checkpoint) error {
	if guard := e.guarded.Load(); guard != nil {
		return e.session.Replace(ctx, guard, clean)
	}
	err := e.session.Replace(ctx, e.base, clean)
	if !errors.Is(err, head.ErrChanged) || !e.guardSent.Load() {
		return err
	}
	current, readErr := e.session.stack.Read(ctx, e.base.Key)
	if readErr != nil || !current.Guards(e.log.Epoch) {
		return errors.Join(err, readErr)
	}
	return e.session.Replace(ctx, current, clean)
}

// Abandon ends the epoch without a commit. What was acknowledged stays in the log, for a recovery.
func (e *Epoch) Abandon(ctx context.Context) {
	e.Close()
	var keys []string
	sink, err := e.prepared()
	if sink != nil {
		sink.Close(ctx)
		keys = sink.Keys(0)
	}
	// Once a guard may have landed, a recovery needs the log. If the role was denied the manifest, there is nothing to
	// delete.
	if !e.guardSent.Load() && !errors.Is(err, ErrJournalDenied) {
		e.session.cleanup.delete(ctx, e.log, keys)
	}
}
