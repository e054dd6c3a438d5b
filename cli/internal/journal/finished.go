package journal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const (
	parallelFronts = 16

	noJournal = "the journal of its unfinished update is not there at all. Most likely a volume, a cache or a wrapper keeps " +
		"the checkpoint and leaves out " + keys.Journals + ". What that run created is in no record, so look for it at " +
		"the provider before the next update makes it again"
)

// withoutLog judges a checkpoint whose log could not be replayed, for the reason given. A guard whose update has finished
// was put back by a person, from a bucket's own versions, and stands for the state that it holds.
func (s *Stack) withoutLog(ctx context.Context, present *head.Head, cause error) (*Recovery, error) {
	cause = s.confirm(ctx, present, s.explain(cause))
	guard := present.Guard()
	if _, isDamage := errors.AsType[*head.DamagedError](cause); !isDamage || guard == nil {
		return nil, cause
	}
	log := s.log(guard.Epoch)
	scan, err := log.Scan(ctx)
	if err != nil {
		return nil, err
	}
	finished := scan.IsFinished()
	if !finished && !slices.Contains(scan.Keys(), log.ManifestKey()) {
		finished, err = s.wasCommitted(ctx, guard.Epoch)
	}
	if err == nil {
		err = s.Unchanged(ctx, present)
	}
	switch {
	case err != nil:
		return nil, err
	case !finished && len(scan.Keys()) == 0:
		return nil, s.Damaged(log.ManifestKey(), noJournal)
	case !finished:
		return nil, cause
	}
	replayer, err := replay.New(present.Checkpoint)
	if err != nil {
		return nil, err
	}
	recovery := &Recovery{Guard: *guard, WasPutBack: true}
	recovery.Result, err = replayer.Finish()
	return recovery, err
}

// wasCommitted reports whether a version, a backup or a .bak holds the work of an epoch.
func (s *Stack) wasCommitted(ctx context.Context, epoch wal.ID) (bool, error) {
	var found atomic.Bool
	for _, prefix := range []string{s.BesideCheckpoint(), s.HistoryFolder(), s.BackupFolder()} {
		entries, err := s.Optional().List(ctx, prefix, store.Shallow)
		if store.Ignore(err, store.ErrDenied) != nil {
			return false, err
		}
		copies := slices.DeleteFunc(store.Keys(entries), func(key string) bool {
			return !s.IsBak(key) && !s.IsBackup(key) && (prefix != s.HistoryFolder() || !strings.Contains(key, ".checkpoint.json"))
		})
		slices.Reverse(copies)
		err = parallel.Each(ctx, parallelFronts, copies, func(ctx context.Context, _ int, key string) error {
			if found.Load() {
				return nil
			}
			front, err := store.ReadFront(ctx, s.Optional(), key, checkpoint.FrontSize)
			if err == nil && checkpoint.ConsumedBy(front.Data) == epoch {
				found.Store(true)
			}
			return store.Ignore(err, store.ErrNotFound, store.ErrDenied, store.ErrRejected)
		})
		if found.Load() {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

// recoverWithoutLog takes off a guard that was put back, and fails for any other.
func (s *Session) recoverWithoutLog(ctx context.Context, cause error) error {
	recovery, err := s.stack.withoutLog(ctx, s.Head(), cause)
	if err != nil {
		return err
	}
	clean := s.Head().Checkpoint.Unguarded()
	clean.Consumed = recovery.Guard.Epoch
	edit := versions.Edit{Message: "Put back the state from before an update, from a copy of its guard", Repair: true}
	if err := s.Commit(ctx, clean, edit); err != nil {
		return err
	}
	s.Recovered = append(s.Recovered, recovery)
	return nil
}
