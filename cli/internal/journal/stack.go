package journal

import (
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// maxAttempts bounds each loop that starts over because another process moved the checkpoint.
const maxAttempts = 8

// Stack is a stack with its logs.
type Stack struct {
	*versions.Stack
	// FindRescued returns the state that the run of an epoch saved outside the store, or nil. It may be nil.
	FindRescued func(epoch wal.ID) *Rescued
}

// New returns a stack that has no surroundings and no rescue files.
func New(stack head.Stack) *Stack { return &Stack{Stack: &versions.Stack{Stack: &stack}} }

// AsReader is the same stack for a role that may have only upstream's rights.
func (s *Stack) AsReader() *Stack {
	reader := New(*s.Stack.Stack)
	reader.Options.JournalingOff, reader.FindRescued = true, s.FindRescued
	return reader
}

func (s *Stack) log(epoch wal.ID) wal.Log {
	return wal.Log{Store: s.Store, Root: s.JournalFolder(), Epoch: epoch}
}
