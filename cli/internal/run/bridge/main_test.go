package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/command"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

const stateKey = ".pulumi/stacks/app/dev.json"

var (
	ctx       = context.Background()
	errOutage = errors.New("connection refused")
	writer    = command.Traits{Locks: true, ReadsFirst: true}
)

// world is a store with one stack, which holds the resource "first", and a machine with a rescue folder.
type world struct {
	t       *testing.T
	store   store.Store
	folder  string
	started int
}

// inWorld runs a test on a fake clock, with slots and with streams.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	for name, open := range map[string]func(...memstore.Option) *memstore.Store{"slots": memstore.New, "stream": memstore.NewWithStreams} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{t: t, store: open(), folder: t.TempDir()}
				require.NoError(t, w.start(command.Traits{}).Create(ctx, fixture.State("first")))
				test(t, w)
			})
		})
	}
}

// job is one process. It is its own Process, terminal and network.
type job struct {
	*Stack
	t *testing.T
	// fault fails the requests that it returns an error for.
	fault atomic.Pointer[func(intercept.Request) error]

	mu       sync.Mutex
	output   strings.Builder
	listener chan<- os.Signal
	diedOf   os.Signal
}

func (w *world) start(traits command.Traits, changes ...func(*settings.Settings)) *job {
	w.started++
	j := &job{t: w.t}
	config := Config{
		URL: "mem://state", LockID: fmt.Sprint("job", w.started), Invocation: NewInvocation(traits, j),
		Settings: settings.Settings{LockLease: time.Minute, StoreTimeout: 10 * time.Minute, RescueDir: w.folder},
		Sink:     diag.DefaultSink(j, j, diag.FormatOptions{Color: colors.Never}),
		Store: reliable.Wrap(intercept.Wrap(w.store, func(_ context.Context, r intercept.Request) intercept.Reply {
			if fault := j.fault.Load(); fault != nil {
				if err := (*fault)(r); err != nil {
					return intercept.Reply{Err: err}
				}
			}
			return r.Send()
		}), reliable.Options{}),
	}
	for _, change := range changes {
		change(&config.Settings)
	}
	j.Stack = New(config).Stack("app", "dev")
	w.t.Cleanup(config.Invocation.End)
	return j
}

func waiting(s *settings.Settings) { s.LockTimeout = time.Hour }
func off(s *settings.Settings)     { s.OffBecause = "of the test" }

func (j *job) failWith(fault func(intercept.Request) error) { j.fault.Store(&fault) }
func (j *job) cutOff()                                      { j.failWith(func(intercept.Request) error { return errOutage }) }
func (j *job) reconnect()                                   { j.fault.Store(nil) }

func (j *job) deny(denied func(intercept.Request) bool) {
	j.failWith(func(r intercept.Request) error { return map[bool]error{true: store.ErrDenied}[denied(r)] })
}

func (j *job) Write(text []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.output.Write(text)
}

func (j *job) said() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.output.String()
}

func (j *job) Notify(c chan<- os.Signal) func() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.listener = c
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.listener = nil
	}
}

func (j *job) HangUp() { j.signal(syscall.SIGTERM) }

func (j *job) Die(sig os.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.diedOf = sig
}

func (j *job) death() os.Signal {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.diedOf
}

func (j *job) signal(sig os.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.listener == nil {
		j.diedOf = sig
	} else {
		j.listener <- sig
	}
}

// update stands in for the engine.
type update struct {
	t       *testing.T
	locked  *Locked
	run     Run
	manager SnapshotManager
}

func load(state *State) (*deploy.Snapshot, error) {
	snapshot, err := stack.DeserializeCheckpoint(ctx, nil, state.CheckpointV3)
	if err != nil {
		return nil, err
	}
	return snapshot, snapshot.VerifyIntegrity()
}

var anUpdate = RunSpec{Kind: apitype.UpdateUpdate, Load: load}

func (j *job) lock() *Locked {
	j.t.Helper()
	locked, err := j.Lock(ctx)
	require.NoError(j.t, err)
	return locked
}

func (j *job) begin() *update {
	j.t.Helper()
	locked := j.lock()
	run, err := locked.Begin(ctx, anUpdate)
	require.NoError(j.t, err)
	return &update{j.t, locked, run, run.SnapshotManager(nil)}
}

type registration struct{ deploy.RegisterResourceEvent }

// intend returns once the provider may be asked, and gives the function that records its answer.
func (u *update) intend(name string) (answer func() error, err error) {
	state := &pkgresource.State{URN: resource.NewURN("dev", "app", "", "a:b:C", name), Type: "a:b:C"}
	step := deploy.NewCreateStep(nil, registration{}, state)
	mutation, err := u.manager.BeginMutation(step)
	return func() error { return mutation.End(step, true) }, err
}

func (u *update) ask(name string) (answer func() error) {
	u.t.Helper()
	answer, err := u.intend(name)
	require.NoError(u.t, err)
	return answer
}

// end does as upstream's apply and its caller do.
func (u *update) end() error {
	defer u.locked.Unlock()
	if err := u.manager.Close(); err != nil {
		return err
	}
	_, err := u.run.Finish(backend.UpdateInfo{}, nil)
	return err
}

// later runs work beside the test, and returns where it will report.
func later(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	synctest.Wait()
	return done
}

func (w *world) keys(prefix string) (keys []string) {
	for key := range fixture.Dump(w.store, prefix) {
		keys = append(keys, key)
	}
	return keys
}

func (w *world) rescueFiles() []string {
	files, err := filepath.Glob(filepath.Join(w.folder, "*"))
	require.NoError(w.t, err)
	return files
}

// requireAtRest checks that the stack is clean and unlocked. A pending operation's name ends in a question mark.
func (w *world) requireAtRest(names ...string) {
	w.t.Helper()
	present, err := w.start(command.Traits{}).journal.Load(ctx)
	require.NoError(w.t, err)
	require.Nil(w.t, present.Guard())
	got, err := fixture.Names(present.Checkpoint.Body)
	require.NoError(w.t, err)
	require.ElementsMatch(w.t, names, got)
	require.Empty(w.t, w.keys(".pulumi/locks/"))
	require.Empty(w.t, w.rescueFiles())
}
