package bridge

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/command"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/rescue"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/password"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// Config is what a Backend is made of.
type Config struct {
	Store *reliable.Store
	URL   string
	// Given is the URL as a project's rule has it, before upstream has normalised it.
	Given      string
	Settings   settings.Settings
	Options    head.Options
	Invocation *Invocation
	Sink       diag.Sink
	// LockID names this backend's lock files.
	LockID string
	// Parallel bounds the stacks that are read at once, if it is not zero.
	Parallel int
}

// Backend is the fork's half of one DIY backend.
type Backend struct {
	Config
	// EachBackend visits all of a project's backends that can be reached, this one too. It is nil if there is only this.
	EachBackend func(context.Context, func(*Backend) error) error

	listed         atomic.Pointer[[]store.Entry]
	skippedProject atomic.Bool

	mu     sync.Mutex
	stacks map[string]*Stack
}

// New makes no request.
func New(config Config) *Backend {
	b := &Backend{Config: config, stacks: map[string]*Stack{}}
	b.Store.SetReadOnly(b.Invocation.traits.OnlyLooks)
	b.Options.JournalingOff = !b.Settings.Journaling()
	if b.Invocation.traits.Locks && b.Settings.LockTimeout > 0 {
		// A job that was told to wait for the lock also waits for the store.
		b.Store.Persevere(b.patience(max(b.Settings.LockTimeout, lease.Comeback), settings.LockTimeoutVar, nil))
	}
	if b.Invocation.traits.Locks && b.Settings.OffWarning != "" {
		b.warnOnce(b.Settings.OffWarning)
	}
	return b
}

// Quietly is the same backend with no retries and no warnings, for a look that a command can do without.
func (b *Backend) Quietly() *Backend {
	same := &Backend{Config: b.Config, stacks: map[string]*Stack{}}
	same.Store, same.Sink, same.Invocation = b.Store.Once(), quiet, NewInvocation(command.Traits{OnlyLooks: true}, b.Invocation.process)
	return same
}

var quiet = diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})

// Describe says whether journaling is on, and if not, why.
func (b *Backend) Describe() string {
	if b.Settings.Journaling() {
		return "on"
	}
	return "off (" + b.Settings.OffBecause + ")"
}

// Stack returns a stack, which need not exist.
func (b *Backend) Stack(project, name string) *Stack {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := strings.Join([]string{b.URL, project, name}, "\n")
	if b.stacks[id] == nil {
		b.stacks[id] = b.newStack(id, project, name)
	}
	return b.stacks[id]
}

func (b *Backend) newStack(id, project, name string) *Stack {
	s := &Stack{Layout: keys.Layout{Project: project, Name: name}, backend: b, id: id}
	s.journal = journal.New(head.Stack{Layout: s.Layout, Store: b.Store, OptionalStore: b.Store.Optional(), Options: b.Options, Warn: b.warn})
	if b.Invocation.traits.Edits {
		s.journal.Recent = &atomic.Pointer[head.Head]{}
	}
	s.journal.Surroundings = b.surroundings(project, name)
	s.shelf = rescue.Shelf{Stack: s.Layout, Backend: b.Address(), Folders: rescue.Folders(b.Settings.RescueDir)}
	s.journal.FindRescued = s.shelf.Find
	s.lock = lease.Lock{
		Store: b.Store, Once: b.Store.Once(), Failures: b.Store.Failures,
		Key:     path.Join(keys.Locks, string(s.FullName()), b.LockID+".json"),
		Timeout: b.Settings.LockTimeout, TimeoutSetting: settings.LockTimeoutVar,
		Locate: b.locate, Notify: b.inform, Persevere: b.persevere,
		Glance: s.glance, Passes: b.passes, OnHold: advice.OnHold(s.Layout),
	}
	if b.Settings.Journaling() {
		s.lock.Lease = b.Settings.LockLease
	}
	return s
}

// persevere waits out failures for a process that has written its lock, until end is called.
func (b *Backend) persevere(witness func(context.Context) error) (end func()) {
	return b.Store.Persevere(b.patience(b.Settings.StoreTimeout, settings.StoreTimeoutVar, witness))
}

// patience waits for a failing store, and says so. setting is the variable that limit comes from.
func (b *Backend) patience(limit time.Duration, setting string, witness func(context.Context) error) reliable.Patience {
	stop := "Ctrl-C"
	if !b.Settings.Journaling() {
		stop += " twice" // Upstream's own retries go on after the first.
	}
	return reliable.Patience{
		Limit: limit, Setting: setting, Witness: witness,
		Paused: func(cause error, left time.Duration) {
			b.inform(fmt.Sprintf("The state store is failing, so this command is paused for up to %s more (%s); "+
				"press %s to stop. The error: %s", left.Round(time.Second), setting, stop, terminal.Text(cause.Error())))
		},
		Resumed: func(after time.Duration) {
			b.inform(fmt.Sprintf("The state store is back after %s.", after.Round(time.Second)))
		},
	}
}

func (b *Backend) inform(message string) {
	if !b.Invocation.screen.show(message) {
		b.Sink.Infoerrf(diag.RawMessage("", message))
	}
}

func (b *Backend) warn(message string) {
	if message = terminal.Lines(strings.TrimSpace(message)); !b.Invocation.screen.show("warning: " + message) {
		b.Sink.Warningf(diag.RawMessage("", message))
	}
}

// Warn tells the person, once, of trouble that does not stop the command.
func (b *Backend) Warn(message string) { b.warnOnce(message) }

func (b *Backend) warnOnce(message string) {
	if b.Invocation.isFirstTime(message) {
		b.warn(message)
	}
}

// WarnOfAbsence tells a command that only looks that it has found nothing at all.
func (b *Backend) WarnOfAbsence() {
	b.warnOnce("there is no backend at " + b.locate("") + ". Check the URL; `pulumi login` creates one.")
}

// CreatesNoBackend reports whether the running command has no use for a backend that is not there.
func (b *Backend) CreatesNoBackend() bool {
	return b.Invocation.traits.OnlyLooks || b.Invocation.traits.Prunes
}

// Address is the URL as it may be stored.
func (b *Backend) Address() string { return password.Strip(b.URL) }

// locate gives a key's URL without the user and the query, either of which can hold a credential.
func (b *Backend) locate(key string) string {
	u, err := url.Parse(b.URL)
	if err != nil {
		return key
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: path.Join("/", u.Path, key)}).String()
}
