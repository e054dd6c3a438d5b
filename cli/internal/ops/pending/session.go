package pending

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/blang/semver"
	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// startTimeout allows for downloading a plugin.
const startTimeout = 5 * time.Minute

var errNoProvider = errors.New("its provider is no longer in the state, so only an update that asks for it can look for it")

// Setting is where providers run.
type Setting struct {
	// Project is the one in Root. With none, they run in the current folder.
	Project *workspace.Project
	Root    string
	// Wait is how long a cloud is given to show a resource, before that is taken to be absent.
	Wait time.Duration
}

// Session is a decrypted state, which it never changes, and its providers, which start when they are first needed.
type Session struct {
	snapshot *deploy.Snapshot
	plugins  *host
	wait     time.Duration
	started  sync.Map
}

// Look runs a session over a snapshot.
func Look(ctx context.Context, snapshot *deploy.Snapshot, setting Setting, look func(*Session) ([]Finding, error)) ([]Finding, error) {
	plugins, err := newHost(ctx, setting.Project, setting.Root)
	if err != nil {
		return nil, err
	}
	defer plugins.Close()
	return look(&Session{snapshot: snapshot, plugins: plugins, wait: setting.Wait})
}

// Edit returns a deployment with what look finds applied, or nil if that changes nothing.
func Edit(
	ctx context.Context, deployment *apitype.DeploymentV3, keys secrets.Provider, setting Setting, look func(*Session) ([]Finding, error),
) (*apitype.TypedDeployment, error) {
	snapshot, err := stack.DeserializeDeploymentV3(ctx, *deployment, keys)
	if err != nil {
		return nil, fmt.Errorf("providers need the stack's secrets, which could not be read: %w", err)
	}
	findings, err := Look(ctx, snapshot, setting, look)
	if err != nil {
		return nil, err
	}
	if changed, err := Apply(snapshot, findings); !changed {
		return nil, err
	}
	var state apitype.TypedDeployment
	state.Deployment, state.Version, state.Features, err = stack.SerializeDeploymentWithMetadata(ctx, snapshot, false)
	return &state, err
}

// providerOf returns the provider that an operation records, even if that has left the state. Where there is no copy
// of it either, one that an update has made in its place will do.
func providerOf(state *search.State, resources []*search.State) *search.State {
	recorded, err := providers.ParseReference(state.Provider)
	if found := search.RecordedProvider(state.Provider, resources); found != nil || err != nil {
		return found
	}
	if kept := state.Outputs[intent.ProviderKey]; kept.IsObject() {
		return &search.State{
			URN: recorded.URN(), Type: recorded.URN().Type(), ID: recorded.ID(), Custom: true, Inputs: kept.ObjectValue(), Outputs: kept.ObjectValue(),
		}
	}
	for _, other := range resources {
		areDefaults := other.Type == recorded.URN().Type() && providers.IsDefaultProvider(other.URN) && providers.IsDefaultProvider(recorded.URN())
		if !other.Delete && (other.URN == recorded.URN() || areDefaults) {
			return other
		}
	}
	return nil
}

// reach is a started provider, with what the stack has of it.
type reach struct {
	*search.Cloud
	held search.Holdings
}

func (s *Session) reach(ctx context.Context, state *search.State) (reach, error) {
	recorded := providerOf(state, s.snapshot.Resources)
	if recorded == nil {
		return reach{}, errNoProvider
	}
	start, _ := s.started.LoadOrStore(recorded.ID, sync.OnceValues(func() (reach, error) {
		provider, err := search.Within(ctx, startTimeout, func(ctx context.Context) (plugin.Provider, error) { return s.start(ctx, recorded) })
		if err != nil {
			return reach{}, fmt.Errorf("its provider did not start: %w", search.Redact(err, recorded.Inputs))
		}
		existing := slices.Clone(s.snapshot.Resources)
		for _, op := range s.snapshot.PendingOperations {
			if subject := search.SubjectOf(op, s.snapshot.Resources); op.Type == pkgresource.OperationTypeDeleting {
				existing = slices.DeleteFunc(existing, func(state *search.State) bool { return state == subject })
			}
		}
		serves := func(reference string) bool { return strings.HasSuffix(reference, "::"+string(recorded.ID)) }
		held := search.NewHoldings(existing, serves)
		return reach{search.New(provider, recorded.Inputs, held), held}, nil
	}))
	return start.(func() (reach, error))()
}

// start also teaches the provider the extension packages that its pending operations belong to.
func (s *Session) start(ctx context.Context, recorded *search.State) (plugin.Provider, error) {
	provider, err := s.plugins.Start(ctx, recorded)
	for ref, extension := range s.snapshot.Extensions {
		if err != nil || !slices.ContainsFunc(s.snapshot.PendingOperations, func(op pkgresource.Operation) bool {
			return op.Resource.ExtensionRef == ref && op.Resource.Provider == search.ReferenceTo(recorded)
		}) {
			continue
		}
		var version semver.Version
		if version, err = semver.Parse(extension.Version); err == nil {
			_, err = provider.Parameterize(ctx, plugin.ParameterizeRequest{
				Parameters: &plugin.ParameterizeValue{Name: extension.Name, Version: version, Value: extension.Value},
			})
		}
	}
	return provider, err
}
