package reliable

import (
	"sync"
	"time"
)

// maxUnseen caps the bytes that are taken to be on their way in buffers beyond this machine.
const maxUnseen = 4 << 20

// deadline ends a request on which no byte has moved. It is a store.Watcher.
type deadline struct {
	store *Store
	// slack multiplies the time that is allowed for bytes. It grows with each timeout of the same operation.
	slack  float64
	expire func()

	mu    sync.Mutex
	timer *time.Timer
	// limit is how long the request may stand still, apart from the time for bytes.
	limit time.Duration
	moved time.Time
	still time.Duration
	// upcoming is what the store may work through with no sign of life, and sent is what it has taken.
	upcoming, sent int64
	suspended      int
	ended          bool
}

func (s *Store) startDeadline(limit time.Duration, size int64, slack float64, expire func()) *deadline {
	d := &deadline{store: s, slack: slack, expire: expire, limit: limit, moved: time.Now(), upcoming: size}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timer = time.AfterFunc(limit, d.check)
	return d
}

func (d *deadline) Moved(upcoming int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.still = max(d.still, time.Since(d.moved))
	d.moved, d.upcoming = time.Now(), upcoming
}

// longestStill is the longest wait that has ended in progress.
func (d *deadline) longestStill() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.still
}

func (d *deadline) Sent(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.ended {
		d.moved, d.upcoming, d.sent = time.Now(), 0, d.sent+bytes
		d.store.unanswered.Add(bytes)
	}
}

func (d *deadline) Suspend() (resume func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.suspended++
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.suspended--
		d.moved = time.Now()
	})
}

// shorten lowers the limit of a running request.
func (d *deadline) shorten(limit time.Duration) {
	d.mu.Lock()
	d.limit = min(d.limit, limit)
	d.mu.Unlock()
	d.check()
}

func (d *deadline) check() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended {
		return
	}
	// Uploads that share a link queue behind each other in buffers that show no progress, so each request is
	// allowed the time for all of them.
	options := d.store.options
	unseen := min(d.store.unanswered.Load(), maxUnseen)
	seconds := float64(d.upcoming)/float64(options.BytesPerSecond) + float64(unseen)/float64(options.SlowestLink)
	left := d.limit + time.Duration(d.slack*seconds*float64(time.Second)) - time.Since(d.moved)
	switch {
	case d.suspended > 0:
		d.timer.Reset(d.limit)
	case left > 0:
		d.timer.Reset(min(left, d.limit))
	default:
		d.expire()
	}
}

// end returns when the request last moved.
func (d *deadline) end() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended = true
	d.timer.Stop()
	d.store.unanswered.Add(-d.sent)
	return d.moved
}
