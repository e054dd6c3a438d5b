package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// ErrNewerState means that a stack has moved on since a run saved its state elsewhere.
var ErrNewerState = errors.New("the stack's state has changed since that run, and was not overwritten")

// Rescued is the state that a run kept outside the store, while the store would not take its entries.
type Rescued struct {
	// File is where it was found.
	File  string
	Epoch wal.ID
	// Lineage is zero in a file of an earlier release.
	Lineage wal.ID
	// Changed are the resources that the run changed. It is nil in a file of an earlier release.
	Changed []resource.URN
	// Entries is how many of the run's entries the state holds.
	Entries int
	apitype.TypedDeployment
}

// Fit is how a rescued state stands to a clean checkpoint.
type Fit int

const (
	// Outdated: something else has been written since the run, by a CLI or by hand.
	Outdated Fit = iota
	// Contained: the checkpoint holds all that it does.
	Contained
	// Ahead: the checkpoint was recovered from the same run's log, which lacked its last entries.
	Ahead
)

// Fit compares a rescued state with a clean checkpoint.
func (r *Rescued) Fit(present *head.Head) Fit {
	switch {
	case present.Checkpoint == nil || present.Checkpoint.Consumed != r.Epoch || present.Checkpoint.ChangedOutside():
		return Outdated
	case present.Checkpoint.ConsumedEntries >= r.Entries:
		return Contained
	}
	return Ahead
}

// ApplyRescued completes a recovery that was made without the rescued state. It reports whether it wrote.
func (s *Session) ApplyRescued(ctx context.Context, rescued *Rescued) (bool, error) {
	switch rescued.Fit(s.Head()) {
	case Outdated:
		return false, ErrNewerState
	case Contained:
		return false, nil
	}
	next, err := checkpoint.New(s.stack.FullName(), rescued.TypedDeployment)
	if err != nil {
		return false, fmt.Errorf("%s: %w", rescued.File, err)
	}
	next.Consumed, next.ConsumedEntries = rescued.Epoch, rescued.Entries
	return true, s.Commit(ctx, next, versions.Edit{Message: "Added the results in the rescue file of an interrupted run"})
}

// RescuedAhead returns a state on this machine that a recovery of its own run has missed, or nil. After a discard, or a
// recovery that did not count its entries, only a person can say that a file should be applied.
func (s *Stack) RescuedAhead(present *head.Head) *Rescued {
	if s.FindRescued == nil || present.Checkpoint == nil || present.Checkpoint.ConsumedEntries == 0 {
		return nil
	}
	if rescued := s.FindRescued(present.Checkpoint.Consumed); rescued != nil && rescued.Fit(present) == Ahead {
		return rescued
	}
	return nil
}

// completeWithRescued takes the run's own state in place of the replayed one, if it goes further.
func (s *Stack) completeWithRescued(epoch wal.ID, recovery *Recovery) {
	if s.FindRescued == nil {
		return
	}
	if rescued := s.FindRescued(epoch); rescued != nil && rescued.Entries > recovery.Entries {
		recovery.TypedDeployment, recovery.Rescued = rescued.TypedDeployment, rescued
		recovery.Integrity = snapshot.VerifyIntegrity(rescued.Deployment)
	}
}
