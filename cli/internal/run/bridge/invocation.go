package bridge

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/command"
)

// Invocation is one command of the CLI. It outlives a backend, of which upstream may open several for one URL.
type Invocation struct {
	// Command is its name, as in "pulumi state move".
	Command string
	// Stack is the value of its --stack.
	Stack string

	traits  command.Traits
	process Process

	// engineStarted is set once the program may be running. A stack that is selected after that is a stack reference,
	// and must not be locked.
	engineStarted atomic.Bool
	// signalled is set once a signal was held off for a lock's sake. The command may take no further lock.
	signalled atomic.Bool
	told      sync.Map
	screen    screen
	override  atomic.Pointer[override]

	mu    sync.Mutex
	locks map[string]*Locked
}

// NewInvocation starts a command.
func NewInvocation(traits command.Traits, process Process) *Invocation {
	return &Invocation{traits: traits, process: process, locks: map[string]*Locked{}}
}

// Traits are those of the command.
func (in *Invocation) Traits() command.Traits { return in.traits }

// HasStartedEngine reports whether a stack that is selected now is a stack reference.
func (in *Invocation) HasStartedEngine() bool { return in.engineStarted.Load() }

// End gives up the locks that the command still holds.
func (in *Invocation) End() {
	in.mu.Lock()
	held := slices.Collect(maps.Values(in.locks))
	in.mu.Unlock()
	for _, locked := range held {
		locked.release()
	}
}

func (in *Invocation) held(s *Stack) *Locked {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.locks[s.id]
}

func (in *Invocation) hold(locked *Locked) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.locks[locked.stack.id] = locked
}

func (in *Invocation) forget(locked *Locked) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.locks, locked.stack.id)
}

func (in *Invocation) isFirstTime(message string) bool {
	_, before := in.told.LoadOrStore(message, true)
	return !before
}
