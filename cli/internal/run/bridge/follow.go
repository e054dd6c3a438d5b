package bridge

import (
	"cmp"
	"context"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

const (
	followInterval = time.Second
	// glanceTimeout keeps a long journal from delaying the news that the lock is held.
	glanceTimeout = 3 * time.Second
)

// watch returns the one watch on a holder's run.
func (s *Stack) watch(holder lease.Holder) *journal.Watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watched != holder.Key {
		s.watched, s.watching = holder.Key, s.journal.Watch(func(guard checkpoint.Guard) bool {
			// The guard's time is cut to the second, and from the same clock as the lock's.
			file := holder.File
			return file != nil && guard.PID == file.PID && guard.Host == file.Hostname && !guard.StartedAt.Before(file.Timestamp.Truncate(time.Second))
		})
	}
	return s.watching
}

// glance says what a live holder is doing, or nothing if that cannot be told.
func (s *Stack) glance(ctx context.Context, holder lease.Holder) string {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	if progress, _ := s.watch(holder).Poll(ctx); progress != nil {
		return report.Doing(progress)
	}
	return ""
}

// Followed is how a run that was watched has ended. Both are nil if it wrote nothing.
type Followed struct {
	Version *history.Entry
	// Interrupted is set if it has left its journal.
	Interrupted *advice.Facts
}

// Follow shows the progress of whoever holds the lock, until that run ends. It returns nil if none is running.
func (s *Stack) Follow(ctx context.Context, begin func(lease.Holder), show func(*journal.Progress)) (*Followed, error) {
	holder, err := s.liveHolder(ctx, "")
	if holder == nil {
		return nil, err
	}
	begin(*holder)
	end := s.backend.Store.Persevere(s.backend.patience(s.backend.Settings.StoreTimeout, settings.StoreTimeoutVar, nil))
	defer end()
	for live := holder; live != nil; {
		progress, err := s.watch(*holder).Poll(ctx)
		if err != nil {
			return nil, err
		} else if progress != nil {
			show(progress)
		}
		select {
		case <-time.After(followInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if live, err = s.liveHolder(ctx, holder.Key); err != nil {
			return nil, err
		}
	}
	return s.outcome(ctx, holder.File)
}

// liveHolder returns the holder with a key, or with none any.
func (s *Stack) liveHolder(ctx context.Context, key string) (*lease.Holder, error) {
	holders, err := s.lock.Others(ctx)
	for _, holder := range holders {
		if holder.File != nil && !holder.IsHold() && holder.Liveness() != lease.Gone && cmp.Or(key, holder.Key) == holder.Key {
			return &holder, nil
		}
	}
	return nil, err
}

func (s *Stack) outcome(ctx context.Context, lock *lease.File) (*Followed, error) {
	facts, err := s.Diagnose(ctx)
	if err != nil {
		return nil, err
	}
	if guard := facts.Guard; guard != nil && guard.PID == lock.PID && guard.Host == lock.Hostname {
		return &Followed{Interrupted: &facts}, nil
	}
	past, err := s.History(ctx)
	if err != nil {
		return nil, err
	}
	// Jobs that were queued may have ended since, so the run's version is the first from its machine after its lock.
	const mostSince = 8
	past.Versions = past.Versions[max(len(past.Versions)-mostSince, 0):]
	numbers, err := past.Matching(ctx, past.Versions, func(e *history.Entry) bool {
		return e.IsRun() && e.StartTime >= lock.Timestamp.Unix() && cmp.Or(e.Details.Host, lock.Hostname) == lock.Hostname &&
			cmp.Or(e.Details.PID, lock.PID) == lock.PID
	})
	if len(numbers) == 0 {
		return &Followed{}, err
	}
	at, _ := past.Find(numbers[0])
	entry, err := past.Read(ctx, past.Versions[at])
	return &Followed{Version: entry}, err
}
