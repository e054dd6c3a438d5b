package lease

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	// queueName is a folder, which no CLI counts as a lock, and which no stack can be named.
	queueName = "~queue/"
	// A ticket is rewritten every ticketRenewal, and is dropped when it has been watched unchanged for ticketLease.
	ticketRenewal = 3 * time.Second
	ticketLease   = 12 * time.Second
)

// queue orders the waiters for one lock, as a bakery does: each takes a number above all that it sees, and a tie
// goes by name. It decides only who tries first. The lock alone excludes, so a CLI that knows no queue is safe.
type queue struct {
	lock   Lock
	folder string
	// ticket is this waiter's key, and renewed is when it was last written. Each is zero until then.
	ticket  string
	renewed time.Time
	// barred is set if the role may not write a ticket. The waiter then has no place, and tries whenever it can.
	barred bool
}

func newQueue(l Lock) queue { return queue{lock: l, folder: l.folder() + queueName} }

func (q *queue) joined() bool { return !q.renewed.IsZero() }

// stand takes or renews this waiter's ticket, and counts the live ones before it.
func (q *queue) stand(ctx context.Context, watched watch) (ahead int, err error) {
	if q.barred {
		return 0, nil
	}
	tickets, err := q.lock.Store.List(ctx, q.folder, store.Deep)
	if err == nil {
		err = q.renew(ctx, tickets)
	}
	if q.barred = errors.Is(err, store.ErrDenied) && !q.joined(); q.barred {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	for _, other := range tickets {
		switch {
		case other.Key >= q.ticket:
		case watched.see(other.Key, other.ModTime.String()) < ticketLease:
			ahead++
		default:
			// Its owner, if it lives, writes it again and keeps its place. One that stays is passed over all the same.
			_ = q.lock.Once.Delete(ctx, other.Key)
		}
	}
	return ahead, nil
}

func (q *queue) renew(ctx context.Context, tickets []store.Entry) error {
	if q.ticket == "" {
		var highest uint64
		for _, other := range tickets {
			digits, _, _ := strings.Cut(path.Base(other.Key), "-")
			if number, err := strconv.ParseUint(digits, 10, 32); err == nil {
				highest = max(highest, number)
			}
		}
		q.ticket = fmt.Sprintf("%s%010d-%s", q.folder, highest+1, path.Base(q.lock.Key))
	}
	if time.Since(q.renewed) < ticketRenewal {
		return nil
	}
	err := q.lock.Store.Put(ctx, q.ticket, Self().encode())
	if err == nil {
		q.renewed = time.Now()
	}
	return err
}

// leave has no failure to report: a ticket that stays is dropped by the next waiter.
func (q *queue) leave(ctx context.Context) {
	if q.ticket == "" || q.barred {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = q.lock.Once.Delete(ctx, q.ticket)
}
