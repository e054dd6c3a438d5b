package journal

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Progress is how far a run has got.
type Progress struct {
	Guard checkpoint.Guard
	Steps []replay.Step
}

// Watch follows the log of one run, and reads each part of it once. It needs no checkpoint, and writes nothing.
type Watch struct {
	stack *Stack
	// isWanted picks the run.
	isWanted func(checkpoint.Guard) bool

	scan    *wal.Scan
	guard   checkpoint.Guard
	tracker replay.Tracker
	seen    int
}

// Watch makes no request.
func (s *Stack) Watch(isWanted func(checkpoint.Guard) bool) *Watch {
	return &Watch{stack: s, isWanted: isWanted}
}

// Poll returns nil while the run has no log.
func (w *Watch) Poll(ctx context.Context) (*Progress, error) {
	if w.scan == nil {
		if err := w.find(ctx); w.scan == nil {
			return nil, err
		}
	}
	records, err := w.scan.Follow(ctx)
	if err != nil {
		return nil, err
	}
	// A stream that has been deleted has no records any more.
	steps := w.tracker.Add(records[min(w.seen, len(records)):])
	w.seen = max(w.seen, len(records))
	return &Progress{w.guard, steps}, nil
}

func (w *Watch) find(ctx context.Context) error {
	logs, err := wal.Find(ctx, w.stack.Optional(), w.stack.JournalFolder())
	slices.SortFunc(logs, func(a, b wal.Log) int { return b.Written.Compare(a.Written) })
	for _, log := range logs {
		scan := log.Unread()
		if _, err := scan.Follow(ctx); err != nil {
			return err
		}
		var m manifest
		if first, isWhole := scan.Manifest(); isWhole && !log.Finished && json.Unmarshal(first, &m) == nil && w.isWanted(m.Guard) {
			w.scan, w.guard = scan, m.Guard
			break
		}
	}
	return err
}
