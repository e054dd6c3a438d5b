package bridge

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
)

// maxCreatorPause ends a series of pauses that takes about six seconds in all.
const maxCreatorPause = 4 * time.Second

// LockPastCreators is Lock, but if the command has yet to see the stack, it may be one of several that are creating it.
// Those that lose are told that the stack exists, which the SDKs go by, and those that all backed off try again.
func (s *Stack) LockPastCreators(ctx context.Context) (*Locked, error) {
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		locked, err := s.Lock(ctx)
		held, isHeld := errors.AsType[*lease.HeldError](err)
		if !isHeld || held.IsHold() || s.seen().exists || s.lock.Timeout > 0 || s.backend.Invocation.traits.FindsLostStack {
			return locked, err
		}
		present, peekErr := s.journal.Peek(ctx)
		mayLive := slices.ContainsFunc(held.Holders, func(h lease.Holder) bool { return h.Liveness() != lease.Gone })
		switch {
		case peekErr == nil && present.Guard() == nil && present.IsEmpty():
			return nil, &backenderr.StackAlreadyExistsError{StackName: string(s.FullName())}
		case peekErr != nil || present.Exists() || !mayLive || pause > maxCreatorPause:
			return nil, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return nil, err
		}
	}
}
