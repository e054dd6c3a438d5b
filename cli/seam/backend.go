package seam

import (
	"context"
	"sync/atomic"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/references"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
)

// Backend is the fork's half of a DIY backend. Upstream names a stack afresh in each call, so each method finds the
// state that the stack is in, locked or not, and calls the bridge's type for it.
type Backend struct {
	config bridge.Config
	// folder holds .pulumi/, and is empty unless the backend is file://.
	folder string
	// bridge is nil until Configure.
	bridge *bridge.Backend
	// team is set if a project's rule has chosen this backend.
	team *team.Team
	// hasPreviewed and hasNamedConsumers are what this command has done so far.
	hasPreviewed, hasNamedConsumers atomic.Bool
}

// Run is a pass of the engine that has begun.
type Run struct {
	bridge.Run
	// References is the engine's way to other stacks.
	References deploy.BackendClient
}

// Configure reads the settings, and takes those that upstream has worked out. It comes before any request.
func (b *Backend) Configure(sink diag.Sink, e env.Env, lockID string, compression encoding.Compression) (err error) {
	b.config.Sink, b.config.LockID = sink, lockID
	b.config.Parallel = max(e.GetInt(env.DIYBackendParallel), 0)
	b.config.Options = head.Options{
		Compression:       compression,
		RetainCheckpoints: e.GetBool(env.DIYBackendRetainCheckpoints),
		DisableBackups:    e.GetBool(env.DIYBackendDisableCheckpointBackups),
	}
	if b.config.Settings, err = settings.Load(); err != nil {
		return err
	}
	if s := &b.config.Settings; s.Journaling() && b.folder != "" {
		if kept := layout.Outlasting(b.folder); kept != "" {
			s.OffBecause = kept + " is a volume or a link, and the journal's folder is not"
			s.OffWarning = "journaling is off, because " + s.OffBecause + ". A journal there might not last as the checkpoint " +
				"does, so each step is saved in the checkpoint, as upstream Pulumi does it. " + layout.OutlastingCure
		}
	}
	b.bridge = bridge.New(b.config)
	return nil
}

// Bridge is for the commands in statecmd.
func (b *Backend) Bridge() *bridge.Backend { return b.bridge }

// Handles is false for a stack of the legacy layout, which is left to upstream, and in a backend that upstream's
// tests have put together by hand.
func (b *Backend) Handles(ref backend.StackReference) bool {
	_, hasProject := ref.Project()
	return b != nil && hasProject
}

// Writes reports whether Write and Remove take the place of upstream's own code for a stack.
func (b *Backend) Writes(ref backend.StackReference) bool {
	if !b.Handles(ref) {
		return false
	}
	// A rename to a name that no stack may have is refused with journaling off too.
	s := b.stack(ref)
	return b.config.Settings.Journaling() || !s.HasOwnFolders() && s.Held() == nil
}

func (b *Backend) stack(ref backend.StackReference) *bridge.Stack {
	name := layoutOf(ref)
	return b.bridge.Stack(name.Project, name.Name)
}

// Select is Find for a stack that a command has named. It may take the lock: see [bridge.Stack.Select].
func (b *Backend) Select(ctx context.Context, ref backend.StackReference, notFound error) error {
	s := b.stack(ref)
	if s.Held() != nil {
		_, err := b.Find(ctx, ref, notFound)
		return err
	}
	s.WarnOfOverride()
	var consumers func() ([]keys.Layout, error)
	if b.bridge.Invocation.Traits().NamesConsumers && !b.bridge.Invocation.HasStartedEngine() && !b.hasNamedConsumers.Swap(true) {
		consumers = parallel.Start(func() ([]keys.Layout, error) { return references.SeenConsumers(ctx, b.teamOf(nil), s.Layout), nil })
	}
	exists, err := s.Select(ctx)
	if err == nil && !exists {
		return notFound
	}
	if err == nil && consumers != nil {
		if seen, _ := consumers(); len(seen) > 0 {
			s.Warn(report.Consumers(s.Layout, seen))
		}
	}
	return err
}

// reader is what a stack can do with or without its lock.
type reader interface {
	Find(context.Context) (key string, exists bool, err error)
	Read(context.Context) (*bridge.State, error)
}

func (b *Backend) reader(ref backend.StackReference) reader {
	if locked := b.stack(ref).Held(); locked != nil {
		return locked
	}
	return b.stack(ref)
}

// Find returns the checkpoint's key, with notFound if the store has said that there is none.
func (b *Backend) Find(ctx context.Context, ref backend.StackReference, notFound error) (string, error) {
	key, exists, err := b.reader(ref).Find(ctx)
	if err == nil && !exists {
		err = notFound
	}
	return key, err
}

