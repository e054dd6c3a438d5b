package prune

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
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

func choose(t *testing.T, policy Policy, stored ...string) *Plan {
	stack := &versions.Stack{Stack: &head.Stack{Store: memstore.New(), Layout: keys.Layout{Project: "web", Name: "a.b"}}}
	for _, key := range stored {
		require.NoError(t, stack.Store.Put(t.Context(), key, []byte("12345")))
	}
	plan, err := List(t.Context(), stack.Store, stack).Choose(t.Context(), stack, policy)
	require.NoError(t, err)
	return plan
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
		assert.Equal(t, &Plan{History: c.removed, Backups: c.removed, Bytes: int64(5 * len(want)), Keys: plan.Keys, folder: plan.folder}, plan, name)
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
