package journal

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

func TestMain(m *testing.M) {
	// Upstream's shared zstd encoder makes a channel on first use, which must not belong to a synctest bubble.
	_, _ = checkpoint.Compress([]byte("{}"), encoding.CompressionZstd)
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

const stateKey = ".pulumi/stacks/app/dev.json"

var (
	ctx    = context.Background()
	update = backend.UpdateInfo{Kind: apitype.UpdateUpdate}
)

// rig is one process's view of a stack.
type rig struct {
	*Stack
	t *testing.T
	// raw is the store with no faults.
	raw store.Store

	mu       sync.Mutex
	warnings []string
}

// newRig creates a stack that holds the resource "first", and has no history.
func newRig(t *testing.T, raw store.Store) *rig {
	r := (&rig{t: t, raw: raw}).process(head.Options{}, nil)
	require.NoError(t, r.Create(ctx, fixture.State("first")))
	r.delete(append(r.keys(r.HistoryFolder()), r.keys(r.BackupFolder())...)...)
	return r
}

func onBothKinds(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("slots", func(t *testing.T) { test(t, newRig(t, memstore.New())) })
	t.Run("stream", func(t *testing.T) { test(t, newRig(t, memstore.NewWithStreams())) })
}

// process returns another process's view, whose requests pass through hook if there is one.
func (r *rig) process(options head.Options, hook intercept.Hook) *rig {
	other, s := &rig{t: r.t, raw: r.raw}, r.raw
	if hook != nil {
		s = intercept.Wrap(s, hook)
	}
	other.Stack = New(head.Stack{
		Store: reliable.Wrap(s, reliable.Options{MaxAttempts: 2, FirstBackoff: 1}), Layout: keys.Layout{Project: "app", Name: "dev"}, Options: options,
		Warn: func(message string) {
			other.mu.Lock()
			defer other.mu.Unlock()
			other.warnings = append(other.warnings, message)
		},
	})
	return other
}

// before calls do ahead of the first request that matches.
func before(op intercept.Op, keySuffix string, do func()) intercept.Hook {
	var once sync.Once
	return func(_ context.Context, request intercept.Request) intercept.Reply {
		if request.Op == op && strings.HasSuffix(request.Key, keySuffix) {
			once.Do(do)
		}
		return request.Send()
	}
}

func (r *rig) open(policy Policy) *Session {
	r.t.Helper()
	session, err := r.Open(ctx, policy)
	require.NoError(r.t, err)
	session.Close()
	return session
}

// run begins an update, and has each named resource acknowledged in a segment of its own.
func (r *rig) run(names ...string) *Epoch {
	r.t.Helper()
	session := r.open(RecoverGuarded)
	epoch, err := session.Begin(ctx, Author{}, update, session.Head().Loads)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { epoch.Close() })
	for i, name := range names {
		epoch.Append(fixture.Intent(i+1, name))
		require.NoError(r.t, epoch.Sync(epoch.Append(fixture.Result(i+1, name))))
	}
	return epoch
}

func (r *rig) finish(epoch *Epoch, names ...string) {
	r.t.Helper()
	require.NoError(r.t, epoch.Commit(ctx, fixture.State(names...)))
	require.NoError(r.t, epoch.session.Record(ctx, history.Entry{UpdateInfo: update}))
	epoch.session.Close()
}

func (r *rig) write(names ...string) {
	r.t.Helper()
	session := r.open(RecoverGuarded)
	require.NoError(r.t, session.Commit(ctx, fixture.State(names...), versions.Edit{}))
	session.Close()
}

func (r *rig) objects(prefix string) map[string][]byte { return fixture.Dump(r.raw, prefix) }

func (r *rig) keys(prefix string) []string { return slices.Sorted(maps.Keys(r.objects(prefix))) }

func (r *rig) get(key string) []byte {
	r.t.Helper()
	object, err := r.raw.Read(ctx, key)
	require.NoError(r.t, err)
	return object.Data
}

func (r *rig) put(key string, data []byte) { require.NoError(r.t, r.raw.Put(ctx, key, data)) }

func (r *rig) delete(keys ...string) { require.NoError(r.t, r.raw.Delete(ctx, keys...)) }

// requireClean checks that the stack is unguarded, and holds exactly the named resources.
func (r *rig) requireClean(names ...string) {
	r.t.Helper()
	present, err := r.process(head.Options{}, nil).Load(ctx)
	require.NoError(r.t, err)
	state, err := r.Readable(present)
	require.NoError(r.t, err)
	require.Nil(r.t, state.Guard)
	got, err := fixture.Names(state.Body)
	require.NoError(r.t, err)
	require.ElementsMatch(r.t, names, got)
}
