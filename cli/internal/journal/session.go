package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Policy says which unfinished updates [Stack.Open] may recover.
type Policy int

const (
	// RecoverNothing refuses any unfinished update.
	RecoverNothing Policy = iota
	// RecoverGuarded recovers the update that the checkpoint's guard names.
	RecoverGuarded
	// RecoverRestored also replays a log whose guard someone has replaced with the state from before it.
	RecoverRestored
)

// Session is a clean stack, open for writing by the holder of its lock. It is for one goroutine at a time.
type Session struct {
	*versions.Writer
	stack *Stack
	// Recovered describes the unfinished updates that opening the stack applied.
	Recovered []*Recovery

	// emptyLogs are deleted after the session's first write. Until then their writers might still place a guard.
	emptyLogs []wal.Log
	cleanup   cleanup
}

func (s *Session) startFrom(present *head.Head) {
	s.Writer = s.stack.Writer(present)
	s.Written = func(ctx context.Context) {
		for _, log := range s.emptyLogs {
			s.cleanup.deleteIfEmpty(ctx, log)
		}
		s.emptyLogs = nil
	}
}

// Open reads a stack, and leaves it clean or fails.
func (s *Stack) Open(ctx context.Context, policy Policy) (*Session, error) {
	session := &Session{stack: s, cleanup: cleanup{stack: s}}
	for range maxAttempts {
		err := session.open(ctx, policy)
		if !errors.Is(err, head.ErrChanged) {
			if err != nil {
				session.Close()
				return nil, err
			}
			return session, nil
		}
	}
	session.Close()
	return nil, fmt.Errorf("%w each time it was read; wait for that process to end, and try again", head.ErrChanged)
}

func (s *Session) open(ctx context.Context, policy Policy) error {
	// head.Listing a long log takes a while, and its recovery need not wait for that.
	find := s.stack.findLogs(ctx)
	defer find() //nolint:errcheck // This only waits for a listing that may not be needed.
	present, err := s.stack.LoadToWrite(ctx)
	if err != nil {
		return err
	}
	if err := s.stack.Blocked(present); err != nil {
		return err
	}
	s.startFrom(present)
	s.emptyLogs = nil
	var recovered wal.ID
	if guard := present.Guard(); guard != nil {
		if policy == RecoverNothing {
			return s.stack.Unfinished()
		}
		recovered = guard.Epoch
		if err := s.recover(ctx, recovered); err != nil {
			return err
		}
	}
	logs, err := find()
	if err != nil {
		return err
	}
	logs, finished := splitFinished(without(logs, recovered))
	s.cleanup.deleteFinished(ctx, finished)
	return s.sweep(ctx, logs, policy)
}

func (s *Stack) findLogs(ctx context.Context) func() ([]wal.Log, error) {
	return parallel.Start(func() ([]wal.Log, error) {
		if !s.Options.JournalingOff {
			logs, err := wal.Find(ctx, s.Store, s.JournalFolder())
			return logs, journalDenied(err)
		}
		// The role may not list the journal. An unfinished update still shows by its guard, so only stray logs are
		// missed.
		logs, err := wal.Find(ctx, s.Optional(), s.JournalFolder())
		if errors.Is(err, store.ErrDenied) {
			return nil, nil
		}
		for i := range logs {
			logs[i].Store = s.Store
		}
		return logs, err
	})
}

func splitFinished(all []wal.Log) (logs, finished []wal.Log) {
	return slices.DeleteFunc(slices.Clone(all), func(log wal.Log) bool { return log.Finished }),
		slices.DeleteFunc(all, func(log wal.Log) bool { return !log.Finished })
}

// survey reads the checkpoint and looks for unfinished logs, side by side.
func (s *Stack) survey(ctx context.Context) (*head.Head, []wal.Log, error) {
	find := s.findLogs(ctx)
	present, loadErr := s.LoadToWrite(ctx)
	logs, findErr := find()
	if loadErr != nil {
		return nil, nil, loadErr
	}
	logs, _ = splitFinished(logs)
	return present, logs, findErr
}

// Reload reads the checkpoint again, which upstream's own code writes while journaling is off.
func (s *Session) Reload(ctx context.Context) error {
	present, err := s.stack.LoadToWrite(ctx)
	if err != nil {
		return err
	}
	if present.Guard() != nil {
		return s.stack.Unfinished()
	}
	s.startFrom(present)
	return nil
}

// Remove deletes the checkpoint if it is still the one that was read. Fences stay.
func (s *Session) Remove(ctx context.Context, keepBak bool) error {
	if err := s.AwaitCleanup(); err != nil {
		return err
	}
	return s.Writer.Remove(ctx, keepBak)
}

// AwaitCleanup must succeed before the checkpoint is deleted: a log with no checkpoint beside it looks like damage.
func (s *Session) AwaitCleanup() error {
	if s.Close(); s.cleanup.stranded.Load() && s.Head().Exists() {
		return errors.New("the stack's finished journal could not be deleted, so the stack was left where it is; run the command again")
	}
	return nil
}

// KeepRecovered archives the state that a recovery has just committed, before it is overwritten on purpose.
func (s *Session) KeepRecovered(ctx context.Context) (key string, err error) {
	key = s.stack.ArchiveFolder(s.Head().Checkpoint.Consumed) + "recovered.json" + s.Head().Compression().Ext()
	return key, s.stack.Duplicate(ctx, s.Head(), key)
}

// Close waits for the deletion of finished logs, which needs no lock.
func (s *Session) Close() { s.cleanup.running.Wait() }
