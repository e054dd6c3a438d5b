package memstore_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
)

func TestConformance(t *testing.T) {
	for name, open := range map[string]func(*testing.T) store.Store{
		"plain":    func(*testing.T) store.Store { return memstore.New() },
		"hashes":   func(*testing.T) store.Store { return memstore.New(memstore.ContentHashes()) },
		"streams":  func(*testing.T) store.Store { return memstore.NewWithStreams() },
		"prefixed": func(*testing.T) store.Store { return store.Prefixed(memstore.NewWithStreams(), "team/") },
	} {
		t.Run(name, func(t *testing.T) { storetest.Run(t, open) })
	}
}

func TestIdenticalBytesShareAVersionOnlyWithContentHashes(t *testing.T) {
	for s, shared := range map[*memstore.Store]bool{memstore.New(): false, memstore.New(memstore.ContentHashes()): true} {
		first, err := s.Create(t.Context(), "key", []byte("same"))
		require.NoError(t, err)
		second, err := s.Replace(t.Context(), "key", []byte("same"), first)
		require.NoError(t, err)
		require.Equal(t, shared, first == second)
	}
}
