package pending

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/intent"
)

// Reach is what a destroy may take along.
type Reach struct {
	Has          func(resource.URN) bool
	TakesMatches bool
	// IsPassed says that another CLI's update has succeeded since any run of ours, whose creates have notes.
	IsPassed bool
}

// ForDestroy finds the leftovers that a destroy takes along: those of the last run that are the stack's own, that are
// neither protected nor retained, and that are in its reach. Pending updates and deletes are the engine's to refresh.
func (s *Session) ForDestroy(ctx context.Context, reach Reach) ([]Finding, error) {
	findings := slices.DeleteFunc(s.searchCreates(ctx), func(f Finding) bool { return f.Operation != "create" })
	for i := range findings {
		f := &findings[i]
		switch {
		case !f.Search.IsOurs() && (f.Verdict != search.Match || !reach.TakesMatches) || !reach.Has(f.URN):
		case f.IsLeftover, reach.IsPassed && !intent.Of(f.Subject.Outputs).IsZero():
			f.Evidence = append(f.Evidence, "later updates have gone on without it, and it may have been put to use since")
		case f.Subject.Protect || f.Subject.RetainOnDelete:
			f.Evidence = append(f.Evidence, "the program protects or retains it")
		case slices.ContainsFunc(findings[:i], func(other Finding) bool { return other.Action == Adopted && other.URN == f.URN && other.ID == f.ID }):
			f.Action = Cleared
		default:
			f.Action, f.adopted = Adopted, s.asFound(f.Subject, f.Search.Found)
			live := search.Live(f.Subject, s.snapshot.Resources)
			f.adopted.Delete = live != nil && (!live.PendingReplacement || live.URN != f.URN) ||
				slices.ContainsFunc(findings[:i], func(other Finding) bool { return other.Action == Adopted && other.URN == f.URN })
			search.MarkUnfinished(f.adopted, search.InterruptedCreate) // The destroy may not get as far as this one.
		}
	}
	return findings, context.Cause(ctx)
}

// Needs lists the resources without which a create that stays pending could no longer be found or deleted.
func Needs(snapshot *deploy.Snapshot, findings []Finding) (urns []resource.URN) {
	for _, f := range findings {
		if !f.IsLeftCreate() {
			continue
		}
		if provider := providerOf(f.Subject, snapshot.Resources); slices.Contains(snapshot.Resources, provider) {
			urns = append(urns, provider.URN)
		}
		for _, state := range snapshot.Resources {
			if slices.Contains(f.Subject.Dependencies, state.URN) {
				urns = append(urns, state.URN)
			}
		}
	}
	return urns
}
