// Package catalog answers for many stacks, or for a part of one, without downloading whole checkpoints.
package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// smallCheckpoint is the stored size up to which reading a checkpoint costs about as much as reading its summary.
const smallCheckpoint = 8 << 10

// Summary tells of a checkpoint without its bytes.
type Summary struct {
	checkpoint.Summary
	// Sound is set only if the state is known to pass the integrity check.
	Sound           bool   `json:"sound,omitempty"`
	Guarded         bool   `json:"-"`
	Consumed        wal.ID `json:"consumedJournal"`
	ConsumedEntries int    `json:"consumedEntries"`
}

// storedSummary lies beside the checkpoint. It is written after it and with no condition, so it may be absent, stale or
// damaged. It is believed only if Seal matches the checkpoint's key, version and size.
type storedSummary struct {
	Summary json.RawMessage `json:"summary"`
	Seal    string          `json:"seal"`
}

func seal(of store.Entry, summary []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "1\n%s\n%s\n%d\n%s", of.Key, of.Version, of.Size, summary)))
}

// PutSummary follows the write of a clean checkpoint. If it fails, readers only have more to download.
func PutSummary(ctx context.Context, s *head.Stack, written *head.Head) {
	clean := written.Checkpoint
	if min(len(written.Stored), len(clean.Body)) <= smallCheckpoint || written.IsConverted() {
		return
	}
	counted := clean.Canonical()
	if counted == nil {
		return
	}
	summary, err := json.Marshal(Summary{Summary: *counted, Sound: written.Loads(), Consumed: clean.Consumed, ConsumedEntries: clean.ConsumedEntries})
	if err == nil {
		entry := store.Entry{Key: written.Key, Version: written.Version, Size: int64(len(written.Stored))}
		data, _ := json.Marshal(storedSummary{summary, seal(entry, summary)}) // JSON and a string always marshal.
		err = s.Optional().Put(ctx, s.SummaryKey(), data)
	}
	if err != nil {
		logging.V(7).Infof("%s was not written: %v", s.SummaryKey(), err)
	}
}

// summarized returns the checkpoint's entry if it is large, is the stack's only checkpoint, and has a summary beside
// it.
func summarized(s *head.Stack, listing head.Listing) (entry store.Entry, ok bool) {
	entries := s.CheckpointsIn(listing)
	if len(entries) != 1 || entries[0].Size <= smallCheckpoint {
		return entry, false
	}
	return entries[0], listing.Has(s.SummaryKey())
}

// readSummary starts to read the summary. What it returns waits, and gives nil unless that is the summary of entry.
func readSummary(ctx context.Context, s *head.Stack) func(store.Entry) *Summary {
	read := parallel.Start(func() (stored storedSummary, err error) {
		object, err := s.Optional().Read(ctx, s.SummaryKey())
		if err == nil {
			err = json.Unmarshal(object.Data, &stored)
		}
		return stored, err
	})
	return func(entry store.Entry) (summary *Summary) {
		stored, err := read()
		if err != nil || entry.Version == "" || stored.Seal != seal(entry, stored.Summary) || json.Unmarshal(stored.Summary, &summary) != nil {
			return nil
		}
		return summary
	}
}

// StoredSummary returns the summary of the checkpoint that a listing shows, or nil if there is none to be believed.
func StoredSummary(ctx context.Context, s *head.Stack, listing head.Listing) *Summary {
	entry, ok := summarized(s, listing)
	if !ok {
		return nil
	}
	summaryOf := readSummary(ctx, s)
	if entry.Version == "" {
		entry, _ = store.Stat(ctx, s.Optional(), entry.Key)
	}
	return summaryOf(entry)
}

// Summarize makes a summary from the whole checkpoint. With judge it parses all of it, and so can tell that it is sound.
func Summarize(ctx context.Context, s *head.Stack, listing head.Listing, judge bool) (*Summary, error) {
	present, err := s.PeekListed(ctx, listing)
	if err != nil {
		return nil, err
	}
	stored, err := s.Readable(present)
	if err != nil {
		return nil, err
	}
	counted, err := stored.Summarize()
	if err != nil {
		return nil, cmp.Or(s.Fault(present), err)
	}
	return &Summary{*counted, judge && present.Loads(), stored.Guard != nil, stored.Consumed, stored.ConsumedEntries}, nil
}
