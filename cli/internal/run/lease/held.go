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

const (
	renewalsPerLease = 3
	// A holder that is about to start something looks for its lock if it has not seen it for lookAfter, and waits
	// for the answer after trustFor. That is how long `pulumi cancel` can go unnoticed.
	lookAfter = 1500 * time.Millisecond
	trustFor  = 2500 * time.Millisecond
)

// ErrLost means that the lock was cancelled or taken over.
var ErrLost = errors.New("this process has lost the stack's lock, to `pulumi cancel` or to a waiting run")

// Held is a lock that was acquired.
type Held struct {
	// Waited is set if another process came first.
	Waited bool

	lock    Lock
	ctx     context.Context
	stop    context.CancelFunc
	renewer sync.WaitGroup
	// checker outlasts the check of the store, to tidy up after it.
	checker sync.WaitGroup

	// shared lets all the steps that ask at once share one renewal or look.
	shared singleflight.Group
	// turn admits one write of the lock at a time, and guards file, version and unsure.
	turn    chan struct{}
	file    File
	version store.Version
	// unsure is set after a renewal that may have landed. Sending the same bytes again finds out.
	unsure bool

	mu sync.Mutex
	// renewed is when the last successful write was sent. No waiter can have seen it earlier.
	renewed time.Time
	// seen is when the last request that found the lock was sent.
	seen      time.Time
	lost      error
	releasing bool
	verify    func(context.Context) error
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

func (h *Held) renew() error {
	_, err, _ := h.shared.Do("renew", func() (any, error) { return nil, h.renewAndVerify() })
	return err
}

// rewrite renews the lock file. The caller holds turn.
func (h *Held) rewrite(ctx context.Context, s store.Store) error {
	if !h.unsure {
		h.file.Lease.Renewals++
	}
	version, err := s.Replace(ctx, h.lock.Key, h.file.encode(), h.version)
	h.unsure = err != nil
	if errors.Is(err, store.ErrConflict) {
		return h.lose(ErrLost)
	}
	if err != nil {
		return fmt.Errorf("the stack's lock could not be renewed in time: %w", err)
	}
	h.version = version
	return nil
}

// Witness sends once a request that the store accepted when the lock was taken: a renewal, or else a listing. If that
// works while another request is refused, the credentials are good and the role lacks a right.
func (h *Held) Witness(ctx context.Context) error {
	h.mu.Lock()
	mayWrite := h.lock.Lease > 0 && !h.releasing
	h.mu.Unlock()
	if !mayWrite {
		_, err := h.lock.Once.List(ctx, h.lock.folder(), store.Shallow)
		return err
	}
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	default:
		return errors.New("a renewal is still waiting for the store")
	}
	if err := h.rewrite(ctx, h.lock.Once); !errors.Is(err, ErrLost) {
		return err
	}
	return nil
}

func (h *Held) renewAndVerify() error {
	h.turn <- struct{}{}
	sent := time.Now()
	err := h.rewrite(h.ctx, h.lock.Store)
	<-h.turn
	if err != nil {
		return err
	}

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
	h.renewed, h.seen = sent, sent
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

// look makes sure that the lock is still there. Any other failure proves nothing.
func (h *Held) look() (any, error) {
	sent := time.Now()
	_, err := store.Stat(h.ctx, h.lock.Store, h.lock.Key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, h.lose(ErrLost)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seen = sent
	return nil, h.lost
}

// since allows for a monotonic clock that stands still while the machine sleeps, and a wall clock that is set back.
func since(moment time.Time) time.Duration {
	return max(time.Since(moment), time.Since(moment.Round(0)))
}

func (h *Held) status() (unrenewed, unseen time.Duration, lost error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return since(h.renewed), since(h.seen), h.lost
}

// Prepare returns a loss that is already known. It never waits, but starts the request that Check would wait for.
func (h *Held) Prepare() error {
	_, unseen, lost := h.status()
	if lost == nil && h.lock.Lease > 0 && unseen >= lookAfter {
		h.shared.DoChan("look", h.look)
	}
	return lost
}

// Check returns an error if the holder must start nothing new.
func (h *Held) Check() error {
	unrenewed, unseen, err := h.status()
	switch {
	case err != nil || h.lock.Lease == 0:
	case unrenewed >= h.lock.Lease:
		err = h.renew()
	case unseen >= trustFor:
		_, err, _ = h.shared.Do("look", h.look)
	}
	return err
}

// Release ends the renewals and deletes the lock file. It may be called more than once.
func (h *Held) Release(ctx context.Context) error {
	h.stop()
	h.renewer.Wait()
	defer h.checker.Wait()
	h.mu.Lock()
	h.releasing = true
	h.mu.Unlock()
	// Some stores let a conditional write bring a deleted key back, so none may run beside the delete.
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := h.lock.Withdraw(ctx)
	// The denial may be credentials that are being rotated. A refused renewal is retried through that, and a refused
	// delete is not, so renew first and then delete again.
	if errors.Is(err, store.ErrDenied) && h.lock.Lease > 0 && h.rewrite(ctx, h.lock.Store) == nil {
		err = h.lock.Withdraw(ctx)
	}
	return err
}
