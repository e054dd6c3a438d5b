package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const renewalsPerLease = 3

// ErrLost means that the lock was cancelled or taken over.
var ErrLost = errors.New("this process has lost the stack's lock, to `pulumi cancel` or to a waiting run")

// Held is a lock that was acquired.
type Held struct {
	lock    Lock
	ctx     context.Context
	stop    context.CancelFunc
	renewer sync.WaitGroup

	// renewing admits one renewal at a time, and guards file, version and unsure.
	renewing singleflight.Group
	file     File
	version  store.Version
	// unsure is set after a renewal that may have landed. Sending the same bytes again finds out.
	unsure bool

	mu sync.Mutex
	// renewed is when the last successful write was sent. No waiter can have seen it earlier.
	renewed time.Time
	lost    error
	verify  func(context.Context) error
}

func (h *Held) start(ctx context.Context) {
	h.ctx, h.stop = context.WithCancel(ctx)
	if h.lock.Lease == 0 {
		return
	}
	h.renewer.Go(func() {
		ticks := time.NewTicker(h.lock.Lease / renewalsPerLease)
		defer ticks.Stop()
		for {
			select {
			case <-ticks.C:
				_ = h.renew() // Check reports what matters of it.
			case <-h.ctx.Done():
				return
			}
		}
	})
}

// OnRenewal sets a further check to make with each renewal. An error from it ends the holder's right to go on.
func (h *Held) OnRenewal(verify func(context.Context) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.verify = verify
}

// renew shares one attempt among all who ask while it runs, as every parallel step does after a lapse.
func (h *Held) renew() error {
	_, err, _ := h.renewing.Do("", func() (any, error) { return nil, h.rewrite() })
	return err
}

func (h *Held) rewrite() error {
	if !h.unsure {
		h.file.Lease.Renewals++
	}
	sent := time.Now()
	version, err := h.lock.Store.Replace(h.ctx, h.lock.Key, h.file.encode(), h.version)
	h.unsure = err != nil
	if errors.Is(err, store.ErrConflict) {
		return h.lose(ErrLost)
	}
	if err != nil {
		return fmt.Errorf("the stack's lock could not be renewed in time: %w", err)
	}
	h.version = version

	h.mu.Lock()
	verify := h.verify
	h.mu.Unlock()
	// The lease counts as renewed only after this, so that a holder that wakes starts nothing before it.
	if verify != nil {
		if err := verify(h.ctx); err != nil {
			return h.lose(err)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.renewed = sent
	return h.lost
}

func (h *Held) lose(cause error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost == nil {
		h.lost = cause
	}
	return h.lost
}

// Check returns an error if the holder must start nothing new. It makes no request unless the lease has lapsed,
// as after a pause or an outage.
func (h *Held) Check() error {
	h.mu.Lock()
	// The monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
	lost, silence := h.lost, max(time.Since(h.renewed), time.Since(h.renewed.Round(0)))
	h.mu.Unlock()
	if lost == nil && h.lock.Lease > 0 && silence >= h.lock.Lease {
		return h.renew()
	}
	return lost
}

// Release ends the renewals and deletes the lock file. It may be called more than once.
func (h *Held) Release(ctx context.Context) error {
	h.stop()
	h.renewer.Wait()
	return h.lock.Withdraw(ctx)
}
