// Package versions keeps every state that a stack has had, and brings one back.
//
// A [Writer] (commit.go) is the one way to replace a clean state: it keeps the old one (keep.go), and records the new one as a
// version, whose number package history gives. copies.go and newest.go choose among the stored copies when the
// checkpoint is lost. removal.go and rename.go deal with all of a stack's belongings, and mark.go with a rename or
// a copy that has not ended.
package versions

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Stack is a stack with its history and backups.
type Stack struct {
	*head.Stack
	// Surroundings go into each version that is made.
	Surroundings Surroundings
	// Clock stamps versions. It may be nil.
	Clock func() time.Time
}

// Surroundings are what a version records of the process that makes it. Either function may be nil.
type Surroundings struct {
	history.Origin
	// Environment returns the commit and the CI job, under upstream's names.
	Environment func() map[string]string
	// Config returns what the stack's configuration file holds, or nil if that is not at hand.
	Config func() config.Map
	// Rekeys is set if the command has encrypted that file anew.
	Rekeys bool
}

// History is the stack's history folder.
func (s *Stack) History() history.Folder {
	return history.Folder{Layout: s.Layout, Store: s.Store}
}

// optionalHistory is for work that goes on without the numbers if the role may not see them.
func (s *Stack) optionalHistory() history.Folder {
	folder := s.History()
	folder.Store = s.Optional()
	return folder
}

func (s *Stack) now() time.Time {
	if s.Clock != nil {
		return s.Clock()
	}
	return time.Now()
}

// AreOtherStacks reports whether two lineages are both known, and differ.
func AreOtherStacks(a, b wal.ID) bool { return !a.IsZero() && !b.IsZero() && a != b }
