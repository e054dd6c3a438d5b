package seam

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/env"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

// upstreamsStore is the store as upstream's own requests reach it.
type upstreamsStore struct {
	*reliable.Store
	backend *Backend
	// makesNoBackend is set if a project's rule has named the URL for a stack that may not be there.
	makesNoBackend bool
	// wroteBak is set once a .bak has been written, and bakRefusal is the denial of one before that.
	wroteBak   atomic.Bool
	bakRefusal atomic.Pointer[error]
	// legacy waits for a listing that Read has started.
	legacy atomic.Pointer[func() ([]store.Entry, error)]
}

// Put keeps a command that only looks from creating a backend, as upstream does for any URL that it opens.
func (s *upstreamsStore) Put(ctx context.Context, key string, data []byte) error {
	b := s.backend.bridge
	if key == keys.Meta && s.makesNoBackend {
		return nil
	}
	if key != keys.Meta || !b.CreatesNoBackend() {
		return s.Store.Put(ctx, key, data)
	}
	if entries, err := s.Optional().List(ctx, keys.Root, store.Shallow); err == nil && len(entries) == 0 {
		b.WarnOfAbsence()
	}
	return nil
}

// Copy asks only once for a .bak that the role may not write. Upstream tries one before each save, and goes on without.
func (s *upstreamsStore) Copy(ctx context.Context, dst, src string, version store.Version) error {
	if !strings.HasSuffix(dst, keys.Bak) {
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
func (s *upstreamsStore) Delete(ctx context.Context, doomed ...string) error {
	if len(doomed) == 1 && s.backend.bridge.SparesHold(ctx, doomed[0]) {
		return nil
	}
	if len(doomed) == 1 && !strings.HasPrefix(doomed[0], keys.Locks) {
		return s.Optional().Delete(ctx, doomed...)
	}
	return s.Store.Delete(ctx, doomed...)
}

// Read starts upstream's look for stacks of the legacy layout as soon as it reads meta.yaml. Every command does both.
func (s *upstreamsStore) Read(ctx context.Context, key string) (store.Object, error) {
	if key == keys.Meta && !env.DIYBackendNoLegacyWarning.Value() {
		s.legacy.Store(new(parallel.Start(func() ([]store.Entry, error) { return s.listLegacy(ctx) })))
	}
	return s.Store.Read(ctx, key)
}

// listLegacy does not retry a refusal, since upstream goes on without.
func (s *upstreamsStore) listLegacy(ctx context.Context) ([]store.Entry, error) {
	return s.Optional().List(ctx, keys.Stacks, store.Shallow)
}

// List keeps the listing of all stacks for [Summarize].
func (s *upstreamsStore) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	if prefix == keys.Stacks && depth == store.Shallow {
		if look := s.legacy.Swap(nil); look != nil {
			return (*look)()
		}
		return s.listLegacy(ctx)
	}
	if prefix == keys.Stacks {
		return s.backend.bridge.ListStacks(ctx)
	}
	return s.Store.List(ctx, prefix, depth)
}
