package recorder

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	epochs "github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func state(name string, id resource.ID) *pkgresource.State {
	return &pkgresource.State{URN: resource.NewURN("dev", "p", "", "a:b:C", name), Type: "a:b:C", Custom: true, ID: id}
}

// start returns a recorder on a real epoch whose base is one resource, and a view of what a recovery would find.
func start(t *testing.T) (*Recorder, func() *epochs.Recovery) {
	ctx, old := t.Context(), state("a", "old")
	stack := epochs.New(head.Stack{Store: memstore.New(), Layout: keys.Layout{Project: "p", Name: "dev"}})
	base, err := checkpoint.New(stack.FullName(), apitype.TypedDeployment{Version: 3, Deployment: &apitype.DeploymentV3{
		Resources: []apitype.ResourceV3{{URN: old.URN, Type: old.Type, Custom: true, ID: old.ID}},
	}})
	require.NoError(t, err)
	require.NoError(t, stack.Create(ctx, base))
	session, err := stack.Open(ctx, epochs.RecoverNothing)
	require.NoError(t, err)
	epoch, err := session.Begin(ctx, epochs.Author{}, backend.UpdateInfo{}, session.Head().Loads)
	require.NoError(t, err)
	t.Cleanup(func() { epoch.Abandon(ctx); session.Close() })
	parsed, err := base.State()
	require.NoError(t, err)
	r, err := New(ctx, Config{Log: epoch, Base: base, Parsed: parsed, Snapshot: &deploy.Snapshot{Resources: []*pkgresource.State{old}}})
	require.NoError(t, err)
	return r, func() *epochs.Recovery {
		found, err := stack.Inspect(ctx)
		require.NoError(t, err)
		require.NoError(t, found.Problem)
		return found.Recovery
	}
}

func refreshEntry() engine.JournalEntry {
	return engine.JournalEntry{
		Kind: engine.JournalEntryRefreshSuccess, IsRefresh: true, RemoveOld: new(int64(0)), State: state("a", "new"),
	}
}

func TestShortRefreshOpensNoJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, recovery := start(t)
		require.NoError(t, r.add(refreshEntry()))
		time.Sleep(refreshDelay - time.Millisecond)
		result, err := r.Finish()
		require.NoError(t, err)
		time.Sleep(time.Minute)
		assert.Nil(t, recovery())
		assert.EqualValues(t, "new", result.Deployment.Resources[0].ID)
	})
}

func TestLongRefreshNeverWaitsAndIsRecoverable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, recovery := start(t)
		for entries := 1; entries <= 2; entries++ {
			require.NoError(t, r.add(refreshEntry()))
			synctest.Wait()
			if found := recovery(); found != nil {
				require.Less(t, found.Entries, entries, "the refresh waited for storage")
			}
			time.Sleep(refreshDelay + time.Second)
			require.Equal(t, entries, recovery().Entries)
		}
		assert.EqualValues(t, "new", recovery().Deployment.Resources[0].ID)
	})
}

func TestEntriesAfterFinishChangeNothing(t *testing.T) {
	r, recovery := start(t)
	result, err := r.Finish()
	require.NoError(t, err)
	operation := pkgresource.NewOperation(state("late", ""), pkgresource.OperationTypeCreating)
	require.ErrorIs(t, r.add(engine.JournalEntry{Kind: engine.JournalEntryBegin, Operation: &operation}), wal.ErrClosed)
	require.ErrorIs(t, r.add(engine.JournalEntry{Kind: engine.JournalEntrySuccess, State: state("late", "1")}), wal.ErrClosed)
	require.NoError(t, r.add(refreshEntry()))
	require.NoError(t, r.Failure())
	assert.Nil(t, recovery())
	assert.EqualValues(t, "old", result.Deployment.Resources[0].ID)
}

func TestAResultWithABadReferenceIsKept(t *testing.T) {
	for name, entry := range map[string]engine.JournalEntry{
		"operation that left no resource": {DeleteNew: new(int64(77))},
		"index beyond the base":           {RemoveOld: new(int64(5))},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := start(t)
			entry.Kind, entry.OperationID, entry.State = engine.JournalEntrySuccess, 1, state("b", "made")
			assert.Equal(t, entry.RemoveOld != nil, r.add(entry) != nil)
			result, err := r.Finish()
			require.NoError(t, err)
			require.Len(t, result.Deployment.Resources, 2)
			assert.EqualValues(t, "made", result.Deployment.Resources[0].ID)
			assert.False(t, result.Deployment.Resources[0].Delete)
		})
	}
}
