package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/carry"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/report"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// UseRescueFile makes recoveries and inspections go by a file from anywhere. With no path it returns nil.
func (s *Stack) UseRescueFile(ctx context.Context, path string) (*journal.Rescued, error) {
	if path == "" {
		return nil, nil
	}
	given, err := s.readRescueFile(ctx, path)
	if err != nil {
		return nil, err
	}
	// The file may be an early copy of one that is still here, and applying it deletes that one.
	if own := s.shelf.Find(given.Epoch); own != nil && own.Entries > given.Entries {
		given = own
	}
	s.journal.FindRescued = func(epoch wal.ID) *journal.Rescued {
		if epoch == given.Epoch {
			return given
		}
		return s.shelf.Find(epoch)
	}
	return given, nil
}

func (l *Locked) applyRescued(rescued *journal.Rescued) (bool, error) {
	applied, err := l.session.ApplyRescued(l.signals.durable, rescued)
	if errors.Is(err, journal.ErrNewerState) {
		return false, fmt.Errorf("%w.\n%s", err, l.stack.compareRescued(rescued, l.session.Head()))
	}
	if err == nil {
		l.stack.shelf.Remove(rescued.Epoch)
	}
	return applied, err
}

// compareRescued says what a state that has moved on lacks of a rescue file, and how to get it.
func (s *Stack) compareRescued(rescued *journal.Rescued, present *head.Head) string {
	var latest *apitype.DeploymentV3
	if present.Is(head.Sound, head.Invalid) {
		state, _ := present.Checkpoint.Parsed()
		latest = state.Latest
	}
	if len(resultsNotIn(rescued, latest)) == 0 {
		return report.OnlyRescued(rescued, latest)
	}
	return report.OnlyRescued(rescued, latest) + "\n" + advice.OnOutdatedRescue(s.Layout, rescued.File).String()
}

// readRescueFile takes a file of this stack under any name that it has had, and none of another stack of this name.
func (s *Stack) readRescueFile(ctx context.Context, path string) (*journal.Rescued, error) {
	given, name, err := s.shelf.ReadAny(path)
	if err != nil {
		return nil, err
	}
	lineage, err := s.journal.KnownLineage(ctx)
	if err != nil {
		return nil, err
	}
	isOwn := name == s.FullName()
	if !lineage.IsZero() && !given.Lineage.IsZero() {
		isOwn = lineage == given.Lineage
	} else if !isOwn {
		isOwn, err = s.journal.WasNamed(ctx, name)
	}
	switch {
	case err != nil:
		return nil, err
	case !isOwn && name == s.FullName():
		return nil, fmt.Errorf("%s is a rescue file of an earlier stack named %s. If that one was renamed, give its new name with --stack", path, name)
	case !isOwn:
		return nil, fmt.Errorf("%s is a rescue file of %s, and not of %s", path, name, s.FullName())
	case name == s.FullName():
		return given, nil
	}
	stored, err := checkpoint.New(name, given.TypedDeployment)
	if err != nil {
		return nil, err
	}
	old := given.Deployment.Resources
	if given.Deployment, _, err = stored.StateAs(s.Project, s.Name); err != nil {
		return nil, err
	}
	renamed := map[resource.URN]resource.URN{}
	for i, r := range given.Deployment.Resources {
		renamed[old[i].URN] = r.URN
	}
	for i, urn := range given.Changed {
		given.Changed[i] = renamed[urn]
	}
	return given, nil
}

// resultsNotIn leaves out what the run only found there. If the state lacks that, someone has removed it since.
func resultsNotIn(rescued *journal.Rescued, state *apitype.DeploymentV3) []owners.Claim {
	return slices.DeleteFunc(owners.NotIn(rescued.Deployment, state), func(c owners.Claim) bool {
		return rescued.Changed != nil && !slices.Contains(rescued.Changed, c.URN)
	})
}

// addAsPending records each result that only a rescue file has as a pending create with its id, to be adopted. It
// leaves out what another stack manages.
func (l *Locked) addAsPending(rescued *journal.Rescued) (added []apitype.OperationV2, err error) {
	s, stored := l.stack, l.session.Head().Checkpoint
	state, _, err := stored.StateAs(s.Project, s.Name)
	if err != nil {
		return nil, err
	}
	missing := resultsNotIn(rescued, state)
	owned, err := s.Survey().Owned(l.signals.waiting, missing, false)
	if err != nil {
		return nil, err
	}
	var creates []apitype.OperationV2
	for _, r := range rescued.Deployment.Resources {
		if slices.ContainsFunc(missing, func(c owners.Claim) bool { return c.URN == r.URN && c.ID == r.ID }) &&
			!slices.ContainsFunc(owned, func(o owners.Owned) bool { return o.URN == r.URN && o.ID == r.ID }) {
			r.Outputs, r.Delete = nil, false
			creates = append(creates, apitype.OperationV2{Type: apitype.OperationTypeCreating, Resource: r})
		}
	}
	if added = carry.Into(state, rescued.Deployment, creates); len(added) == 0 {
		return nil, nil
	}
	next, err := checkpoint.New(s.FullName(), stored.Holding(state, rescued.Version, rescued.Features))
	if err == nil {
		_, err = l.WriteAs(next, versions.Edit{Message: "Added the resources in a rescue file as pending creates"})
	}
	return added, err
}
