package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/rescue"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Stack is a stack without its lock. It can be read, and locked.
type Stack struct {
	Journal *journal.Stack

	backend *Backend
	// id is the same for one stack in every backend of an invocation.
	id    string
	lock  lease.Lock
	shelf rescue.Shelf
	// ahead waits for a Read that has been started early.
	ahead atomic.Pointer[func() (*State, error)]

	mu     sync.Mutex
	belief belief
}

// belief is what this process has learned of a stack without its lock, and has to check once it has it.
type belief struct {
	exists bool
	// head is the checkpoint that the process's idea of the state comes from, if it has one.
	head *journal.Head
	// listing is the last one that Find made.
	listing journal.Listing
}

func (s *Stack) believed() belief {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.belief
}

func (s *Stack) believe(change func(*belief)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.belief)
}

// State is a stack's last clean state, parsed afresh: its reader may change it.
type State struct {
	*apitype.CheckpointV3
	Version  int
	Features []string
	// Guard is set if there is an unfinished update. Only a state from [Stack.Latest] has its changes.
	Guard *checkpoint.Guard
}

// Held returns the stack's lock if this command holds it, and otherwise nil.
func (s *Stack) Held() *Locked { return s.backend.Invocation.held(s) }

// Find returns the checkpoint's key. exists is false only if the store has said that there is none.
func (s *Stack) Find(ctx context.Context) (key string, exists bool, err error) {
	listing, err := s.Journal.List(ctx)
	keys := s.Journal.KeysIn(listing)
	if errors.Is(err, store.ErrDenied) {
		var head *journal.Head
		if head, err = s.Journal.Peek(ctx); err == nil && head.Exists() {
			keys = []string{head.Key}
		}
	}
	if err != nil {
		return "", false, fmt.Errorf("failed to load checkpoint: %w", err)
	}
	s.believe(func(b *belief) { b.exists, b.listing = len(keys) > 0, listing })
	if len(keys) == 0 {
		return s.Journal.DefaultKey(), false, nil
	}
	return keys[0], true, nil
}

// Read returns the last clean state. It takes no lock and recovers nothing.
func (s *Stack) Read(ctx context.Context) (*State, error) {
	if read := s.ahead.Swap(nil); read != nil {
		return (*read)()
	}
	return s.readNow(ctx)
}

func (s *Stack) readNow(ctx context.Context) (*State, error) {
	head, err := s.peek(ctx)
	if err != nil {
		return nil, err
	}
	return s.parse(ctx, head)
}

// Latest is Read, but with the changes of an unfinished update replayed, as far as that has got.
func (s *Stack) Latest(ctx context.Context) (*State, error) {
	found, err := s.Journal.Inspect(ctx)
	switch {
	case err != nil:
		return nil, err
	case found.Problem != nil:
		return nil, s.Explain(ctx, found.Problem)
	case found.Recovery == nil:
		return s.parse(ctx, found.Head)
	}
	replayed := found.Recovery
	return &State{&apitype.CheckpointV3{Latest: replayed.Deployment}, replayed.Version, replayed.Features, found.Guard}, nil
}

// Backend is the stack's backend.
func (s *Stack) Backend() *Backend { return s.backend }

// Settings are those of the stack's backend.
func (s *Stack) Settings() settings.Settings { return s.backend.Settings }

func (s *Stack) peek(ctx context.Context) (*journal.Head, error) {
	head, err := s.Journal.Peek(ctx)
	if err == nil {
		s.noteRead(head)
	}
	return head, err
}

func (s *Stack) noteRead(head *journal.Head) {
	s.believe(func(b *belief) {
		if b.head == nil {
			b.head = head.Identity()
		}
	})
}

func (s *Stack) parse(ctx context.Context, head *journal.Head) (*State, error) {
	stored, err := s.Journal.Readable(head)
	if err != nil {
		return nil, s.Explain(ctx, err)
	}
	parsed, err := stored.State()
	if err != nil {
		return nil, err
	}
	return &State{parsed, stored.Version, stored.Features, stored.Guard}, nil
}

// Create writes a stack that must not exist. It needs no lock, and is what a rename does at its destination.
func (s *Stack) Create(ctx context.Context, first *checkpoint.Checkpoint) error {
	if !s.Journal.HasOwnFolders() {
		return s.badName()
	}
	return s.Explain(ctx, s.Journal.Create(ctx, first))
}

func (s *Stack) badName() error {
	return fmt.Errorf("%q cannot be a stack's name, because its folders would be those of other stacks; "+
		`choose a project and a name that are not "." or ".." and have no slash`, s.Journal.FullName())
}
