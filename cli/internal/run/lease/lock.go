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
	// Glance says what a live holder is doing. It may be nil.
	Glance func(context.Context, Holder) string
	// Passes returns what lets this process past holds. It may be nil.
	Passes func() []string
	// OnHold is the advice for someone whom a hold stops.
	OnHold string
}

// HeldError means that others hold the lock. The SDKs match on its first words.
type HeldError struct {
	Holders []Holder
	lock    Lock
}

// IsHold reports whether a person holds the stack, so that waiting would not help.
func (e *HeldError) IsHold() bool { return slices.ContainsFunc(e.Holders, Holder.IsHold) }

func (e *HeldError) Error() string {
	var out strings.Builder
	fmt.Fprintf(&out, "the stack is currently locked by %d lock(s).", len(e.Holders))
	if !e.IsHold() {
		out.WriteString(" Either wait for the other process(es) to end or delete the lock file with `pulumi cancel`.")
	}
	out.WriteString("\n")
	for _, holder := range e.Holders {
		if out.WriteString("  "); !holder.IsHold() {
			out.WriteString(terminal.Text(e.lock.Locate(holder.Key)) + ": ")
		}
		fmt.Fprintf(&out, "%s\n%s", holder, holder.Details("    "))
	}
	switch {
	case e.IsHold():
		out.WriteString(e.lock.OnHold)
	case e.lock.Timeout > 0:
		fmt.Fprintf(&out, "Gave up after waiting %s; %s sets how long.", e.lock.Timeout, e.lock.TimeoutSetting)
	default:
		fmt.Fprintf(&out, "To wait in line, and take over from a holder that has died, set %s=10m.", e.lock.TimeoutSetting)
	}
	return out.String()
}

func (l Lock) refusal(ctx context.Context, holders []Holder) error {
	for i := range holders {
		l.lookUp(ctx, &holders[i])
	}
	return &HeldError{Holders: holders, lock: l}
}

func (l Lock) lookUp(ctx context.Context, holder *Holder) {
	if l.Glance != nil && holder.Liveness() == Alive {
		holder.Doing = l.Glance(ctx, *holder)
	}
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
		others, err = l.inTheWay(l.Others(ctx)) // As upstream does, which spares a write that would be taken back.
	}
	if err == nil && len(others) == 0 {
		held, others, err = l.claim(ctx)
	}
	if held == nil && err == nil {
		err = l.refusal(ctx, others)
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
		others, err = l.inTheWay(l.Others(ctx))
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
