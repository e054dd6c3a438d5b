package journal

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// smallCheckpoint is the stored size up to which reading a checkpoint costs about as much as reading its summary.
const smallCheckpoint = 8 << 10

// Summary tells of a checkpoint without its bytes.
type Summary struct {
	checkpoint.Summary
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

// summaryKey starts as the checkpoint's keys do, so that one listing finds both.
func (s *Stack) summaryKey() string { return s.path("stacks") + ".json.summary" }

func (s *Stack) isSummary(entry store.Entry) bool { return entry.Key == s.summaryKey() }

// summarizing starts on the summary of a state that is about to be written, or returns nil for it if it is small.
func summarizing(next *checkpoint.Checkpoint) func() (*checkpoint.Summary, error) {
	return background(func() (*checkpoint.Summary, error) {
		if len(next.Body) <= smallCheckpoint {
			return nil, nil
		}
		return next.Canonical(), nil
	})
}

// putSummary follows the write of a clean checkpoint. If it fails, readers only have more to download.
func (s *Session) putSummary(ctx context.Context, head *Head) {
	counted, _ := s.takeSummary(head)()
	if counted == nil || len(head.stored) <= smallCheckpoint || head.isCopy() {
		return
	}
	clean := head.Checkpoint
	summary, err := json.Marshal(Summary{Summary: *counted, Consumed: clean.Consumed, ConsumedEntries: clean.ConsumedEntries})
	if err == nil {
		entry := store.Entry{Key: head.Key, Version: head.Version, Size: int64(len(head.stored))}
		data, _ := json.Marshal(storedSummary{summary, seal(entry, summary)}) // JSON and a string always marshal.
		err = s.stack.optional().Put(ctx, s.stack.summaryKey(), data)
	}
	if err != nil {
		logging.V(7).Infof("%s was not written: %v", s.stack.summaryKey(), err)
	}
}

func (s *Session) takeSummary(head *Head) func() (*checkpoint.Summary, error) {
	if s.summarized.of == head.Checkpoint {
		return s.summarized.wait
	}
	return summarizing(head.Checkpoint)
}

// summarized returns the checkpoint's entry if it is large, is the stack's only checkpoint, and has a summary beside
// it.
func (s *Stack) summarized(listing Listing) (entry store.Entry, ok bool) {
	entries := s.checkpointsIn(listing)
	if len(entries) != 1 || entries[0].Size <= smallCheckpoint {
		return entry, false
	}
	return entries[0], slices.ContainsFunc(listing, s.isSummary)
}

// readSummary starts to read the summary. What it returns waits, and gives nil unless that is the summary of entry.
func (s *Stack) readSummary(ctx context.Context) func(store.Entry) *Summary {
	read := background(func() (stored storedSummary, err error) {
		object, err := s.optional().Read(ctx, s.summaryKey())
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
func (s *Stack) StoredSummary(ctx context.Context, listing Listing) *Summary {
	entry, ok := s.summarized(listing)
	if !ok {
		return nil
	}
	summaryOf := s.readSummary(ctx)
	if entry.Version == "" {
		entry, _ = store.Stat(ctx, s.optional(), entry.Key)
	}
	return summaryOf(entry)
}

// Summarize makes a summary from the whole checkpoint.
func (s *Stack) Summarize(ctx context.Context, listing Listing) (*Summary, error) {
	head, err := s.PeekListed(ctx, listing)
	if err != nil {
		return nil, err
	}
	stored, err := s.Readable(head)
	if err != nil {
		return nil, err
	}
	counted, err := stored.Summarize()
	if err != nil {
		return nil, err
	}
	return &Summary{*counted, stored.Guard != nil, stored.Consumed, stored.ConsumedEntries}, nil
}
