package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

type rig struct {
	Folder
	t *testing.T
}

func newRig(t *testing.T) rig {
	return rig{Folder{keys.Layout{Project: "p", Name: "a-b"}, memstore.New()}, t}
}

func (r rig) key(stamp int64) string {
	return fmt.Sprintf(".pulumi/history/p/a-b/a-b-%d.history.json", stamp)
}

func (r rig) put(key, text string) {
	require.NoError(r.t, r.Store.Put(r.t.Context(), key, []byte(text)))
}

func (r rig) foreign(stamps ...int64) {
	for _, stamp := range stamps {
		r.put(r.key(stamp), `{"version":0}`)
	}
}

func (r rig) ours(now int64) Version {
	h, err := r.LoadToAppend(r.t.Context(), wal.ID{1})
	require.NoError(r.t, err)
	v := h.Append(time.Unix(0, now), ".json", &checkpoint.Checkpoint{Consumed: wal.ID{1}})
	r.put(v.Entry.Key, fmt.Sprintf(`{"version":%d}`, v.Number))
	require.NoError(r.t, h.Save(r.t.Context()))
	return v
}

func (r rig) numbers() map[int64]int {
	h, err := r.Load(r.t.Context())
	require.NoError(r.t, err)
	numbers := map[int64]int{}
	for _, v := range h.Versions {
		numbers[v.Stamp] = v.Number
	}
	return numbers
}

func TestNumbersOutliveTheirNeighboursAndSlowClocks(t *testing.T) {
	r := newRig(t)
	r.foreign(10, 20)
	assert.Equal(t, int64(21), r.ours(5).Stamp, "upstream must find it last")
	r.foreign(15)
	require.NoError(t, r.Store.Delete(t.Context(), r.key(10), r.key(21)))
	assert.Equal(t, map[int64]int{20: 2, 15: 4}, r.numbers())
	assert.Equal(t, 5, r.ours(30).Number)
	assert.Equal(t, map[int64]int{20: 2, 15: 4, 30: 5}, r.numbers())
}

func TestALostOrDamagedIndexIsMadeAgainFromTheEntries(t *testing.T) {
	for _, text := range []string{"", "{", `{"last":1,"numbers":{"20":1,"30":1}}`} {
		r := newRig(t)
		r.foreign(10, 20)
		r.ours(30)
		r.foreign(40)
		require.NoError(t, r.Store.Delete(t.Context(), r.key(10), r.IndexKey()))
		if text != "" {
			r.put(r.IndexKey(), text)
		}
		assert.Equal(t, map[int64]int{20: 2, 30: 3, 40: 4}, r.numbers(), text)
		assert.Equal(t, 5, r.ours(50).Number, text)
	}
}

func TestTheStoresTimesCountOnlyWhereEntriesAreNotCopies(t *testing.T) {
	order := func(stampsAndTimes ...[2]int64) (stamps []int64) {
		var found []Version
		for _, pair := range stampsAndTimes {
			found = append(found, Version{Stamp: pair[0] * 1e9, Entry: store.Entry{ModTime: time.Unix(pair[1], 0)}})
		}
		for _, v := range inOrderOfArrival(found, trustedFrom(found)) {
			stamps = append(stamps, v.Stamp/1e9)
		}
		return stamps
	}
	assert.Equal(t, []int64{500, 100}, order([2]int64{100, 600}, [2]int64{500, 500}), "a slow clock")
	assert.Equal(t, []int64{900, 600}, order([2]int64{600, 600}, [2]int64{900, 500}), "a fast clock")
	assert.Equal(t, []int64{100, 200, 800}, order([2]int64{100, 702}, [2]int64{200, 701}, [2]int64{800, 800}), "a copy")
}

func TestTwoWritersGetTwoNumbers(t *testing.T) {
	r := newRig(t)
	slow, err := r.Load(t.Context())
	require.NoError(t, err)
	r.ours(10)
	r.put(slow.Append(time.Unix(0, 5), ".json", &checkpoint.Checkpoint{Consumed: wal.ID{}}).Entry.Key, `{"version":1}`)
	require.ErrorIs(t, slow.Save(t.Context()), store.ErrConflict)
	_, err = r.Pin(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[int64]int{10: 1, 5: 2}, r.numbers())
}

func TestPagesAreUpstreams(t *testing.T) {
	r := newRig(t)
	r.foreign(1, 2, 3)
	h, err := r.Load(t.Context())
	require.NoError(t, err)
	for page, want := range map[[2]int][]int{{0, 5}: {3, 2, 1}, {2, 0}: {3, 2}, {2, 2}: {1}, {2, 3}: nil, {10, 1}: {3, 2, 1}, {10, 2}: nil} {
		updates, err := h.Page(t.Context(), page[0], page[1])
		require.NoError(t, err)
		var got []int
		for _, update := range updates {
			got = append(got, update.Version)
		}
		assert.Equal(t, want, got, page)
	}
}
