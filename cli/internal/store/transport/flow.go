package transport

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// UnknownSize is the size of an upload that is not known ahead.
const UnknownSize = math.MaxInt64 / 2

const (
	// A request that ends before the first look costs one timer.
	lookEvery = 250 * time.Millisecond
	// Movement is at least bulk bytes within looksInWindow looks. Less is pings and other requests' small talk,
	// which must not keep a hung request on a shared connection alive.
	bulk          = 8 << 10
	looksInWindow = 8
)

// Flow reports a meter's movement to a request's watcher. Requests that share a connection queue behind each
// other, so each of them counts as moving while the connection does.
type Flow struct {
	ctx   context.Context
	meter Meter

	mu    sync.Mutex
	timer *time.Timer
	// The meter's readings when the window began, and the looks since.
	sent, received int64
	looks          int
	// unsent is how much of the request's own upload has not been reported.
	unsent  int64
	stopped bool
}

// Follow reports to ctx until it ends or the flow is stopped. The request uploads that many bytes.
func Follow(ctx context.Context, meter Meter, upload int64) *Flow {
	f := &Flow{ctx: ctx, meter: meter, unsent: upload}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sent, f.received = meter.Moved()
	f.timer = time.AfterFunc(lookEvery, f.look)
	return f
}

// Expect adds to the size of the upload.
func (f *Flow) Expect(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsent += bytes
}

// Stop may be called more than once, and on a nil Flow.
func (f *Flow) Stop() {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	f.timer.Stop()
}

func (f *Flow) look() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped || f.ctx.Err() != nil {
		return
	}
	defer f.timer.Reset(lookEvery)
	sent, received := f.meter.Moved()
	out, in := max(sent-f.sent, 0), received-f.received
	own := min(out, f.unsent)
	f.looks++
	switch {
	case out+in < bulk && f.looks < looksInWindow:
		return
	case out+in < bulk:
	case own > 0:
		store.Sent(f.ctx, own)
		f.unsent -= own
	default:
		store.Progress(f.ctx, 0)
	}
	f.sent, f.received, f.looks = f.sent+out, received, 0
}
