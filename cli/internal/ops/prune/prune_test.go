package prune

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

const (
	entries = ".pulumi/history/web/a.b/"
	backups = ".pulumi/backups/web/a.b/"
)

func entry(nanos int, suffix string) []string {
	return []string{
		fmt.Sprintf("%sa.b-%d.checkpoint.json%s", entries, nanos, suffix),
		fmt.Sprintf("%sa.b-%d.history.json%s", entries, nanos, suffix),
	}
}

func backup(nanos int, suffix string) string {
	return fmt.Sprintf("%sa.b.%d.json%s", backups, nanos, suffix)
}

func stackWith(t *testing.T, stored ...string) Stack {
	inner := &versions.Stack{Stack: &head.Stack{Store: memstore.New(), Layout: keys.Layout{Project: "web", Name: "a.b"}}}
	for _, key := range stored {
		require.NoError(t, inner.Store.Put(t.Context(), key, []byte("12345")))
	}
	return Stack{inner, (&journal.Stack{Stack: inner}).Inspect}
}

func (s Stack) choose(t *testing.T, policy Policy) *Plan {
	plan, err := List(t.Context(), s.Store, s).Choose(t.Context(), s, policy)
	require.NoError(t, err)
	return plan
}

func choose(t *testing.T, policy Policy, stored ...string) *Plan {
	return stackWith(t, stored...).choose(t, policy)
}

func TestEitherRuleSpares(t *testing.T) {
	// As text, these times would sort the other way.
	updates := [][]string{
		append(entry(9, ".gz"), backup(9, ".gz")), append(entry(80, ".zst"), backup(80, ".zst")),
		append(entry(700, ""), backup(700, "")),
	}
	for name, c := range map[string]struct{ keep, since, removed int }{
		"count":        {2, 1000, 1},
		"count of all": {3, 1000, 0},
		"age":          {0, 100, 2},
		"age spares":   {1, 50, 1},
		"count spares": {2, 100, 1},
	} {
		var all, want []string
		for i, keys := range updates {
			if all = append(all, keys...); i < c.removed {
				want = append(want, keys...)
			}
		}
		plan := choose(t, Policy{Keep: c.keep, Since: time.Unix(0, int64(c.since))}, all...)
		assert.ElementsMatch(t, want, plan.Keys, name)
		assert.Equal(t, []int{c.removed, c.removed, 5 * len(want)}, []int{plan.History, plan.Backups, int(plan.Bytes)}, name)
	}
}

func TestTheNewestHistoryEntryAlwaysStays(t *testing.T) {
	halfWritten := entry(3, "")[0]
	plan := choose(t, Policy{Since: time.Now()}, append(append(entry(1, ""), entry(2, "")...), halfWritten)...)
	assert.ElementsMatch(t, entry(1, ""), plan.Keys)
}

func TestOnlyWhatUpdatesWriteIsChosen(t *testing.T) {
	assert.Empty(t, choose(t, Policy{Since: time.Now()},
		".pulumi/stacks/web/a.b.json", ".pulumi/stacks/web/a.b.json.bak", ".pulumi/stacks/web/a.b.json.1",
		".pulumi/journal/web/a.b/00/0000000001.seg", ".pulumi/backups/web/a.bc/a.bc.1.json",
		backups+"journal-00/a.b.1.json", backups+"axb.1.json", backups+"a.b.1.json.keep", backups+"a.b.before-migration.json",
		backups+"a.b.99999999999999999999.json", entries+"notes.txt",
	).Keys)
}

func TestAClockThatWasAheadSparesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ahead := stackWith(t), int(time.Now().AddDate(1, 0, 0).UnixNano())
		var old []string
		// Each of our versions is stamped after the last. The newest is another CLI's, whose clock is right.
		for _, nanos := range []int{ahead, ahead + 1, int(time.Now().AddDate(0, 0, 20).UnixNano())} {
			for _, key := range append(entry(nanos, ""), backup(nanos, "")) {
				require.NoError(t, s.Store.Put(t.Context(), key, nil))
				if nanos >= ahead {
					old = append(old, key)
				}
			}
			time.Sleep(10 * 24 * time.Hour)
		}
		assert.ElementsMatch(t, old, s.choose(t, Policy{Keep: 1}).Keys)
		assert.ElementsMatch(t, old, s.choose(t, Policy{Since: time.Now().AddDate(0, 0, -15)}).Keys)
	})
}

func TestARemovedStackGoesWithItsLastBackup(t *testing.T) {
	const checkpoint = ".pulumi/stacks/web/a.b.json"
	left := []string{backup(1, ""), backup(2, ""), backups + "a.b.removed", backups + "journal-00/0000000001.seg", checkpoint + ".bak"}
	s := stackWith(t, append(slices.Clone(left), ".pulumi/stacks/web/a.b.c.json.bak")...)
	assert.Equal(t, left[:1], s.choose(t, Policy{Keep: 1}).Keys)
	assert.Equal(t, left[:1], s.choose(t, Policy{Since: time.Now().Add(-time.Hour)}).Keys, "the removal is recent, though the backups are old")
	plan := s.choose(t, Policy{})
	assert.ElementsMatch(t, left, plan.Keys)
	assert.True(t, plan.RemovedStack)

	require.NoError(t, s.Store.Put(t.Context(), checkpoint, nil))
	require.ErrorContains(t, plan.Apply(t.Context(), nil), "has changed meanwhile")
	assert.ElementsMatch(t, left[:2], s.choose(t, Policy{}).Keys)
}
