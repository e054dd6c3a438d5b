package storetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

func names(t *testing.T, s store.Store) {
	keys := []string{
		".pulumi/stacks/my_project/a-b.c_d.json", ".pulumi/stacks/my_project/a-b.c_d.json.bak",
		"odd/with space", "odd/1+1=2&3", "odd/100%", "odd/%41", "odd/it's", "odd/Zebra", "odd/größe",
	}
	for _, key := range keys {
		mustCreate(t, s, key, key)
	}
	require.Equal(t, slices.Sorted(slices.Values(keys)), ListKeys(t, s, "", store.Deep))
	copying := copier(t, s, keys[0], "")
	for _, key := range keys {
		requireHolds(t, s, key, key)
		require.NoError(t, copying.Copy(t.Context(), "copy", key, ""), key)
		requireHolds(t, s, "copy", key)
	}
	require.NoError(t, s.Delete(t.Context(), keys...))
	require.Equal(t, []string{"copy"}, ListKeys(t, s, "", store.Deep))
}

func similarPrefixes(t *testing.T, s store.Store) {
	stacks := []string{"a_b", "a-b", "a.b", "a%b", "a_bc"}
	for _, stack := range stacks {
		mustCreate(t, s, "locks/"+stack+"/lock", stack)
	}
	for _, stack := range stacks {
		for _, depth := range []store.Depth{store.Shallow, store.Deep} {
			require.Equal(t, []string{"locks/" + stack + "/lock"}, ListKeys(t, s, "locks/"+stack+"/", depth))
		}
	}
	require.Equal(t, []string{"locks/a_b/", "locks/a_bc/"}, ListKeys(t, s, "locks/a_", store.Shallow))
}

// ListsNoVersions marks, for the suite, a store that would have to read every object to list their versions.
func ListsNoVersions(s store.Store) store.Store { return listsNoVersions{s} }

type listsNoVersions struct{ store.Store }

func (s listsNoVersions) Stat(ctx context.Context, key string) (store.Entry, error) {
	return store.Stat(ctx, s.Store, key)
}

func list(t *testing.T, s store.Store) {
	all := []string{"p/dev-2.json", "p/dev.json", "p/dev/1", "p/dev/deep/2", "p/dev0", "p/prod/1", "q"}
	for _, key := range slices.Backward(all) {
		mustCreate(t, s, key, key)
	}
	for _, c := range []struct {
		prefix string
		depth  store.Depth
		want   []string
	}{
		{"", store.Deep, all},
		{"", store.Shallow, []string{"p/", "q"}},
		{"p", store.Shallow, []string{"p/"}},
		{"p/", store.Shallow, []string{"p/dev-2.json", "p/dev.json", "p/dev/", "p/dev0", "p/prod/"}},
		{"p/dev", store.Shallow, []string{"p/dev-2.json", "p/dev.json", "p/dev/", "p/dev0"}},
		{"p/dev", store.Deep, all[:5]},
		{"p/dev/", store.Deep, all[2:4]},
		{"p/dev.json", store.Shallow, []string{"p/dev.json"}},
		{"p/absent/", store.Deep, nil},
		{"q/", store.Shallow, nil},
	} {
		require.Equal(t, c.want, ListKeys(t, s, c.prefix, c.depth), "prefix %q, deep %v", c.prefix, c.depth)
	}

	entries, err := s.List(t.Context(), "p/", store.Shallow)
	require.NoError(t, err)
	for _, entry := range entries {
		require.Equal(t, strings.HasSuffix(entry.Key, "/"), entry.IsFolder, entry.Key)
		if !entry.IsFolder {
			require.EqualValues(t, len(entry.Key), entry.Size, entry.Key)
			require.WithinDuration(t, time.Now(), entry.ModTime, time.Hour, entry.Key)
			if _, mustRead := s.(listsNoVersions); mustRead {
				require.Empty(t, entry.Version, entry.Key)
			} else {
				require.Equal(t, requireHolds(t, s, entry.Key, entry.Key), entry.Version, entry.Key)
			}
		}
	}
}

// manyKeys is over one page of a listing and one batch of deletes.
func manyKeys(t *testing.T, s store.Store) {
	keys := make([]string, 1010)
	var group errgroup.Group
	group.SetLimit(16)
	for i := range keys {
		keys[i] = fmt.Sprintf("log/%06d", i)
		group.Go(func() error {
			_, err := s.Create(t.Context(), keys[i], []byte("x"))
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.Equal(t, keys, ListKeys(t, s, "log/", store.Deep))
	require.Equal(t, keys, ListKeys(t, s, "log/", store.Shallow))
	require.NoError(t, s.Delete(t.Context(), keys[1:]...))
	require.Equal(t, keys[:1], ListKeys(t, s, "", store.Deep))
}
