package recorder

import (
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

type waitingResult struct {
	position wal.Position
	since    time.Time
}

// Unsaved returns how long the oldest result that is not durable has waited, if there is one.
func (r *Recorder) Unsaved() (waited time.Duration, ok bool) {
	durable := r.config.Log.Durable()
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.unsaved) > 0 && r.unsaved[0].position <= durable {
		r.unsaved = r.unsaved[1:]
	}
	if len(r.unsaved) == 0 {
		return 0, false
	}
	return time.Since(r.unsaved[0].since), true
}

// Entries counts the entries that the run's state holds, durable or not.
func (r *Recorder) Entries() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries
}

// Peek returns all that the run knows so far, and of how many entries that is. The caller must not change it.
func (r *Recorder) Peek() (state replay.Result, entries int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return r.final, r.entries, r.finalErr
	}
	state, err = r.replayer.Peek()
	return state, r.entries - len(r.held), err
}
