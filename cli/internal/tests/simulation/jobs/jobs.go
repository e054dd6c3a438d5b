// Package jobs runs the CLI's commands in the test's own process, on stores in memory. It stands in for upstream's
// command layer and engine, and everything below those is the real code.
package jobs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend/backenderr"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/command"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

// The URLs of a world's two backends.
const (
	Main   = "mem://main"
	Mirror = "mem://mirror"
)

// Project holds every stack.
const Project = "app"

var ctx = context.Background()

// World is two backends.
type World struct {
	Stores map[string]store.Store
	// Folder holds a folder for each job's rescue files.
	Folder string

	started atomic.Int64
}

// NewWorld returns one with no stack.
func NewWorld(folder string) *World {
	return &World{Stores: map[string]store.Store{Main: memstore.New(), Mirror: memstore.New()}, Folder: folder}
}

type hook = func(url string, request intercept.Request) intercept.Reply

// Job is one process on a machine of its own. Each of its methods is one command.
type Job struct {
	*World
	ID string
	// URL is the backend that it is logged in to.
	URL      string
	Settings settings.Settings
	// Hook, which may be nil, answers each request.
	Hook hook

	// hook takes the place of Hook once KillAt has set it, which may be while a command runs.
	hook atomic.Pointer[hook]

	mu   sync.Mutex
	said strings.Builder
}

// Job starts one on the main backend.
func (w *World) Job() *Job {
	id := fmt.Sprint("job", w.started.Add(1))
	return &Job{World: w, ID: id, URL: Main, Settings: settings.Settings{
		LockLease: time.Minute, StoreTimeout: time.Minute, RescueDir: filepath.Join(w.Folder, id),
	}}
}

// At logs the job in to a backend.
func (j *Job) At(url string) *Job {
	j.URL = url
	return j
}

// Write takes what the job prints.
func (j *Job) Write(text []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.said.Write(text)
}

// Said returns its warnings and notices.
func (j *Job) Said() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.said.String()
}

// unsignalled is a process that gets no signal.
type unsignalled struct{}

func (unsignalled) Notify(chan<- os.Signal) func() { return func() {} }
func (unsignalled) HangUp()                        {}
func (unsignalled) Die(os.Signal)                  {}

func (j *Job) backend(url string, in *bridge.Invocation) *bridge.Backend {
	hooked := intercept.Wrap(j.Stores[url], func(_ context.Context, request intercept.Request) intercept.Reply {
		if killer := j.hook.Load(); killer != nil {
			return (*killer)(url, request)
		}
		if j.Hook == nil {
			return request.Send()
		}
		return j.Hook(url, request)
	})
	return bridge.New(bridge.Config{
		URL: url, LockID: j.ID, Invocation: in, Settings: j.Settings, Store: reliable.Wrap(hooked, reliable.Options{NoJitter: true}),
		Sink: diag.DefaultSink(j, j, diag.FormatOptions{Color: colors.Never}),
	})
}

// Run runs do as the command of a name, such as "stack remove", with that command's traits.
func (j *Job) Run(name, stack string, do func(*bridge.Stack) error) error {
	cmd := &cobra.Command{Use: "pulumi"}
	for word := range strings.FieldsSeq(name) {
		child := &cobra.Command{Use: word}
		cmd.AddCommand(child)
		cmd = child
	}
	in := bridge.NewInvocation(command.Of(cmd, nil), unsignalled{})
	in.Command = cmd.CommandPath()
	defer in.End()
	return do(j.backend(j.URL, in).Stack(Project, stack))
}

// selected is Run for a command that first requires its stack.
func (j *Job) selected(name, stack string, do func(*bridge.Stack) error) error {
	return j.Run(name, stack, func(s *bridge.Stack) error {
		exists, err := s.Select(ctx)
		if err == nil && !exists {
			err = backenderr.StackNotFoundError{StackName: stack}
		}
		if err != nil {
			return err
		}
		return do(s)
	})
}

func (j *Job) locked(name, stack string, do func(*bridge.Stack, *bridge.Locked) error) error {
	return j.selected(name, stack, func(s *bridge.Stack) error {
		locked, err := s.Lock(ctx)
		if err != nil {
			return err
		}
		defer locked.Unlock()
		return do(s, locked)
	})
}

// Try runs a test on a fake clock, in a world with the stack dev, whose updates have made a, b and c.
func Try(t *testing.T, test func(*testing.T, *World)) {
	t.Chdir(t.TempDir()) // Each version would otherwise look at this repository.
	synctest.Test(t, func(t *testing.T) {
		w := NewWorld(t.TempDir())
		Must(t, w.Job().Init("dev"))
		for _, id := range []string{"a", "b", "c"} {
			Must(t, w.Job().Up("dev", id, nil))
		}
		test(t, w)
	})
}

// Must requires that a command has worked, and lets time pass before the next.
func Must(t *testing.T, err error) {
	t.Helper()
	require.NoError(t, err)
	time.Sleep(2 * time.Minute)
}
