package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const (
	// plainIndexSize is the size above which the index is compressed.
	plainIndexSize = 4 << 10
	// probed is how many of the newest entries are read when there is no index. If none holds a number, there never was
	// one.
	probed      = 3
	maxAttempts = 4
)

type index struct {
	Last int `json:"last"`
	// Consumed is [checkpoint.Checkpoint.Consumed] of the last version's checkpoint, if this CLI wrote that.
	Consumed wal.ID `json:"consumedJournal,omitzero"`
	// Lineage outlasts that of the checkpoint, which upstream's writes drop.
	Lineage wal.ID         `json:"lineage,omitzero"`
	Numbers map[string]int `json:"numbers"`
}

func (x *index) give(id string, number int) {
	if x.Numbers == nil {
		x.Numbers = map[string]int{}
	}
	x.Numbers[id], x.Last, x.Consumed = number, max(x.Last, number), wal.ID{}
}

// forgetBefore drops the numbers below oldest. A higher one stays even if its entry is absent, since that may still be
// being written.
func (x *index) forgetBefore(oldest int) (changed bool) {
	before := len(x.Numbers)
	maps.DeleteFunc(x.Numbers, func(_ string, number int) bool { return number < oldest })
	return len(x.Numbers) < before
}

// inOrder returns the IDs, oldest first.
func (x *index) inOrder() []string {
	return slices.SortedFunc(maps.Keys(x.Numbers), func(a, b string) int { return x.Numbers[a] - x.Numbers[b] })
}

func (x *index) check() error {
	seen := map[int]bool{}
	for _, number := range x.Numbers {
		if number < 1 || number > x.Last || seen[number] {
			return fmt.Errorf("the number %d is out of range, or is given twice", number)
		}
		seen[number] = true
	}
	if x.Last < 1 {
		return errors.New("it has no numbers")
	}
	return nil
}

// IndexKey is where the index is.
func (f Folder) IndexKey() string { return f.HistoryFolder() + f.Name + "-versions.idx" }

func (h *History) readIndex(ctx context.Context) error {
	object, err := h.Store.Read(ctx, h.IndexKey())
	if isRefusal(err) {
		h.refusal = err
	}
	if err != nil {
		return store.Ignore(err, store.ErrNotFound, store.ErrDenied, store.ErrRejected)
	}
	h.stored = object.Version
	if h.IndexDamage = decode(object.Data, &h.index); h.IndexDamage == nil {
		h.IndexDamage = h.index.check()
	}
	if h.IndexDamage != nil {
		h.index = index{}
	}
	return nil
}

func isRefusal(err error) bool {
	return errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrRejected)
}

func decode(stored []byte, into any) error {
	data, err := checkpoint.Decompress(stored)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// rebuildIndex takes the numbers that entries hold. One with none gets the number before its successor's.
func (h *History) rebuildIndex(ctx context.Context, found []Version) error {
	// Numbers that cannot be read just now, as in an archive tier, must not be given afresh.
	isNumber := func(n int) bool { return n > 0 }
	if h.IndexDamage == nil && h.refusal == nil {
		numbers, refusal, err := h.ownNumbers(ctx, found[max(len(found)-probed, 0):])
		if err != nil || !slices.ContainsFunc(numbers, isNumber) {
			return cmp.Or(err, unknownNumbers(refusal))
		}
	}
	numbers, refusal, err := h.ownNumbers(ctx, found)
	if err != nil {
		return err
	}
	if refusal = cmp.Or(h.refusal, refusal); refusal != nil && !slices.ContainsFunc(numbers, isNumber) {
		return unknownNumbers(refusal)
	}
	taken := map[int]bool{}
	take := func(id string, number int) {
		if number > 0 && !taken[number] && h.index.Numbers[id] == 0 {
			h.index.give(id, number)
			taken[number], h.unsaved = true, true
		}
	}
	for i, v := range found {
		take(v.ID, numbers[i])
	}
	for i := len(found) - 2; i >= 0; i-- {
		take(found[i].ID, h.index.Numbers[found[i+1].ID]-1)
	}
	return nil
}

// ErrNumbersUnknown means that neither the index nor any entry with a number can be read just now.
var ErrNumbersUnknown = errors.New("the numbers of the stack's versions cannot be read")

func unknownNumbers(refusal error) error {
	if refusal == nil {
		return nil
	}
	return fmt.Errorf("%w. If a lifecycle rule has archived the history, bring back that object: %w", ErrNumbersUnknown, refusal)
}

// ownNumbers also returns the store's refusal of any entry.
func (h *History) ownNumbers(ctx context.Context, versions []Version) (numbers []int, refusal, err error) {
	numbers, refusals := make([]int, len(versions)), make([]error, len(versions))
	err = parallel.Each(ctx, parallelReads, versions, func(ctx context.Context, i int, v Version) error {
		object, err := h.Store.Read(ctx, v.Entry.Key)
		var entry struct{ Version int }
		if err == nil && decode(object.Data, &entry) == nil {
			numbers[i] = entry.Version
		}
		if isRefusal(err) {
			refusals[i] = err
		}
		return store.Ignore(err, store.ErrNotFound, store.ErrDenied, store.ErrRejected)
	})
	return numbers, cmp.Or(refusals...), err
}

// Save writes the index if it lacks anything. It returns [store.ErrConflict] if another process got there first.
func (h *History) Save(ctx context.Context) error {
	if !h.unsaved || h.refusal != nil {
		return h.refusal
	}
	data, err := checkpoint.Marshal(h.index)
	if err == nil && len(data) > plainIndexSize {
		data, err = checkpoint.Compress(data, encoding.CompressionGzip)
	}
	if err != nil {
		return err
	}
	var version store.Version
	if h.stored == "" {
		version, err = h.Store.Create(ctx, h.IndexKey(), data)
	} else {
		version, err = h.Store.Replace(ctx, h.IndexKey(), data, h.stored)
	}
	if errors.Is(err, store.ErrUnsupported) {
		err = h.Store.Put(ctx, h.IndexKey(), data) // A store with no conditions can still be pruned.
	}
	if err == nil {
		h.stored, h.unsaved = version, false
	}
	return err
}

// Pin puts every entry's number in the index, so that it no longer depends on the others.
func (f Folder) Pin(ctx context.Context) (h *History, err error) {
	for range maxAttempts {
		if h, err = f.Load(ctx); err == nil {
			err = h.Save(ctx)
		}
		if !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return h, err
}
