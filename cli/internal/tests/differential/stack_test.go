package differential

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	lt "github.com/pulumi/pulumi/pkg/v3/engine/lifecycletest/framework"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/deploytest"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/util/cancel"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/recorder"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const (
	projectName = "test-project"
	stackName   = "test-stack"
)

var hangTimeout = flag.Duration("hang", 2*time.Minute, "how long one run of the engine may take")

// testStack is a stack in a store of its own.
type testStack struct {
	t *testing.T
	*journal.Stack
	// key is the secrets manager of the next run.
	key keyed
}

// newStack starts from a deployment, which is nil for a stack that was never updated.
func newStack(t *testing.T, from apitype.TypedDeployment) *testStack {
	s := &testStack{t: t, key: keyed{key: "first"}}
	s.Stack = journal.New(head.Stack{Store: memstore.New(), Layout: keys.Layout{Project: projectName, Name: stackName}})
	from.Version = cmp.Or(from.Version, apitype.DeploymentSchemaVersionCurrent)
	first, err := checkpoint.New(s.FullName(), from)
	require.NoError(t, err)
	require.NoError(t, s.Create(t.Context(), first))
	return s
}

// run is one operation of the engine.
type run struct {
	op      lt.TestOp
	options engine.UpdateOptions
	host    deploytest.PluginHostFactory
	// failAt makes the log fail from that record on, counting from 1.
	failAt int
	// faulty runs are not compared with upstream's manager, which meets no fault.
	faulty bool
	// mayBegin is the recorder's.
	mayBegin func() error
}

// outcome is what a run left.
type outcome struct {
	replay.Result
	engineErr, recorderErr error
	diagnostics            []string
	records                [][]byte
	// crashes are what a recovery would have made of the log after each call from the engine.
	crashes []apitype.TypedDeployment
	// seen counts the kinds of step and entry.
	seen map[string]int
}

var errStorage = errors.New("the store is down")

// tap is a real epoch that remembers what it was given.
type tap struct {
	*journal.Epoch
	failAt int

	mu      sync.Mutex
	records [][]byte
	synced  wal.Position
}

func (l *tap) Append(record []byte) wal.Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.records = append(l.records, record); !l.failed() {
		l.Epoch.Append(record)
	}
	return wal.Position(len(l.records))
}

func (l *tap) failed() bool { return l.failAt > 0 && len(l.records) >= l.failAt }

func (l *tap) Sync(p wal.Position) error {
	if l.failAt > 0 && int(p) >= l.failAt {
		return errStorage
	}
	err := l.Epoch.Sync(p)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.synced = max(l.synced, p)
	return err
}

func (l *tap) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed() {
		return errStorage
	}
	return l.Epoch.Err()
}

// do runs the engine as the backend does, checks it at every point, and commits.
func (s *testStack) do(r run) *outcome {
	t, ctx := s.t, s.t.Context()
	t.Helper()
	session, err := s.Open(ctx, journal.RecoverNothing)
	require.NoError(t, err)
	defer session.Close()
	epoch, err := session.Begin(ctx, journal.Author{}, backend.UpdateInfo{Kind: apitype.UpdateUpdate}, session.Head().Loads)
	require.NoError(t, err)
	defer epoch.Close()
	state, err := epoch.Base().State()
	require.NoError(t, err)
	base, err := stack.DeserializeCheckpoint(ctx, keyring{}, state)
	require.NoError(t, err)

	log := &tap{Epoch: epoch, failAt: r.failAt}
	ours, err := recorder.New(ctx, recorder.Config{
		Log: log, Base: epoch.Base(), Parsed: state, Snapshot: base, MayBegin: r.mayBegin,
		Secrets: stack.NewBatchingCachingSecretsManager(s.key),
	})
	require.NoError(t, err)
	out := &outcome{seen: map[string]int{}}
	var manager engine.SnapshotManager = ours
	var both *pair
	if !r.faulty {
		both = &pair{stack: s, log: log, ours: ours, out: out, concurrent: r.options.Parallel > 1}
		both.theirs = backend.NewSnapshotManager(both, keyed{key: s.key.key}, base, nil)
		manager = both
	}
	s.drive(r, base, manager, out)

	out.recorderErr = ours.Failure()
	out.Result, err = ours.Finish()
	require.NoError(t, err)
	out.records = log.records
	for _, record := range out.records {
		require.NotContains(t, string(record), secretMark, "a record holds a secret in plain text")
	}
	if both != nil {
		require.NoError(t, both.finish())
		require.NoError(t, out.recorderErr)
	}
	clean, err := checkpoint.New(s.FullName(), out.TypedDeployment)
	require.NoError(t, err)
	require.NotContains(t, string(clean.Body), secretMark, "the commit holds a secret in plain text")
	require.NoError(t, epoch.Commit(ctx, clean))
	return out
}

func (s *testStack) drive(r run, base *deploy.Snapshot, manager engine.SnapshotManager, out *outcome) {
	plan := lt.TestPlan{Project: projectName, Stack: stackName}
	target := plan.GetTarget(s.t, nil)
	target.Snapshot = base
	host := r.host()
	options := r.options
	options.Parallel = max(options.Parallel, 1)
	options.HostFactory = func(context.Context, diag.Sink, diag.Sink, plugin.DebugContext) (plugin.Host, error) {
		return host, nil
	}
	cancelCtx, source := cancel.NewContext(context.Background())
	defer source.Terminate() // The engine then closes the host.

	events := make(chan engine.Event)
	go func() {
		defer close(events)
		_, _, out.engineErr = r.op(lt.NewUpdateInfo(plan.GetProject(), target), &engine.Context{
			Cancel: cancelCtx, Events: events, SnapshotManager: manager, PluginManager: lt.NopPluginManager{},
			SnapshotManagerCapabilities: engine.SnapshotManagerCapabilities{StateMigrations: true},
		}, options, false)
	}()
	hang := time.After(*hangTimeout)
	for {
		select {
		case event, open := <-events:
			if !open {
				require.NotContains(s.t, fmt.Sprint(out.engineErr, out.diagnostics), "panic")
				return
			}
			if event.Type == engine.DiagEvent {
				if payload := event.Payload().(engine.DiagEventPayload); payload.Severity == diag.Error {
					out.diagnostics = append(out.diagnostics, payload.Message)
				}
			}
		case <-hang:
			// Under --continue-on-error, about one history in 500 hangs upstream's engine with its own manager alone.
			// It is that if no call is inside a manager and none has failed. The run is then compared up to there.
			both, compared := manager.(*pair)
			if !compared || !r.options.ContinueOnError || out.seen["engine hung"] > 0 || !both.idleAndWell() {
				s.t.Fatalf("the engine hangs with %+v\n%s", r.options, goroutines())
			}
			s.t.Log("upstream's engine hung, and was terminated")
			out.seen["engine hung"]++
			source.Terminate()
			hang = time.After(*hangTimeout)
		}
	}
}

// must is do, for a run that has no reason to fail.
func (s *testStack) must(r run) *outcome {
	s.t.Helper()
	out := s.do(r)
	require.NoError(s.t, out.engineErr, out.diagnostics)
	require.NoError(s.t, out.Integrity)
	return out
}

func goroutines() []byte {
	stacks := make([]byte, 1<<20)
	return stacks[:runtime.Stack(stacks, true)]
}
