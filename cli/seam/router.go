package seam

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	sdkDisplay "github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	pkgWorkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/routes"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

// router is the backend of a project that says where each stack lives. It gives out the stacks of real backends, and
// hands each call about one to its own. The rest go to a hollow backend, which has no stacks.
type router struct {
	backend.Backend
	team *team.Team
}

func layoutOf(ref backend.StackReference) keys.Layout {
	project, _ := ref.Project()
	return keys.Layout{Project: string(project), Name: ref.Name().String()}
}

func (r *router) Seam() *Backend { return Of(r.Backend) }

// URLWithPassword is the key of the selected stack.
func (r *router) URLWithPassword() string { return r.team.Map.URL }

// URL is that of the stack that the command names or has selected.
func (r *router) URL() string {
	if route, err := r.current(); err == nil {
		return HidePassword(route.Backend)
	}
	return HidePassword(r.team.Map.URL)
}

func (r *router) current() (routes.Route, error) {
	name := cmp.Or(r.team.Only.Invocation.Stack, os.Getenv("PULUMI_STACK"))
	if local, err := pkgWorkspace.Instance.New(""); name == "" && err == nil {
		name, _ = local.Settings().StackForBackend(r.team.Map.URL)
	}
	if name == "" {
		return routes.Route{}, errors.New("no stack is selected")
	}
	return r.team.Map.Route(keys.Named(name, r.team.Map.Project))
}

// of returns a stack's backend, with a reference that belongs to that.
func (r *router) of(ctx context.Context, ref backend.StackReference, use team.Use) (backend.Backend, backend.StackReference, error) {
	stopped := parallel.Start(func() (bool, error) {
		if use == team.Create || r.team.Only.Invocation.Traits().Locks {
			r.team.StopUpstream(ctx)
		}
		return true, nil
	})
	defer stopped() //nolint:errcheck // It has no error.
	b, err := r.team.BackendOf(ctx, layoutOf(ref), use)
	if err != nil {
		return nil, nil, terminal.Error(err)
	}
	ref, err = b.Upstream.ParseStackReference(string(ref.FullyQualifiedName()))
	return b.Upstream, ref, err
}

func (r *router) GetStack(ctx context.Context, ref backend.StackReference) (backend.Stack, error) {
	b, ref, err := r.of(ctx, ref, team.Work)
	if err != nil {
		return nil, store.Ignore(err, team.ErrNoBackend)
	}
	return b.GetStack(ctx, ref)
}

func (r *router) CreateStack(
	ctx context.Context, ref backend.StackReference, root string, first *apitype.UntypedDeployment, options *backend.CreateStackOptions,
) (backend.Stack, error) {
	b, ref, err := r.of(ctx, ref, team.Create)
	if err != nil {
		return nil, err
	}
	return b.CreateStack(ctx, ref, root, first, options)
}

func (r *router) GetHistory(ctx context.Context, ref backend.StackReference, pageSize, page int) ([]backend.UpdateInfo, error) {
	b, ref, err := r.of(ctx, ref, team.Work)
	if err != nil {
		return nil, err
	}
	return b.GetHistory(ctx, ref, pageSize, page)
}

func (r *router) CancelCurrentUpdate(ctx context.Context, ref backend.StackReference) error {
	b, ref, err := r.of(ctx, ref, team.Work)
	if err != nil {
		return err
	}
	return b.CancelCurrentUpdate(ctx, ref)
}

// gather joins the lists of all backends, without the stacks that belong in another.
func gather[Row any](
	ctx context.Context, r *router, list func(backend.Backend) ([]Row, backend.ContinuationToken, error), name func(Row) backend.StackReference,
) (all []Row, _ backend.ContinuationToken, err error) {
	var mu sync.Mutex
	skipped, err := r.team.Each(ctx, team.Look, func(b team.Backend) error {
		rows, _, err := list(b.Upstream)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, slices.DeleteFunc(rows, func(row Row) bool { return !r.team.Belongs(layoutOf(name(row)), b) })...)
		return err
	})
	for _, why := range skipped {
		r.team.Warn(why.Error())
	}
	return all, nil, err
}

func (r *router) ListStacks(
	ctx context.Context, filter backend.ListStacksFilter, _ backend.ContinuationToken,
) ([]backend.StackSummary, backend.ContinuationToken, error) {
	return gather(ctx, r, func(b backend.Backend) ([]backend.StackSummary, backend.ContinuationToken, error) {
		return b.ListStacks(ctx, filter, nil)
	}, backend.StackSummary.Name)
}

func (r *router) ListStackNames(
	ctx context.Context, filter backend.ListStackNamesFilter, _ backend.ContinuationToken,
) ([]backend.StackReference, backend.ContinuationToken, error) {
	return gather(ctx, r, func(b backend.Backend) ([]backend.StackReference, backend.ContinuationToken, error) {
		return b.ListStackNames(ctx, filter, nil)
	}, func(ref backend.StackReference) backend.StackReference { return ref })
}

func (r *router) DoesProjectExist(ctx context.Context, _, project string) (bool, error) {
	refs, _, err := r.ListStackNames(ctx, backend.ListStackNamesFilter{Project: &project}, nil)
	return len(refs) > 0, err
}

func (*router) RemoveStack(ctx context.Context, s backend.Stack, force, removeBackups bool) (bool, error) {
	return s.Backend().RemoveStack(ctx, s, force, removeBackups)
}

func (*router) RenameStack(ctx context.Context, s backend.Stack, name tokens.QName) (backend.StackReference, error) {
	return s.Backend().RenameStack(ctx, s, name)
}

func (*router) Preview(
	ctx context.Context, s backend.Stack, op backend.UpdateOperation, events chan<- engine.Event,
) (*deploy.Plan, sdkDisplay.ResourceChanges, error) {
	return s.Backend().Preview(ctx, s, op, events)
}

func (*router) Update(ctx context.Context, s backend.Stack, op backend.UpdateOperation, events chan<- engine.Event) (sdkDisplay.ResourceChanges, error) {
	return s.Backend().Update(ctx, s, op, events)
}

func (*router) Import(
	ctx context.Context, s backend.Stack, op backend.UpdateOperation, imports []deploy.Import,
) (sdkDisplay.ResourceChanges, *deploy.Snapshot, error) {
	return s.Backend().Import(ctx, s, op, imports)
}

func (*router) Refresh(ctx context.Context, s backend.Stack, op backend.UpdateOperation) (sdkDisplay.ResourceChanges, error) {
	return s.Backend().Refresh(ctx, s, op)
}

func (*router) Destroy(ctx context.Context, s backend.Stack, op backend.UpdateOperation) (sdkDisplay.ResourceChanges, error) {
	return s.Backend().Destroy(ctx, s, op)
}

func (*router) GetLatestConfiguration(ctx context.Context, s backend.Stack) (backend.LatestConfiguration, error) {
	return s.Backend().GetLatestConfiguration(ctx, s)
}

func (*router) UpdateStackTags(ctx context.Context, s backend.Stack, tags map[apitype.StackTagName]string) error {
	return s.Backend().UpdateStackTags(ctx, s, tags)
}

func (*router) ExportDeployment(ctx context.Context, s backend.Stack) (*apitype.UntypedDeployment, error) {
	return s.Backend().ExportDeployment(ctx, s)
}

func (*router) ImportDeployment(ctx context.Context, s backend.Stack, deployment *apitype.UntypedDeployment) error {
	return s.Backend().ImportDeployment(ctx, s, deployment)
}