// KnownPath returns the checkpoint's key if that needs no request.
func (b *Backend) KnownPath(ctx context.Context, ref backend.StackReference) (string, bool) {
	if !b.Handles(ref) || !b.config.Settings.Journaling() || b.stack(ref).Held() == nil {
		return "", false
	}
	key, _, err := b.reader(ref).Find(ctx)
	return key, err == nil
}

// loading is the state that Begin has asked upstream to load.
type loading struct {
	stack *bridge.Stack
	state *bridge.State
}

type loadingKey struct{}

// Read returns the last clean state, with its version and features.
func (b *Backend) Read(ctx context.Context, ref backend.StackReference) (*apitype.CheckpointV3, int, []string, error) {
	if given, ok := ctx.Value(loadingKey{}).(loading); ok && given.stack == b.stack(ref) {
		return unpack(given.state, nil)
	}
	return unpack(b.reader(ref).Read(ctx))
}

func unpack(state *bridge.State, err error) (*apitype.CheckpointV3, int, []string, error) {
	if err != nil {
		return nil, 0, nil, err
	}
	return state.CheckpointV3, state.Version, state.Features, nil
}

// Lock takes the stack's lock, and recovers an unfinished update. See also [Overwriting].
func (b *Backend) Lock(ctx context.Context, ref backend.StackReference) error {
	// Upstream's commands that only look come here when a person takes their offer to create a stack.
	b.config.Store.SetReadOnly(false)
	b.stack(ref).WarnOfOverride()
	if next, ok := ctx.Value(overwritingKey{}).(*apitype.UntypedDeployment); ok {
		_, err := b.stack(ref).LockToOverwrite(ctx, next)
		return err
	}
	_, err := b.stack(ref).LockPastCreators(ctx)
	return err
}

// Unlock releases the lock, even after a signal.
func (b *Backend) Unlock(ref backend.StackReference) {
	if locked := b.stack(ref).Held(); locked != nil {
		locked.Unlock()
	}
}

// Write replaces the whole state with a conditional write, and returns the keys of the .bak and the checkpoint.
// Without the lock it can only create the stack.
func (b *Backend) Write(
	ctx context.Context, ref backend.StackReference, state *apitype.VersionedCheckpoint,
) (bak, key string, err error) {
	s, next := b.stack(ref), checkpoint.Serialized(state)
	if locked := s.Held(); locked != nil {
		key, err = locked.Write(next)
	} else {
		key, err = s.Versions().DefaultKey(), s.Create(ctx, next)
	}
	return key + keys.Bak, key, err
}

// Enclose is a quick way from a deployment to its checkpoint. It returns nil if upstream's way is needed.
func Enclose(ref backend.StackReference, deployment *apitype.UntypedDeployment) *apitype.VersionedCheckpoint {
	return checkpoint.Enclose(ref.FullyQualifiedName(), deployment)
}

// Remove deletes the checkpoint of a stack that is locked, unless it has changed since it was read.
func (b *Backend) Remove(ref backend.StackReference, withBackups bool) error {
	locked := b.stack(ref).Held()
	if locked == nil {
		return errNotLocked
	}
	return locked.Remove(withBackups)
}

// Reword gives an event of the engine as it is to be shown.
func (b *Backend) Reword(ref backend.StackReference, event engine.Event) engine.Event {
	if !b.Handles(ref) {
		return event
	}
	return b.stack(ref).Reword(event)
}

// Begin begins a pass of the engine, and returns what load gave. load must read with the context that it is given.
func (b *Backend) Begin(
	ctx context.Context, own backend.Backend, ref backend.StackReference, kind apitype.UpdateKind, op backend.UpdateOperation, dryRun bool,
	load func(context.Context) (engine.UpdateInfo, error),
) (update engine.UpdateInfo, run Run, err error) {
	s := b.stack(ref)
	spec := bridge.RunSpec{Kind: kind, Operation: op, DryRun: dryRun}
	client := &references.Client{Team: b.teamOf(own), Consumer: s, Secrets: op.SecretsProvider}
	run.References = client
	isFirstLook := !b.hasPreviewed.Swap(true) && !dryRun && kind == apitype.UpdateUpdate
	spec.Load = func(state *bridge.State) (*deploy.Snapshot, error) {
		var err error
		if update, err = load(context.WithValue(ctx, loadingKey{}, loading{s, state})); err != nil {
			return nil, err
		}
		// What is being destroyed is given no value.
		if update.Target.Snapshot != nil && kind != apitype.DestroyUpdate {
			client.Remember(update.Target.Snapshot)
		}
		if isFirstLook {
			err = client.CheckAhead(ctx)
		}
		return update.Target.Snapshot, err
	}
	switch locked := s.Held(); {
	case locked != nil:
		run.Run, err = locked.Begin(ctx, spec)
	case dryRun || kind == apitype.PreviewUpdate:
		run.Run, err = s.Preview(ctx, spec)
	default:
		err = errNotLocked
	}
	return update, run, err
}
