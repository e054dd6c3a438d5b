// Package lease is the stack lock. It keeps upstream's protocol, so that both CLIs exclude each other: write a
// file of your own into the stack's lock folder, and back off if any other is there.
//
// A lock may carry a lease, which its holder rewrites every third of its length (held.go). A waiter takes over only
// a lease that it has itself watched stay at one version for the whole length (waiter.go), so no two clocks are
// compared. Waiters are served in the order of their tickets (queue.go).
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// cleanupTimeout bounds taking back a lock file or a ticket after a failure or a signal.
const cleanupTimeout = 3 * time.Second

// Lock is one process's way to lock one stack.
type Lock struct {
	Store store.Store
	// Once is Store with no retries, and Failures counts the requests that either has failed.
	Once     store.Store
	Failures func() int64
	// Key is this process's file. The folder that it is in is the stack's.
	Key string
	// Lease is the length to promise. Zero writes upstream's plain lock, and needs no conditional write.
	Lease time.Duration
	// Timeout is how long to wait for other holders.
	Timeout time.Duration
	// TimeoutSetting is how a person sets Timeout.
	TimeoutSetting string
	// Locate turns a key into something that a person can find.
	Locate func(key string) string
	// Notify is told whom the lock waits for, and whom it takes over from.
	Notify func(message string)
	// Persevere has Store wait out failures until end is called. See [Held.Witness].
	Persevere func(witness func(context.Context) error) (end func())
}

// HeldError means that others hold the lock. The SDKs match on its first words.
type HeldError struct {
	Holders []Holder
	lock    Lock
}

func (e *HeldError) Error() string {
	var out strings.Builder
	fmt.Fprintf(&out, "the stack is currently locked by %d lock(s). Either wait for the other "+
		"process(es) to end or delete the lock file with `pulumi cancel`.", len(e.Holders))
	for _, holder := range e.Holders {
		fmt.Fprintf(&out, "\n  %s: %s", terminal.Text(e.lock.Locate(holder.Key)), holder)
	}
	if e.lock.Timeout > 0 {
		fmt.Fprintf(&out, "\nGave up after waiting %s; %s sets how long.", e.lock.Timeout, e.lock.TimeoutSetting)
	} else {
		fmt.Fprintf(&out, "\nTo wait in line, and take over from a holder that has died, set %s=10m.", e.lock.TimeoutSetting)
	}
	return out.String()
}

// Others returns every holder but this process.
func (l Lock) Others(ctx context.Context) ([]Holder, error) {
	entries, err := l.Store.List(ctx, l.folder(), store.Shallow)
	if err != nil {
		return nil, err
	}
	return l.holders(ctx, entries)
}

func (l Lock) folder() string { return path.Dir(l.Key) + "/" }

func (l Lock) holders(ctx context.Context, entries []store.Entry) ([]Holder, error) {
	// If this process has just written its own file, that tells the time by the store's clock.
	now := time.Now()
	if own := slices.IndexFunc(entries, func(e store.Entry) bool { return e.Key == l.Key }); own >= 0 {
		now = entries[own].ModTime
	}
	var holders []Holder
	for _, entry := range entries {
		if entry.IsFolder || entry.Key == l.Key {
			continue
		}
		holder := Holder{Key: entry.Key, Silence: now.Sub(entry.ModTime)}
		if entry.Size <= maxFileSize {
			object, err := l.Store.Read(ctx, entry.Key)
			if errors.Is(err, store.ErrNotFound) {
				continue
			}
			if err != nil {
				return nil, err
			}
			holder.File, holder.version = decodeFile(object.Data), object.Version
		}
		holders = append(holders, holder)
	}
	return holders, nil
}

// Acquire takes the lock. ctx bounds the waiting alone.
func (l Lock) Acquire(ctx context.Context) (held *Held, err error) {
	if l.Timeout > 0 {
		return l.wait(ctx)
	}
	var others []Holder
	if l.Lease == 0 {
		others, err = l.Others(ctx) // As upstream does, which spares a write that would be taken back.
	}
	if err == nil && len(others) == 0 {
		held, others, err = l.claim(ctx)
	}
	if held == nil && err == nil {
		err = &HeldError{Holders: others, lock: l}
	}
	return held, err
}

func (l Lock) file() File {
	file := Self()
	if l.Lease > 0 {
		file.Lease = &Terms{Seconds: l.Lease.Seconds(), Machine: machine()}
	}
	return file
}

// claim writes this process's file, and takes it back unless it is the only one.
func (l Lock) claim(ctx context.Context) (held *Held, others []Holder, err error) {
	// A write that is cancelled may still land, after the attempt to take it back.
	ctx = context.WithoutCancel(ctx)
	held = &Held{lock: l, file: l.file(), renewed: time.Now(), seen: time.Now(), turn: make(chan struct{}, 1)}
	if l.Lease > 0 {
		held.version, err = l.create(ctx, held.file.encode())
	} else {
		err = l.Store.Put(ctx, l.Key, held.file.encode())
	}
	if err == nil {
		// A process that gave up now could not take its file back either, and would leave the stack locked.
		end := l.Persevere(held.Witness)
		verdict := held.checkStore(ctx)
		others, err = l.Others(ctx)
		err = cmp.Or(verdict(), err)
		end()
	}
	if err == nil && len(others) == 0 {
		held.start(ctx)
		return held, nil, nil
	}
	defer held.checker.Wait()
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	if deleteErr := l.Withdraw(ctx); err == nil {
		err = deleteErr
	}
	return nil, others, err
}

// create needs no condition for a key that this process has used before, since no other writes it.
func (l Lock) create(ctx context.Context, data []byte) (store.Version, error) {
	version, err := l.Store.Create(ctx, l.Key, data)
	if !errors.Is(err, store.ErrWasDeleted) {
		return version, err
	}
	if err := l.Store.Put(ctx, l.Key, data); err != nil {
		return "", err
	}
	object, err := l.Store.Read(ctx, l.Key)
	return object.Version, err
}

// Withdraw deletes this process's file, if it is there.
func (l Lock) Withdraw(ctx context.Context) error { return l.Store.Delete(ctx, l.Key) }
