package seam

import (
	"context"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

const (
	stateFolder = ".pulumi/"
	metaKey     = stateFolder + "meta.yaml"
)

// upstreamsStore is the store as upstream's own requests reach it.
type upstreamsStore struct {
	*reliable.Store
	backend *Backend
}

// Put keeps a command that only looks from creating a backend, as upstream does for any URL that it opens.
func (s upstreamsStore) Put(ctx context.Context, key string, data []byte) error {
	b := s.backend.bridge
	if key != metaKey || !b.OnlyLooks() {
		return s.Store.Put(ctx, key, data)
	}
	if entries, err := s.Optional().List(ctx, stateFolder, store.Shallow); err == nil && len(entries) == 0 {
		b.WarnOfAbsence()
	}
	return nil
}
