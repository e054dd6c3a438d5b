package simulation

import (
	"context"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// aged is a copy of a store that lists the times of the original, by which checkpoints are chosen.
type aged struct {
	store.Store
	times map[string]time.Time
}

func (a aged) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	entries, err := a.Store.List(ctx, prefix, depth)
	for i, entry := range entries {
		if written, ok := a.times[entry.Key]; ok {
			entries[i].ModTime = written
		}
	}
	return entries, err
}

// clone copies all that a recovery reads.
func (o *oracle) clone() store.Store {
	// Its versions are counters, which cost less: nothing puts bytes back in a clone.
	clone := aged{storeKind{streams: o.kind.streams}.open(), map[string]time.Time{}}
	entries, _ := o.store.List(ctx, "", store.Deep)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Key, checkpoints) || strings.HasPrefix(entry.Key, logs) {
			object, _ := o.store.Read(ctx, entry.Key)
			_ = clone.Put(ctx, entry.Key, object.Data)
			clone.times[entry.Key] = entry.ModTime
		}
	}
	return clone
}
