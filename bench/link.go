package main

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

// linkSpeed is the bits a second, each way, of the cases that have a link.
const linkSpeed = 200_000_000

// wire is one direction of a link that all connections share.
type wire struct {
	mu sync.Mutex
	// free is when all that is queued will have been sent.
	free time.Time
}

// carry waits until size bytes that were ready at a given time have been sent, and returns when that was due. A
// sender passes that on for its next bytes, so that waking late does not slow the wire.
func (w *wire) carry(size int64, ready time.Time) time.Time {
	w.mu.Lock()
	if w.free.Before(ready) {
		w.free = ready
	}
	w.free = w.free.Add(time.Duration(8*size) * time.Second / linkSpeed)
	due := w.free
	w.mu.Unlock()
	time.Sleep(time.Until(due))
	return due
}

// slowReply sends a reply's body over a wire.
type slowReply struct {
	http.ResponseWriter
	wire *wire
	sent time.Time
}

func (r *slowReply) Write(data []byte) (written int, err error) {
	if r.sent.IsZero() {
		r.sent = time.Now()
	}
	for chunk := range slices.Chunk(data, 64<<10) {
		r.sent = r.wire.carry(int64(len(chunk)), r.sent)
		n, err := r.ResponseWriter.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
