package storetest

import "sync/atomic"

// Watcher is a store.Watcher that counts what it is told.
type Watcher struct {
	Moves, SentBytes, Suspensions atomic.Int64
}

// Moved implements store.Watcher.
func (w *Watcher) Moved(int64) { w.Moves.Add(1) }

// Sent implements store.Watcher.
func (w *Watcher) Sent(bytes int64) { w.SentBytes.Add(bytes) }

// Suspend implements store.Watcher.
func (w *Watcher) Suspend() (resume func()) {
	w.Suspensions.Add(1)
	return func() {}
}
