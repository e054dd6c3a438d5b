package lease

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	pollInterval = time.Second
	// newsInterval is how often a waiter says again what the holder is doing.
	newsInterval = 30 * time.Second
	// Comeback is how long a process can take to notice that an outage is over: a request's timeout and a pause.
	Comeback = 15 * time.Second
)

// waiter is one wait for a lock.
type waiter struct {
	Lock
	queue   queue
	watched watch
	// holders are the last that were seen, and announced are those that the person has been told of.
	holders   []Holder
	announced map[string]bool
	place     int
	lastNews  time.Time
	// hasMetOthers is set once any holder or ticket has been in the way.
	hasMetOthers bool
}

// watch times how long objects stay unchanged. It counts only the pauses between polls that the store answered,
// since a holder that cannot reach the store cannot renew.
type watch map[string]*sighting

type sighting struct {
	mark      string
	unchanged time.Duration
}

// see returns for how long key has been watched with the same mark.
func (w watch) see(key, mark string) time.Duration {
	if w[key] == nil || w[key].mark != mark {
		w[key] = &sighting{mark: mark}
	}
	return w[key].unchanged
}

func (w watch) pass(pause time.Duration) {
	for _, s := range w {
		s.unchanged += pause
	}
}

// restart starts every count again, after time for the others to come back from the same outage.
func (w watch) restart() {
	for _, s := range w {
		s.unchanged = -Comeback
	}
}

func (l Lock) wait(ctx context.Context) (*Held, error) {
	w := &waiter{Lock: l, queue: newQueue(l), watched: watch{}, announced: map[string]bool{}}
	defer w.queue.leave(ctx)
	ends := time.Now().Add(l.Timeout)
	polling, cancel := context.WithDeadline(ctx, ends.Add(Comeback))
	defer cancel()
	for {
		isLast, failures := !time.Now().Before(ends), l.Failures()
		held, err := w.poll(polling, failures, isLast)
		switch {
		case held != nil:
			held.Waited = w.hasMetOthers
			return held, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case slices.ContainsFunc(w.holders, Holder.IsHold):
			return nil, l.refusal(ctx, w.holders)
		// Once a ticket has been written, the role is known to work, so a failure is taken for an outage and waited
		// out. A store without conditional writes never gets better.
		case err != nil && (isLast || !w.queue.joined()), errors.Is(err, store.ErrUnsupported):
			return nil, err
		case isLast:
			return nil, l.refusal(ctx, w.holders)
		case err != nil || l.Failures() != failures:
			w.watched.restart()
		}
		// Two waiters that back off from each other must not meet again.
		pause := pollInterval/2 + rand.N(pollInterval)
		select {
		case <-time.After(pause):
			w.watched.pass(pause)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// poll takes the lock if it is free and this waiter's turn. failures is the store's count from before it.
func (w *waiter) poll(ctx context.Context, failures int64, isLast bool) (*Held, error) {
	entries, err := w.Store.List(ctx, w.folder(), store.Shallow)
	if err != nil {
		return nil, err
	}
	holders, err := w.inTheWay(w.Lock.holders(ctx, entries))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(holders, Holder.IsHold) {
		w.holders = holders
		return nil, nil
	}
	w.hasMetOthers = w.hasMetOthers || len(holders) > 0
	if w.Failures() != failures {
		w.watched.restart()
	}
	if holders, err = w.outwait(ctx, holders); err != nil {
		return nil, err
	}
	ahead := 0
	if len(holders) > 0 || slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Key == w.queue.folder }) {
		if ahead, err = w.queue.stand(ctx, w.watched); err != nil {
			return nil, err
		}
	}
	// The last poll goes out of turn if only tickets were ever in the way, since there is no holder to report.
	if len(holders) == 0 && (ahead == 0 || isLast && len(w.holders) == 0) {
		var held *Held
		if held, holders, err = w.claim(ctx); held != nil || err != nil {
			return held, err
		}
	}
	w.hasMetOthers = true
	w.announce(ctx, holders, ahead)
	return nil, nil
}

func (w *waiter) announce(ctx context.Context, holders []Holder, ahead int) {
	for _, holder := range holders {
		w.holders = holders
		if isNew := !w.announced[holder.Key]; isNew || time.Since(w.lastNews) >= newsInterval {
			w.lookUp(ctx, &holder)
			w.announced[holder.Key], w.lastNews = true, time.Now()
			if isNew {
				w.Notify(strings.TrimSpace(fmt.Sprintf("Waiting up to %s for the stack's lock: %s.\n%s", w.Timeout, holder, holder.Details("  "))))
			} else if holder.Doing != "" {
				w.Notify("Still waiting. The holder has " + holder.Doing + ".")
			}
		}
	}
	if !w.queue.joined() || w.place == ahead+1 {
		return
	}
	if w.place = ahead + 1; ahead == 0 {
		w.Notify("This job is next in line for the stack's lock.")
	} else {
		w.Notify(fmt.Sprintf("This job is number %d in line for the stack's lock.", w.place))
	}
}

// outwait removes the holders that have exited or whose lease has run out under its eyes, and returns the rest.
func (w *waiter) outwait(ctx context.Context, holders []Holder) (rest []Holder, err error) {
	for _, holder := range holders {
		unchanged := w.watched.see(holder.Key, string(holder.version))
		why := "whose holder has exited"
		if !holder.exited() {
			why = "that went unrenewed for " + holder.Lease().String()
			if !holder.leased() || unchanged < holder.Lease() {
				rest = append(rest, holder)
				continue
			}
		}
		// Replacing the lock first makes a holder that wakes fail its renewal. The new file has a lease too, in case
		// this process dies before it deletes it.
		usurper := Self()
		usurper.Lease = &Terms{Seconds: holder.File.Lease.Seconds, Machine: machine()}
		// It is not retried: after an outage, a retry could land before the live holder's own.
		_, err := w.Once.Replace(ctx, holder.Key, usurper.encode(), holder.version)
		if errors.Is(err, store.ErrConflict) {
			rest = append(rest, holder)
			continue
		}
		if err == nil {
			err = w.Store.Delete(ctx, holder.Key)
		}
		if err != nil {
			return nil, err
		}
		w.Notify(fmt.Sprintf("Took over a lock %s: %s.", why, holder.Origin()))
	}
	return rest, nil
}
