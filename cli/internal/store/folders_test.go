package store_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
)

type countedLists struct {
	store.Store
	count   atomic.Int64
	refuses func(prefix string) bool
}

func (c *countedLists) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	if c.count.Add(1); c.refuses(prefix) {
		return nil, store.ErrDenied
	}
	return c.Store.List(ctx, prefix, depth)
}

func TestListFoldersAgreesWithAListOfEach(t *testing.T) {
	s := memstore.New()
	folders := []string{"h/p/é/", "h/p/è/", "h/p/s/", "h/p/secret/", "h/q/s1/"}
	for i := range 500 {
		folders = append(folders, fmt.Sprintf("h/p/s%d/", i))
	}
	for _, folder := range folders[1:] {
		require.NoError(t, s.Put(t.Context(), folder+"entry", nil))
		require.NoError(t, s.Put(t.Context(), folder+"journal/0", nil))
	}
	for name, c := range map[string]struct {
		refuses     func(string) bool
		maxRequests int
	}{
		"a whole role":            {func(string) bool { return false }, 64},
		"a role for some folders": {func(p string) bool { return !strings.HasSuffix(p, "/") || p == "h/p/secret/" }, 64 + len(folders)},
	} {
		counted := &countedLists{Store: s, refuses: c.refuses}
		listed := store.ListFolders(t.Context(), counted, folders)
		assert.LessOrEqual(t, int(counted.count.Load()), c.maxRequests, name)
		for _, folder := range folders {
			want, err := counted.List(t.Context(), folder, store.Shallow)
			require.Equal(t, err, listed[folder].Err, folder)
			require.ElementsMatch(t, want, listed[folder].Entries, folder)
		}
	}
}
