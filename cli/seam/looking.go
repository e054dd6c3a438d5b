package seam

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

const (
	stateFolder  = ".pulumi/"
	locksFolder  = stateFolder + "locks/"
	stacksFolder = stateFolder + "stacks/"
	metaKey      = stateFolder + "meta.yaml"
)

// upstreamsStore is the store as upstream's own requests reach it.
type upstreamsStore struct {
	*reliable.Store
	backend *Backend
	// wroteBak is set once a .bak has been written, and bakRefusal is the denial of one before that.
	wroteBak   atomic.Bool
	bakRefusal atomic.Pointer[error]
}

// Put keeps a command that only looks from creating a backend, as upstream does for any URL that it opens.
func (s *upstreamsStore) Put(ctx context.Context, key string, data []byte) error {
	b := s.backend.bridge
	if key != metaKey || !b.OnlyLooks() {
		return s.Store.Put(ctx, key, data)
	}
	if entries, err := s.Optional().List(ctx, stateFolder, store.Shallow); err == nil && len(entries) == 0 {
		b.WarnOfAbsence()
	}
	return nil
}

// Copy asks only once for a .bak that the role may not write. Upstream tries one before each save, and goes on without.
func (s *upstreamsStore) Copy(ctx context.Context, dst, src string, version store.Version) error {
	if !strings.HasSuffix(dst, ".bak") {
		return s.Store.Copy(ctx, dst, src, version)
	}
	if refusal := s.bakRefusal.Load(); refusal != nil {
		return *refusal
	}
	err := s.Optional().Copy(ctx, dst, src, version)
	if err == nil {
		s.wroteBak.Store(true)
	} else if errors.Is(err, store.ErrDenied) && !s.wroteBak.Load() {
		s.bakRefusal.Store(&err)
	}
	return err
}

// Delete retries a refusal only for a lock. Upstream deletes key by key, and goes on past most failures.
func (s *upstreamsStore) Delete(ctx context.Context, keys ...string) error {
	if len(keys) == 1 && !strings.HasPrefix(keys[0], locksFolder) {
		return s.Optional().Delete(ctx, keys...)
	}
	return s.Store.Delete(ctx, keys...)
}

// List does not retry a refusal of upstream's look for stacks of the legacy layout, which every command makes.
func (s *upstreamsStore) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	if prefix == stacksFolder && depth == store.Shallow {
		return s.Optional().List(ctx, prefix, depth)
	}
	return s.Store.List(ctx, prefix, depth)
}
