// Package head reads, judges and replaces the one object that holds a stack's present state: its checkpoint.
//
// [Stack.Load] (load.go) finds it among the keys that it can have, and [Head.Health] (health.go) judges it.
// [Stack.Replace] (replace.go) is the only way that
// it is written, and [Stack.Delete] the only way that it goes. bak.go keeps what is about to be replaced, and
// convert.go moves the checkpoint when its compression changes.
package head

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Options are the settings for what is written beside a checkpoint.
type Options struct {
	Compression       encoding.Compression
	RetainCheckpoints bool
	DisableBackups    bool
	// JournalingOff says that the role may have only the rights that upstream needs.
	JournalingOff bool
}

// Stack is one stack's objects in a store.
type Stack struct {
	keys.Layout
	Store store.Store
	// OptionalStore may be nil: see [Stack.Optional].
	OptionalStore store.Store
	Options       Options
	// Warn is told of trouble that does not stop the work. It may be nil, and may be called from any goroutine.
	Warn func(message string)
	// Recent, which may be nil, keeps the last checkpoint that was loaded, for a command that will load it again under the lock.
	Recent *atomic.Pointer[Head]
}

// Optional is the store for the requests that a command can do without.
func (s *Stack) Optional() store.Store { return cmp.Or(s.OptionalStore, s.Store) }

// DefaultKey is where this process would put a new checkpoint.
func (s *Stack) DefaultKey() string { return s.CheckpointKey(s.Options.Compression) }

// Warnf formats a message for Warn.
func (s *Stack) Warnf(format string, args ...any) {
	if s.Warn != nil {
		s.Warn(fmt.Sprintf(format, args...))
	}
}
