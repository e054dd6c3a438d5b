package bridge

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/team/commits"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// mayDeploy keeps the queue from reordering commits. A history that cannot be read stops nothing.
func (l *Locked) mayDeploy(ctx context.Context, spec RunSpec) error {
	op, policy := spec.Operation, l.stack.backend.Settings.OlderCommits
	if spec.Kind != apitype.UpdateUpdate || op.M == nil || l.hasCompared {
		return nil
	}
	own := commits.Commit(op.M.Environment)
	own.Complete(op.Root)
	if l.hasCompared = true; own.Hash() == "" || policy == settings.Allow || policy != settings.Refuse && !l.held.Waited {
		return nil
	}
	var last *history.Entry
	past, err := l.stack.History(ctx)
	if err == nil {
		last, err = past.NewestThat(ctx, isDeployment)
	}
	if err != nil {
		l.stack.backend.warn("whether a newer commit has been deployed is not known: " + err.Error())
	}
	if last == nil || last.Kind != apitype.UpdateUpdate || !own.IsOlder(last.Environment, op.Root) {
		return nil
	}
	return stoppedError{advice.OnOlderCommit(l.stack.Layout, own.Hash(), last.Environment[backend.GitHead], last.Version), advice.ExitOlderCommit}
}

// isDeployment is true of the runs that decide what is deployed. One that failed counts if it changed anything.
func isDeployment(entry *history.Entry) bool {
	hasChanged := entry.Result == backend.SucceededResult || slices.ContainsFunc(entry.Details.Steps, replay.Step.MayHaveActed)
	for op, count := range entry.ResourceChanges {
		hasChanged = hasChanged || op != deploy.OpSame && op != deploy.OpRead && count > 0
	}
	return hasChanged && (entry.Kind == apitype.UpdateUpdate || entry.Kind == apitype.DestroyUpdate)
}
