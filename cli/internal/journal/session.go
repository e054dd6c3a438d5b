package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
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

	// emptyLogs are deleted after the session's first write. Until then their writers might still place a guard.
	emptyLogs []wal.Log
	cleaning  sync.WaitGroup
}

// Open reads a stack, and leaves it clean or fails.
func (s *Stack) Open(ctx context.Context, policy Policy) (*Session, error) {
	session := &Session{stack: s}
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
	head, err := s.stack.Load(ctx)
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
		recovered, _ = wal.ParseID(guard.Epoch)
		if err := s.recover(ctx, recovered); err != nil {
			return err
		}
	}
	logs, err := find()
	if err != nil {
		return err
	}
	return s.sweep(ctx, without(logs, recovered), policy)
}

func (s *Stack) findLogs(ctx context.Context) func() ([]wal.Log, error) {
	return background(func() ([]wal.Log, error) { return wal.Find(ctx, s.Store, s.logRoot()) })
}

// survey reads the checkpoint and looks for logs, side by side.
func (s *Stack) survey(ctx context.Context) (*Head, []wal.Log, error) {
	find := s.findLogs(ctx)
	head, loadErr := s.Load(ctx)
	logs, findErr := find()
	if loadErr != nil {
		return nil, nil, loadErr
	}
	return head, logs, findErr
}

// Head is the checkpoint as the session last read or wrote it.
func (s *Session) Head() *Head { return s.head }

// Write replaces the whole state, or creates the stack. It keeps upstream's .bak and retained checkpoint.
func (s *Session) Write(ctx context.Context, next *checkpoint.Checkpoint) error {
	if s.head.Exists() {
		if err := s.stack.saveBak(ctx, s.head); err != nil {
			return err
		}
	}
	next.Consumed = wal.NewID().String()
	head, err := s.stack.replace(ctx, s.head, next)
	if err != nil {
		return err
	}
	s.settle(ctx, head)
	return s.stack.retain(ctx, s.head)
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
	return (&Session{stack: s, head: &Head{Key: s.DefaultKey()}}).Write(ctx, first)
}

// Remove deletes the checkpoint if it is still the one that was read. Fences stay.
func (s *Session) Remove(ctx context.Context, keepBak bool) error {
	head := s.head
	if !head.Exists() {
		return nil
	}
	if keepBak {
		if err := s.stack.saveBak(ctx, head); err != nil {
			return err
		}
	}
	// An older sibling must not be left to pass for the stack.
	if err := s.stack.deleteIfUnchanged(ctx, append(head.siblings, head)...); err != nil {
		return err
	}
	// No reply tells a delete that landed from a checkpoint that has moved to another key.
	keys, err := s.stack.Locate(ctx)
	if err != nil {
		return err
	}
	if len(keys) > 0 {
		return fmt.Errorf("%w (%s)", ErrChanged, keys[0])
	}
	s.head = &Head{Key: head.Key}
	s.deleteEmptyLogs(ctx)
	return nil
}

// settle follows a successful write of a clean checkpoint.
func (s *Session) settle(ctx context.Context, written *Head) {
	s.deleteEmptyLogs(ctx)
	var err error
	if s.head, err = s.stack.convert(ctx, written); err != nil {
		s.stack.warnf("the state is saved, but its compression could not be changed: %v", err)
	}
}

func (s *Session) deleteEmptyLogs(ctx context.Context) {
	for _, log := range s.emptyLogs {
		s.cleanLater(log, func() error { return log.DeleteIfEmpty(ctx) })
	}
	s.emptyLogs = nil
}

// deleteLater removes a log that nothing needs. A failure loses nothing, and the next run tries again.
func (s *Session) deleteLater(ctx context.Context, log wal.Log, keys []string) {
	s.cleanLater(log, func() error { return log.Delete(ctx, keys) })
}

func (s *Session) cleanLater(log wal.Log, clean func() error) {
	s.cleaning.Go(func() {
		if err := clean(); err != nil {
			s.stack.warnf("the finished journal in %s could not be deleted; the next update will try again: %v",
				log.Folder(), err)
		}
	})
}

// Close waits for the deletion of finished logs, which needs no lock.
func (s *Session) Close() { s.cleaning.Wait() }
