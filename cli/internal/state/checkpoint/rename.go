package checkpoint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/edit"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
)

// StateAs parses the body, and gives a state from before a rename the stack's present name. It is never nil.
func (c *Checkpoint) StateAs(project, name string) (state *apitype.DeploymentV3, renamed bool, err error) {
	parsed, err := c.State()
	if err != nil {
		return nil, false, err
	}
	return Named(parsed.Latest, project, name)
}

// Named is [Checkpoint.StateAs] for a state that has been parsed, and that it may change.
func Named(state *apitype.DeploymentV3, project, name string) (_ *apitype.DeploymentV3, renamed bool, err error) {
	if state == nil {
		return &apitype.DeploymentV3{}, false, nil
	}
	// Upstream's rename panics on a URN that is not one.
	if len(state.Resources) == 0 || withBadURN(state) != nil {
		return state, false, nil
	}
	first := state.Resources[0].URN
	if string(first.Stack()) == name && string(first.Project()) == project {
		return state, false, nil
	}
	oldName, err := tokens.ParseStackName(string(first.Stack()))
	if err != nil {
		return state, false, nil // No stack ever had that name.
	}
	newName, err := tokens.ParseStackName(name)
	if err == nil {
		err = edit.RenameStack(state, newName, tokens.PackageName(project),
			edit.RenameStackOptions{OldName: oldName, OldProject: first.Project(), Force: true})
	}
	if err != nil {
		return nil, false, fmt.Errorf("giving the state of %s its present name: %w", oldName, err)
	}
	return state, true, nil
}

func withBadURN(state *apitype.DeploymentV3) *apitype.ResourceV3 {
	if at := slices.IndexFunc(state.Resources, hasBadURN); at >= 0 {
		return &state.Resources[at]
	}
	if at := slices.IndexFunc(state.PendingOperations, func(op apitype.OperationV2) bool { return hasBadURN(op.Resource) }); at >= 0 {
		return &state.PendingOperations[at].Resource
	}
	return nil
}

func hasBadURN(r apitype.ResourceV3) bool {
	urns := slices.Concat(r.Dependencies, r.Aliases, r.ReplaceWith)
	for _, dependencies := range r.PropertyDependencies {
		urns = append(urns, dependencies...)
	}
	for _, urn := range append(urns, r.Parent, r.DeletedWith, r.ViewOf) {
		if urn != "" && !urn.IsValid() {
			return true
		}
	}
	return !r.URN.IsValid()
}

// As is [Checkpoint.Unguarded] under the stack's present name.
func (c *Checkpoint) As(project, name string) (*Checkpoint, error) {
	clean := c.Unguarded()
	state, renamed, err := clean.StateAs(project, name)
	if err != nil || !renamed {
		return clean, err
	}
	return clean.with(keys.Layout{Project: project, Name: name}, state)
}

// Renamed is what `stack rename` makes of a state. Unlike As, it refuses one whose URNs it cannot all follow.
func (c *Checkpoint) Renamed(from, to keys.Layout) (*Checkpoint, error) {
	state, err := c.State()
	if err != nil {
		return nil, err
	}
	if state.Latest == nil {
		return c.with(to, nil)
	}
	if bad := withBadURN(state.Latest); bad != nil {
		return nil, fmt.Errorf("the resource %q has or refers to a malformed URN; correct it with `pulumi state edit`", bad.URN)
	}
	oldName, oldErr := tokens.ParseStackName(from.Name)
	newName, err := tokens.ParseStackName(to.Name)
	if err = cmp.Or(oldErr, err); err == nil {
		err = edit.RenameStack(state.Latest, newName, tokens.PackageName(to.Project),
			edit.RenameStackOptions{OldName: oldName, OldProject: tokens.PackageName(from.Project)})
	}
	if err != nil {
		return nil, err
	}
	return c.with(to, state.Latest)
}

func (c *Checkpoint) with(stack keys.Layout, state *apitype.DeploymentV3) (*Checkpoint, error) {
	next, err := New(stack.FullName(), apitype.TypedDeployment{Deployment: state, Version: c.Version, Features: c.Features})
	if err == nil {
		next.Lineage = c.Lineage
	}
	return next, err
}
