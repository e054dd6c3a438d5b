// Package lease is the stack lock. It keeps upstream's protocol, so that both CLIs exclude each other: write a
// file of your own into the stack's lock folder, and back off if any other is there.
//
// A lock may carry a lease, which its holder rewrites every third of its length. A waiter takes over only a
// lease that it has itself watched stay at one version for the whole length, so no two clocks are compared.
package lease

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/terminal"
)

const (
	pollInterval = time.Second
	// cleanupTimeout bounds taking back a lock file after a failure or a signal.
	cleanupTimeout = 3 * time.Second
)

// Lock is one process's way to lock one stack.
type Lock struct {
	Store store.Store
	// Key is this process's file. The folder that it is in is the stack's.
	Key string
	// Lease is the length to promise. Zero writes upstream's plain lock, and needs no conditional write.
	Lease time.Duration
	// Timeout is how long to wait for other holders.
	Timeout time.Duration
	// Locate turns a key into something that a person can find.
	Locate func(key string) string
	// Notify is told whom the lock waits for, and whom it takes over from.
	Notify func(message string)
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
		fmt.Fprintf(&out, "\nGave up after waiting %s.", e.lock.Timeout)
	}
	return out.String()
}

// Others returns every holder but this process.
func (l Lock) Others(ctx context.Context) ([]Holder, error) {
	entries, err := l.Store.List(ctx, path.Dir(l.Key)+"/", store.Shallow)
	if err != nil {
		return nil, err
	}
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
func (l Lock) Acquire(ctx context.Context) (*Held, error) {
	started := time.Now()
	watched := watch{}
	// Looking first only spares a write that would be taken back, which is worth a round trip to a waiter.
	lookFirst := l.Lease == 0 || l.Timeout > 0
	for {
		var others []Holder
		var err error
		if lookFirst {
			others, err = l.Others(ctx)
		}
		if err == nil && len(others) == 0 {
			var held *Held
			if held, others, err = l.claim(ctx); held != nil {
				return held, nil
			}
		}
		if err != nil {
			return nil, err
		}
		if time.Since(started) >= l.Timeout {
			return nil, &HeldError{Holders: others, lock: l}
		}
		if err := l.outwait(ctx, watched, others); err != nil {
			return nil, err
		}
		// Two waiters that back off from each other must not meet again.
		select {
		case <-time.After(pollInterval/2 + rand.N(pollInterval)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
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
	held = &Held{lock: l, file: l.file(), renewed: time.Now()}
	if l.Lease > 0 {
		held.version, err = l.Store.Create(ctx, l.Key, held.file.encode())
	} else {
		err = l.Store.Put(ctx, l.Key, held.file.encode())
	}
	if err == nil {
		others, err = l.Others(ctx)
	}
	if err == nil && len(others) == 0 {
		held.start(ctx)
		return held, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	if deleteErr := l.Withdraw(ctx); err == nil {
		err = deleteErr
	}
	return nil, others, err
}

// Withdraw deletes this process's file, if it is there.
func (l Lock) Withdraw(ctx context.Context) error { return l.Store.Delete(ctx, l.Key) }

// sighting is when this process first saw a lock at a version.
type sighting struct {
	version store.Version
	since   time.Time
}

type watch map[string]sighting

// outwait notes what it sees of each holder, and removes those whose lease has run out under its eyes.
func (l Lock) outwait(ctx context.Context, watched watch, holders []Holder) error {
	for _, holder := range holders {
		seen, known := watched[holder.Key]
		if !known {
			l.Notify(fmt.Sprintf("Waiting up to %s for the stack's lock: %s.", l.Timeout, holder))
		}
		if !known || seen.version != holder.version {
			watched[holder.Key] = sighting{holder.version, time.Now()}
			continue
		}
		if !holder.leased() || time.Since(seen.since) < holder.File.Lease.duration() {
			continue
		}
		// The replace is what a holder that wakes now loses to. Its lease covers this process dying before the delete.
		usurper := Self()
		usurper.Lease = &Terms{Seconds: holder.File.Lease.Seconds, Machine: machine()}
		_, err := l.Store.Replace(ctx, holder.Key, usurper.encode(), holder.version)
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err == nil {
			err = l.Store.Delete(ctx, holder.Key)
		}
		if err != nil {
			return err
		}
		l.Notify(fmt.Sprintf("Took over a lock that went unrenewed for %s: %s.", holder.File.Lease.duration(), holder))
	}
	return nil
}
