package storetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// RequireEveryCallFails checks a store that cannot be used: no call may claim to know anything about a key.
// Every error must be of the given kind, unless that is nil.
func RequireEveryCallFails(t *testing.T, s store.Store, kind error) {
	t.Helper()
	ctx, data := t.Context(), []byte("data")
	results := map[string]error{
		"put":            s.Put(ctx, "key", data),
		"copy":           s.Copy(ctx, "dst", "key", ""),
		"delete":         s.Delete(ctx, "key", "other"),
		"delete version": s.DeleteVersion(ctx, "key", "1"),
	}
	_, results["read"] = s.Read(ctx, "key")
	_, results["stat"] = store.Stat(ctx, s, "key")
	_, results["list"] = s.List(ctx, "folder/", store.Shallow)
	_, results["create"] = s.Create(ctx, "key", data)
	_, results["replace"] = s.Replace(ctx, "key", data, "1")
	for call, err := range results {
		require.Error(t, err, call)
		require.NotErrorIs(t, err, store.ErrNotFound, call)
		require.NotErrorIs(t, err, store.ErrConflict, call)
		if kind != nil {
			require.ErrorIs(t, err, kind, call)
		}
	}
}
