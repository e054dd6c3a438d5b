package versions_test

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
)

const stateKey = ".pulumi/stacks/app/dev.json"

var ctx = context.Background()

// rig is a stack in a store of its own.
type rig struct {
	*journal.Stack
	t *testing.T
}

func newRig(t *testing.T) *rig {
	return &rig{journal.New(head.Stack{Store: memstore.New(), Layout: keys.Layout{Project: "app", Name: "dev"}}), t}
}

func (r *rig) writer() *versions.Writer {
	present, err := r.Load(ctx)
	require.NoError(r.t, err)
	return r.Writer(present)
}

func (r *rig) write(names ...string) {
	r.t.Helper()
	require.NoError(r.t, r.writer().Commit(ctx, fixture.State(names...), versions.Edit{}))
}

func (r *rig) keys(prefix string) []string {
	return slices.Sorted(maps.Keys(fixture.Dump(r.Store, prefix)))
}

func (r *rig) put(key string, data []byte) { require.NoError(r.t, r.Store.Put(ctx, key, data)) }

func (r *rig) delete(keys ...string) { require.NoError(r.t, r.Store.Delete(ctx, keys...)) }
