package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Stack is the fork's half of one stack.
type Stack struct {
	Journal *journal.Stack

	backend *Backend
	lock    lease.Lock

	mu     sync.Mutex
	tenure *tenure
	// seen is the checkpoint that this process's idea of the state comes from, if it has one.
	seen *journal.Head
	// guard is the one that the last read found.
	guard *checkpoint.Guard
}

// Journaling reports whether the fork writes this stack. If not, upstream's own code does.
func (s *Stack) Journaling() bool { return s != nil && s.backend.settings.Journaling() }

func (s *Stack) current() *tenure {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tenure
}

// session is the open stack if this process holds its lock and makes all writes to it, and otherwise nil.
func (s *Stack) session() *journal.Session {
	if !s.Journaling() {
		return nil
	}
	if t := s.current(); t != nil {
		return t.session
	}
	return nil
}

// KnownPath returns the checkpoint's key if that needs no request.
func (s *Stack) KnownPath() (string, bool) {
	if session := s.session(); session != nil {
		return session.Head().Key, true
	}
	return "", false
}

// Find returns the checkpoint's key. It returns notFound only if the store has said that there is none.
func (s *Stack) Find(ctx context.Context, notFound error) (string, error) {
	if session := s.session(); session != nil {
		if !session.Head().Exists() {
			return session.Head().Key, notFound
		}
		return session.Head().Key, nil
	}
	keys, err := s.Journal.Locate(ctx)
	if errors.Is(err, store.ErrDenied) {
		var head *journal.Head
		if head, err = s.Journal.Peek(ctx); err == nil && head.Exists() {
			keys = []string{head.Key}
		}
	}
	if err != nil {
		return "", fmt.Errorf("failed to load checkpoint: %w", err)
	}
	if len(keys) == 0 {
		return s.Journal.DefaultKey(), notFound
	}
	if intentOf(ctx).rewritesConfigFirst && s.current() == nil {
		err = s.recoverFirst(ctx)
	}
	return keys[0], err
}

// Read returns the last clean state, with its version and features.
func (s *Stack) Read(ctx context.Context) (*apitype.CheckpointV3, int, []string, error) {
	head, err := s.head(ctx)
	if err != nil {
		return nil, 0, nil, err
	}
	stored, err := s.Journal.Readable(head)
	if err != nil {
		return nil, 0, nil, err
	}
	state, err := stored.State()
	if s.session() != nil {
		s.current().parsed.Store(state)
	}
	return state, stored.Version, stored.Features, err
}

func (s *Stack) head(ctx context.Context) (*journal.Head, error) {
	if session := s.session(); session != nil {
		return session.Head(), nil
	}
	head, err := s.Journal.Peek(ctx)
	switch {
	case err != nil || head.Guard() == nil:
	case s.current() != nil:
		// A run that lost the lock has placed it since, and upstream's next write would erase it.
		err = s.Journal.Unfinished()
	case intentOf(ctx).writes && !s.backend.engineStarted.Load():
		if err = s.recoverFirst(ctx); err == nil {
			head, err = s.Journal.Load(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guard = head.Guard()
	if s.seen == nil {
		s.seen = head.Identity()
	}
	return head, nil
}

func (s *Stack) recoverFirst(ctx context.Context) error {
	if err := s.Lock(ctx); err != nil {
		return err
	}
	s.Unlock(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = nil // The command has yet to read.
	return nil
}

func (s *Stack) lastSeen() *journal.Head {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

func (s *Stack) lastGuard() *checkpoint.Guard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.guard
}

// MayExport refuses the state just read if it came from a guard: an export, an edit and an import would erase
// the journal's changes.
func (s *Stack) MayExport(ctx context.Context) error {
	if s == nil || s.lastGuard() == nil || intentOf(ctx).exportsToLook {
		return nil
	}
	return s.Journal.Unfinished()
}

// Write replaces the whole state with a conditional write, and returns the keys of the .bak and the checkpoint.
// Without the lock it can only create the stack, which is what a rename does at its destination.
func (s *Stack) Write(ctx context.Context, state *apitype.VersionedCheckpoint) (bak, key string, err error) {
	next := &checkpoint.Checkpoint{Version: state.Version, Features: state.Features, Body: state.Checkpoint}
	t := s.current()
	if t == nil {
		key, err = s.Journal.DefaultKey(), s.Journal.Create(ctx, next)
	} else if err = t.mayBegin(); err == nil {
		err = t.session.Write(t.signals.durable, next)
		key = t.session.Head().Key
	}
	return key + ".bak", key, runAgain(err)
}

// Remove deletes the checkpoint, unless it has changed since it was read. The caller holds the lock.
func (s *Stack) Remove(withBackups bool) error {
	t := s.current()
	err := t.mayBegin()
	if err == nil {
		err = t.session.Remove(t.signals.durable, !withBackups)
	}
	if err == nil && withBackups {
		err = t.session.DeleteBackups(t.signals.durable)
	}
	return runAgain(err)
}

func runAgain(err error) error {
	if errors.Is(err, journal.ErrChanged) {
		return fmt.Errorf("%w after this command read it, so it was not overwritten; run the command again", err)
	}
	return advise(err)
}
