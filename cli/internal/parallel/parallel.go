// Package parallel runs work side by side.
package parallel

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Start starts work, and returns a function that waits for its result. Any goroutine may call that, and more than once.
// It waits on a channel, because a simulation cannot tell that a goroutine is waiting for a mutex.
func Start[T any](work func() (T, error)) func() (T, error) {
	var (
		result T
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = work()
	}()
	return func() (T, error) {
		<-done
		return result, err
	}
}

// All runs each piece of work to its end, and returns the first error.
func All(work ...func() error) error {
	var group errgroup.Group
	for _, do := range work {
		group.Go(do)
	}
	return group.Wait()
}

// Each calls do for at most limit items at a time. The first error ends the context of the rest.
func Each[T any](ctx context.Context, limit int, items []T, do func(ctx context.Context, i int, item T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var (
		workers sync.WaitGroup
		taken   atomic.Int64
		first   atomic.Pointer[error]
	)
	// Workers last, since each new goroutine would grow its stack anew for a call through a cloud's SDK.
	for range min(limit, len(items)) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(items); i = int(taken.Add(1)) - 1 {
				if err := do(ctx, i, items[i]); err != nil && first.CompareAndSwap(nil, &err) {
					cancel(err)
				}
			}
		})
	}
	workers.Wait()
	first.CompareAndSwap(nil, new(error))
	return *first.Load()
}

// Counter returns a function for any goroutine to call when one of total things is done. It tells report, which may be
// nil, one call at a time.
func Counter(total int, report func(done, total int)) (step func()) {
	var mu sync.Mutex
	done := 0
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if done++; report != nil {
			report(done, total)
		}
	}
}
