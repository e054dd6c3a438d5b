package bridge

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/rescue"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// Stack is a stack without its lock. It can be read, and locked.
type Stack struct {
	keys.Layout

	journal *journal.Stack
	backend *Backend
	// id is the same for one stack in every backend of an invocation.
	id    string
	lock  lease.Lock
	shelf rescue.Shelf
	// ahead waits for a Read that has been started early.
	ahead atomic.Pointer[func() (*State, error)]
	// loading waits for a download that has been started early.
	loading atomic.Pointer[func() (*head.Head, error)]

	mu       sync.Mutex
	sighting sighting
	// watching follows the run whose lock has the key watched.
	watched  string
	watching *journal.Watch
}

// sighting is what this process has learned of a stack without its lock, and has to check once it has it.
type sighting struct {
	exists bool
	// present is the checkpoint that the process's idea of the state comes from, if it has one.
	present *head.Head
	// listing is the last one that Find made.
	listing head.Listing
	// unlisted is what Find has read in place of a listing. Like a listing, it serves one read.
	unlisted *head.Head
}

func (s *Stack) seen() sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sighting
}

func (s *Stack) see(change func(*sighting)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.sighting)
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
	listing, unlisted, err := s.journal.ListOrRead(ctx)
	if err != nil {
		return "", false, fmt.Errorf("failed to load checkpoint: %w", err)
	}
	found := s.journal.KeysIn(listing)
	if unlisted != nil {
		found = []string{unlisted.Key}
	}
	if s.backend.Invocation.traits.Locks {
		unlisted = nil // The command may write before it next reads.
	}
	s.see(func(b *sighting) { b.exists, b.listing, b.unlisted = len(found) > 0, listing, unlisted })
	if len(found) == 0 {
		return s.journal.DefaultKey(), false, nil
	}
	return found[0], true, nil
}

// Read returns the last clean state. It takes no lock and recovers nothing.
func (s *Stack) Read(ctx context.Context) (*State, error) {
	if read := s.ahead.Swap(nil); read != nil {
		return (*read)()
	}
	return s.readNow(ctx)
}

func (s *Stack) readNow(ctx context.Context) (*State, error) {
	present, err := s.peek(ctx)
	if err != nil {
		return nil, err
	}
	if guard := present.Guard(); guard != nil && s.backend.Invocation.traits.ShowsState {
		s.backend.warnOnce(fmt.Sprintf("%s has an unfinished %s. This is the state from before it; see `%s`.",
			s.FullName(), report.Run(*guard), advice.Journal(s.Layout, "status")))
	}
	return s.parse(ctx, present)
}

// Latest is Read, but with the changes of an unfinished update replayed, as far as that has got.
func (s *Stack) Latest(ctx context.Context) (*State, error) {
	found, err := s.journal.Inspect(ctx)
	switch {
	case err != nil:
		return nil, err
	case found.Problem != nil:
		return nil, s.Explain(ctx, found.Problem)
	}
	return s.stateIn(ctx, found)
}

func (s *Stack) stateIn(ctx context.Context, found *journal.Inspection) (*State, error) {
	if found.Recovery == nil {
		return s.parse(ctx, found.Head)
	}
	replayed := found.Recovery
	return &State{&apitype.CheckpointV3{Latest: replayed.Deployment}, replayed.Version, replayed.Features, found.Guard}, nil
}

// Inspect says what a recovery would find. It writes nothing, and is safe beside a live run.
func (s *Stack) Inspect(ctx context.Context) (*journal.Inspection, error) {
	return s.journal.Inspect(ctx)
}

// History lists and numbers the stack's versions.
func (s *Stack) History(ctx context.Context) (*history.History, error) {
	return s.journal.History().Load(ctx)
}

// Versions is the stack's history and backups, which the commands in ops work on. Its state is written by [Locked].
func (s *Stack) Versions() *versions.Stack { return s.journal.Stack }

// Warn tells the person of trouble that does not stop the command.
func (s *Stack) Warn(message string) { s.backend.warn(message) }

// Backend is the stack's backend.
func (s *Stack) Backend() *Backend { return s.backend }

// Settings are those of the stack's backend.
func (s *Stack) Settings() settings.Settings { return s.backend.Settings }

func (s *Stack) peek(ctx context.Context) (present *head.Head, err error) {
	s.awaitLoad()
	if s.see(func(b *sighting) { present, b.unlisted = b.unlisted, nil }); present == nil {
		present, err = s.journal.Peek(ctx)
	}
	if err == nil {
		s.noteRead(present)
	}
	return present, err
}

func (s *Stack) noteRead(present *head.Head) {
	s.see(func(b *sighting) {
		if b.present == nil {
			b.present = present.Identity()
		}
	})
}

func (s *Stack) parse(ctx context.Context, present *head.Head) (*State, error) {
	stored, err := s.journal.Readable(present)
	if err != nil {
		return nil, s.Explain(ctx, err)
	}
	parsed, err := stored.State()
	if err != nil && present.Is(head.Damaged) {
		return nil, s.Explain(ctx, s.journal.Fault(present))
	}
	if err != nil {
		return nil, err // Upstream has its own words for a newer CLI's state.
	}
	return &State{parsed, stored.Version, stored.Features, stored.Guard}, nil
}

// Create writes a stack that must not exist. It needs no lock.
func (s *Stack) Create(ctx context.Context, first *checkpoint.Checkpoint) error {
	if !s.HasOwnFolders() {
		return s.badName()
	}
	return s.Explain(ctx, s.journal.Create(ctx, first))
}

func (s *Stack) badName() error {
	return fmt.Errorf("%q cannot be a stack's name, because its folders would be those of other stacks; "+
		`choose a project and a name that are not "." or ".." and have no slash`, s.FullName())
}
