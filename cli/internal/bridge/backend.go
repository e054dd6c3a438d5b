// Package bridge makes the decisions behind the seams in upstream's DIY backend: when to lock, recover, journal
// or refuse. Package seam is its public face.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/asbucket"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/connect"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/terminal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Backend is the fork's half of one DIY backend. A nil Backend has no stacks.
type Backend struct {
	store    *reliable.Store
	url      string
	settings settings.Settings

	sink    diag.Sink
	lockID  string
	options journal.Options

	// engineStarted is set once a program may be reading other stacks, which must never be recovered for that.
	engineStarted atomic.Bool
	// signalled is set once a signal was held off for a lock's sake. The command may take no further lock.
	signalled atomic.Bool

	mu     sync.Mutex
	stacks map[tokens.QName]*Stack
}

// Open connects to a store. All of upstream's own requests go through the bucket that it returns, with the
// URL's prefix applied, so they get the same deadlines and honest errors as the journal's.
func Open(ctx context.Context, mux *blob.URLMux, url string) (*Backend, *blob.Bucket, error) {
	connection, err := connect.Open(ctx, mux, url)
	if err != nil {
		return nil, nil, err
	}
	b := &Backend{store: connection.Store, url: url, stacks: map[tokens.QName]*Stack{}}
	return b, asbucket.New(connection.Store, connection.Signer), nil
}

// Configure reads the settings, and takes those that upstream has worked out.
func (b *Backend) Configure(sink diag.Sink, e env.Env, lockID string, compression encoding.Compression) (err error) {
	b.sink, b.lockID = sink, lockID
	b.options = journal.Options{
		Compression:       compression,
		RetainCheckpoints: e.GetBool(env.DIYBackendRetainCheckpoints),
		DisableBackups:    e.GetBool(env.DIYBackendDisableCheckpointBackups),
	}
	b.settings, err = settings.Load()
	return err
}

// Of returns the fork's half of a backend, or nil if that is not a DIY backend.
func Of(b backend.Backend) *Backend {
	if diy, ok := b.(interface{ Seam() *Backend }); ok {
		return diy.Seam()
	}
	return nil
}

// Describe says whether journaling is on, and if not, why. It is empty for a nil Backend.
func (b *Backend) Describe() string {
	switch {
	case b == nil:
		return ""
	case b.settings.Journaling():
		return "on"
	default:
		return "off (" + b.settings.OffBecause + ")"
	}
}

// Stack returns the fork's half of a stack. It is nil for a stack of the legacy layout, which is left to upstream.
func (b *Backend) Stack(ref backend.StackReference) *Stack {
	if b == nil {
		return nil
	}
	project, ok := ref.Project()
	if !ok {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	name := ref.FullyQualifiedName()
	if b.stacks[name] == nil {
		b.stacks[name] = b.newStack(string(project), ref.Name().String())
	}
	return b.stacks[name]
}

func (b *Backend) newStack(project, name string) *Stack {
	s := &Stack{backend: b}
	s.Journal = &journal.Stack{Store: b.store, Project: project, Name: name, Options: b.options, Warn: b.warn}
	s.lock = lease.Lock{
		Store:   b.store,
		Key:     path.Join(".pulumi/locks", string(s.Journal.FullName()), b.lockID+".json"),
		Timeout: b.settings.LockTimeout,
		Locate:  b.locate,
		Notify:  func(message string) { b.sink.Infoerrf(diag.RawMessage("", message)) },
	}
	if b.settings.Journaling() {
		s.lock.Lease = b.settings.LockLease
	}
	return s
}

func (b *Backend) warn(message string) {
	b.sink.Warningf(diag.RawMessage("", terminal.Lines(strings.TrimSpace(message))))
}

// locate gives a key's URL without the user and the query, either of which can hold a credential.
func (b *Backend) locate(key string) string {
	u, err := url.Parse(b.url)
	if err != nil {
		return key
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: path.Join("/", u.Path, key)}).String()
}

// advise adds the way out to the error of a store that cannot hold a journal.
func advise(err error) error {
	if errors.Is(err, wal.ErrNoConditions) || errors.Is(err, store.ErrUnsupported) {
		return fmt.Errorf("%w\nJournaling needs conditional writes. No resource was changed. "+
			"Set %s=false to use this store as upstream Pulumi does", err, settings.JournalingVar)
	}
	return err
}
