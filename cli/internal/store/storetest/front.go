package storetest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

func readFront(t *testing.T, s store.Store) {
	data := strings.Repeat("0123456789", 100)
	version := mustCreate(t, s, "key", data)
	for _, size := range []int{1, 500, len(data) - 1, len(data), len(data) + 1} {
		front, err := store.ReadFront(t.Context(), s, "key", int64(size))
		require.NoError(t, err, size)
		require.Equal(t, version, front.Version, size)
		require.GreaterOrEqual(t, len(front.Data), min(size, len(data)), size)
		require.Equal(t, data[:len(front.Data)], string(front.Data), size)
	}
	_, err := store.ReadFront(t.Context(), s, "absent", 1)
	require.ErrorIs(t, err, store.ErrNotFound)
}
