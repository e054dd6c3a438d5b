package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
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
	stack *Stack
	head  *Head
	// Recovered describes the unfinished updates that opening the stack applied.
	Recovered []*Recovery
	// Version is the number of the version that the session's last write made, or zero.
	Version int

	// past waits for the stack's history. It is nil until a version is about to be made.
	past func() (*history.History, error)
	// summarized waits for the summary of the state that is being written.
	summarized struct {
		of   *checkpoint.Checkpoint
		wait func() (*checkpoint.Summary, error)
	}
	// emptyLogs are deleted after the session's first write. Until then their writers might still place a guard.
	emptyLogs []wal.Log
	cleanup   cleanup
}

func (s *Stack) newSession(head *Head) *Session {
	return &Session{stack: s, head: head, cleanup: cleanup{stack: s}}
}

// Open reads a stack, and leaves it clean or fails.
func (s *Stack) Open(ctx context.Context, policy Policy) (*Session, error) {
	session := s.newSession(nil)
	for range maxAttempts {
		err := session.open(ctx, policy)
		if !errors.Is(err, ErrChanged) {
			if err != nil {
				session.Close()
				return nil, err
			}
			return session, nil
		}
	}
	session.Close()
	return nil, fmt.Errorf("%w each time it was read; wait for that process to end, and try again", ErrChanged)
}

func (s *Session) open(ctx context.Context, policy Policy) error {
	// Listing a long log takes a while, and its recovery need not wait for that.
	find := s.stack.findLogs(ctx)
	defer find() //nolint:errcheck // This only waits for a listing that may not be needed.
	head, err := s.stack.loadForRole(ctx)
	if err != nil {
		return err
	}
	if err := s.stack.blocked(head); err != nil {
		return err
	}
	s.head, s.emptyLogs = head, nil
	var recovered wal.ID
	if guard := head.Guard(); guard != nil {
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
	return background(func() ([]wal.Log, error) {
		if !s.Options.UpstreamsRole {
			logs, err := wal.Find(ctx, s.Store, s.logRoot())
			return logs, journalDenied(err)
		}
		// The role may not list the journal. An unfinished update still shows by its guard, so only stray logs are
		// missed.
		logs, err := wal.Find(ctx, s.optional(), s.logRoot())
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
func (s *Stack) survey(ctx context.Context) (*Head, []wal.Log, error) {
	find := s.findLogs(ctx)
	head, loadErr := s.loadForRole(ctx)
	logs, findErr := find()
	if loadErr != nil {
		return nil, nil, loadErr
	}
	logs, _ = splitFinished(logs)
	return head, logs, findErr
}

// Head is the checkpoint as the session last read or wrote it.
func (s *Session) Head() *Head { return s.head }

// Reload reads the checkpoint again, which upstream's own code writes while journaling is off.
func (s *Session) Reload(ctx context.Context) error {
	head, err := s.stack.loadForRole(ctx)
	if err != nil {
		return err
	}
	if head.Guard() != nil {
		return s.stack.Unfinished()
	}
	s.head, s.past = head, nil
	return nil
}

// Write replaces the whole state, or creates the stack. It keeps upstream's .bak, and makes a version.
func (s *Session) Write(ctx context.Context, next *checkpoint.Checkpoint) error {
	return s.WriteAs(ctx, next, Edit{})
}

// WriteAs is Write with a description for the version.
func (s *Session) WriteAs(ctx context.Context, next *checkpoint.Checkpoint, edit Edit) error {
	next.Consumed = wal.NewID()
	return s.write(ctx, next, edit)
}

func (s *Session) write(ctx context.Context, next *checkpoint.Checkpoint, edit Edit) (err error) {
	s.Version = 0
	s.summarized.of, s.summarized.wait = next, summarizing(next)
	finish := s.prepareEdit(ctx, next, edit)
	defer func() { finish(err == nil) }()
	if s.head.Exists() {
		if err := s.stack.keepCopy(ctx, s.head); err != nil {
			return err
		}
	}
	head, err := s.stack.replace(ctx, s.head, next)
	if err != nil {
		return err
	}
	s.afterWrite(ctx, head)
	return nil
}

// Receive writes a state that was copied from another backend. It also writes it as the .bak, so that no older .bak can
// pass for the newest copy.
func (s *Session) Receive(ctx context.Context, next *checkpoint.Checkpoint) error {
	next.Consumed = wal.NewID()
	head, err := s.stack.replace(ctx, s.head, next)
	if err != nil {
		return err
	}
	s.afterWrite(ctx, head)
	s.putSummary(ctx, s.head)
	return s.stack.saveBak(ctx, s.head, s.head.Loads())
}

// Create writes a stack that must not exist, and needs no lock.
func (s *Stack) Create(ctx context.Context, first *checkpoint.Checkpoint) error {
	keys, err := s.Locate(ctx)
	if err != nil {
		return err
	}
	if len(keys) > 0 {
		return fmt.Errorf("%w (%s)", ErrChanged, keys[0])
	}
	return s.newSession(&Head{Key: s.DefaultKey()}).Write(ctx, first)
}

// Remove deletes the checkpoint if it is still the one that was read. Fences stay.
func (s *Session) Remove(ctx context.Context, keepBak bool) error {
	head := s.head
	if !head.Exists() {
		return nil
	}
	// A log with no checkpoint beside it looks like damage.
	if s.Close(); s.cleanup.stranded.Load() {
		return errors.New("the stack's finished journal could not be deleted, so the stack was not removed; run the command again")
	}
	if keepBak {
		if err := s.stack.keepCopy(ctx, head); err != nil {
			return err
		}
	}
	// An older sibling must not be left to pass for the stack.
	if err := s.stack.deleteIfUnchanged(ctx, append(head.siblings, head)...); err != nil {
		return err
	}
	// The delete also succeeds if another process has just moved the checkpoint to another key, so look for one.
	listing, err := s.stack.List(ctx)
	if err != nil {
		return err
	}
	if keys := s.stack.KeysIn(listing); len(keys) > 0 {
		return fmt.Errorf("%w (%s)", ErrChanged, keys[0])
	}
	s.head = &Head{Key: head.Key}
	if slices.ContainsFunc(listing, s.stack.isSummary) {
		_ = s.stack.optional().Delete(ctx, s.stack.summaryKey()) // One that stays is never believed.
	}
	s.deleteEmptyLogs(ctx)
	return nil
}

// afterWrite follows a successful write of a clean checkpoint.
func (s *Session) afterWrite(ctx context.Context, written *Head) {
	s.deleteEmptyLogs(ctx)
	var err error
	if s.head, err = s.stack.convert(ctx, written); err != nil {
		s.stack.warnf("the state is saved, but its compression could not be changed: %v", err)
	}
}

func (s *Session) deleteEmptyLogs(ctx context.Context) {
	for _, log := range s.emptyLogs {
		s.cleanup.deleteIfEmpty(ctx, log)
	}
	s.emptyLogs = nil
}

// Close waits for the deletion of finished logs, which needs no lock.
func (s *Session) Close() { s.cleanup.running.Wait() }
