package history

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const (
	// onePage is how many versions one request can list.
	onePage = 400
	// fullListingEvery is how often a long history is listed whole, so that the index forgets what is gone.
	fullListingEvery = 100
	// recent is how far around now, and around the last version, a short listing looks.
	recent = 24 * time.Hour
)

// LoadToAppend is Load for a writer, who needs only the newest versions. consumed is that of the present checkpoint. If
// the index has the same, no other CLI has written the state since the last version, and only the recent part of a long
// history is listed. That still finds the entry of another CLI's run that failed before it wrote.
func (f Folder) LoadToAppend(ctx context.Context, consumed wal.ID) (*History, error) {
	h := &History{Folder: f}
	if err := h.readIndex(ctx); err != nil {
		return nil, err
	}
	if x := h.index; !consumed.IsZero() && x.Consumed == consumed && len(x.Numbers) > onePage && x.Last%fullListingEvery != 0 {
		last, now := h.latestStamp(), time.Now().UnixNano()
		digits := sharedDigits(min(last, now)-int64(recent), max(last, now)+int64(recent))
		listed, err := f.Store.List(ctx, f.HistoryFolder()+f.Name+"-"+digits, store.Shallow)
		if err != nil {
			return nil, err
		}
		if found := f.group(listed); slices.ContainsFunc(found, func(v Version) bool { return x.Numbers[v.ID] == x.Last }) {
			h.number(found)
			return h, nil
		}
	}
	listed, err := f.Store.List(ctx, f.HistoryFolder(), store.Shallow)
	if err != nil {
		return nil, err
	}
	return h, h.numberAll(ctx, listed)
}

func sharedDigits(from, to int64) string {
	a, b := strconv.FormatInt(from, 10), strconv.FormatInt(to, 10)
	shared := 0
	for len(a) == len(b) && shared < len(a) && a[shared] == b[shared] {
		shared++
	}
	return a[:shared]
}

func (h *History) latestStamp() (latest int64) {
	for id := range h.index.Numbers {
		if stamp := stampOf(id); stamp < math.MaxInt64 {
			latest = max(latest, stamp)
		}
	}
	return latest
}

// ContinueAfter keeps the numbers of a history that was removed from being given again.
func (h *History) ContinueAfter(last int) { h.index.Last = max(h.index.Last, last) }

// Append names and numbers the next version. The caller writes its objects, and calls Save.
func (h *History) Append(now time.Time, suffix string, state *checkpoint.Checkpoint) Version {
	v := h.Unnumbered(time.Unix(0, max(now.UnixNano(), h.latestStamp()+1)), suffix)
	v.Number = h.index.Last + 1
	h.index.give(v.ID, v.Number)
	h.index.Consumed, h.index.Lineage, h.unsaved = state.Consumed, state.Lineage, true
	h.Versions = append(h.Versions, v)
	return v
}

// Unnumbered names a version as upstream would, for a writer that cannot see the others.
func (f Folder) Unnumbered(now time.Time, suffix string) Version {
	return f.named(strconv.FormatInt(now.UnixNano(), 10), suffix)
}

func (f Folder) named(id, suffix string) Version {
	v, name := Version{ID: id, Stamp: stampOf(id)}, f.HistoryFolder()+f.Name+"-"+id
	v.Entry.Key, v.Checkpoint.Key = name+".history"+suffix, name+".checkpoint"+suffix
	return v
}

// LastFor returns the last version, if the index says that it was made of the checkpoint with that mark. Its writer may
// have been killed before it stored both objects, so this also says which are there.
func (h *History) LastFor(consumed wal.ID, suffix string) (v Version, hasEntry, hasCheckpoint, isLast bool) {
	if consumed.IsZero() || h.index.Consumed != consumed || h.LastID() == "" {
		return v, false, false, false
	}
	v = h.named(h.LastID(), suffix)
	v.Number = h.index.Numbers[v.ID]
	newest, _ := h.Newest()
	return v, newest.ID == v.ID, newest.ID == v.ID && newest.Checkpoint.Key != "", true
}

// Lineage is that of the stack whose history this is, or zero.
func (h *History) Lineage() wal.ID { return h.index.Lineage }

// SetLineage is for a history that another CLI began. The caller calls Save.
func (h *History) SetLineage(lineage wal.ID) { h.index.Lineage, h.unsaved = lineage, h.index.Last > 0 }

// NumberOf returns zero for an entry that the history has never had.
func (h *History) NumberOf(id string) int { return h.index.Numbers[id] }

// LastID is the ID that has the highest number, whether or not its objects are there. It is empty if there is none.
func (h *History) LastID() string {
	if ids := h.index.inOrder(); len(ids) > 0 {
		return ids[len(ids)-1]
	}
	return ""
}

// Follow takes on the numbers of a history whose entries are about to be copied here. Numbers that it has stay.
func (h *History) Follow(source *History) {
	last := h.index.Last
	taken := map[int]bool{}
	for _, number := range h.index.Numbers {
		taken[number] = true
	}
	for _, id := range source.index.inOrder() {
		if number := source.index.Numbers[id]; h.index.Numbers[id] == 0 {
			if taken[number] {
				number = h.index.Last + 1
			}
			h.index.give(id, number)
			taken[number], h.unsaved = true, true
		}
	}
	h.ContinueAfter(source.index.Last)
	h.unsaved = h.unsaved || h.index.Last != last
	if lineage := source.Lineage(); !lineage.IsZero() && lineage != h.Lineage() {
		h.SetLineage(lineage)
	}
}

// Become replaces the numbers with the source's, for a rename. The folder holds at most what an earlier try copied.
func (h *History) Become(source *History) {
	h.index = index{Last: source.index.Last, Lineage: source.Lineage(), Numbers: maps.Clone(source.index.Numbers)}
	// Entries that were pruned since an earlier try would otherwise count as new.
	for _, v := range h.Versions {
		if h.index.Numbers[v.ID] == 0 && len(source.Versions) > 0 && v.Number < source.Versions[0].Number {
			h.index.give(v.ID, v.Number)
		}
	}
	h.unsaved = h.index.Last > 0
}
