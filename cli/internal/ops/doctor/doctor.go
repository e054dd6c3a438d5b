// Package doctor tries on a store all that an update will ask of it, and says what would fail and what cures that.
// It works on scratch keys that no CLI takes for a stack, a lock or a journal, and removes them.
package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

// Patient is an open store.
type Patient struct {
	// URL is the backend's, after upstream's normalisation.
	URL *url.URL
	// Service is the whole bucket, table or folder, with no retries, and Prefix is the backend's part of it.
	Service store.Store
	Prefix  string
	// Folder is where a store of files keeps them, and otherwise "".
	Folder string
}

// Options are all optional.
type Options struct {
	// ReadOnly makes no request that could change anything.
	ReadOnly bool
	// Project and Stack put the scratch keys where a role that is held to that project, or stack, may write.
	Project, Stack string
	// NoBackups says that updates write no backups.
	NoBackups bool
}

// examination is the state of one call of [Examine].
type examination struct {
	Patient
	Options
	store *reliable.Store
	// scratch names this examination's folder under each prefix.
	scratch string

	mu sync.Mutex
	// written holds every key that may exist.
	written map[string]bool
}

// Examine ends early if ctx does, and still removes its keys.
func Examine(ctx context.Context, patient Patient, options Options) *Report {
	e := &examination{
		Patient: patient, Options: options, store: patient.connect(),
		scratch: "~doctor-" + strings.ToLower(rand.Text()[:12]), written: map[string]bool{},
	}
	report := &Report{URL: patient.location(), readOnly: options.ReadOnly}
	layout := e.readLayout(ctx)
	report.Checks = append([]Check{layout}, e.noteNewTable()...)
	if layout.Result != Failed {
		areas := e.areas()
		defer e.noteNewFolders(areas)()
		e.examine(ctx, areas, report)
		report.LeftBehind = e.removeScratch(context.WithoutCancel(ctx))
		report.mayBeNarrow = e.mayBeHeldToAStack(areas)
	}
	report.conclude()
	return report
}

// connect retries only for as long as a store may throttle, and does not retry a refusal.
func (p Patient) connect() *reliable.Store {
	options := reliable.Options{Budget: 5 * time.Second, MaxBackoff: 300 * time.Millisecond}
	return reliable.Wrap(store.Prefixed(p.Service, p.Prefix), options).Optional()
}

// location leaves out the user and the query, either of which can hold a credential.
func (p Patient) location() string {
	return (&url.URL{Scheme: p.URL.Scheme, Host: p.URL.Host, Path: p.URL.Path}).String()
}

func (e *examination) examine(ctx context.Context, areas []*area, report *Report) {
	sideBySide(areas, func(a *area) { e.tryRights(ctx, a) })

	var behaviour []Check
	var bench *workbench
	if at := slices.IndexFunc(areas, (*area).grantsAll); at >= 0 {
		bench = &workbench{examination: e, folder: areas[at].folder, sample: areas[at].key}
		behaviour, report.Latency = bench.tryBehaviour(ctx)
	} else {
		behaviour, report.Latency = e.observe(ctx)
	}
	sideBySide(areas, func(a *area) { e.finishRights(ctx, a, bench) })
	for _, a := range areas {
		report.Checks = append(report.Checks, e.rightsChecks(a)...)
		if a.name == keys.Stacks {
			report.Checks = append(report.Checks, e.tryTags(ctx, a)...)
		}
	}
	report.Checks = append(report.Checks, behaviour...)
}

// willWrite notes a key for removal, before a request that may make it.
func (e *examination) willWrite(key string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.written[key] = true
	return key
}

func (e *examination) remove(ctx context.Context, keys ...string) error {
	err := e.store.Delete(ctx, keys...)
	if err == nil {
		e.forget(keys...)
	}
	return err
}

func (e *examination) forget(keys ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, key := range keys {
		delete(e.written, key)
	}
}

// removeScratch returns the keys that it could not remove.
func (e *examination) removeScratch(ctx context.Context) []string {
	sideBySide(slices.Collect(maps.Keys(e.written)), func(key string) { _ = e.remove(ctx, key) })
	return append([]string{}, slices.Sorted(maps.Keys(e.written))...)
}

func (e *examination) project() string { return cmp.Or(e.Project, "pulumi-doctor") }

func sideBySide[T any](items []T, do func(T)) {
	var group sync.WaitGroup
	for _, item := range items {
		group.Go(func() { do(item) })
	}
	group.Wait()
}

func newContent() []byte {
	return []byte(`{"writtenBy": "pulumi state doctor", "nonce": "` + rand.Text() + `"}`)
}
