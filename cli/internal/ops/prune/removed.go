package prune

import (
	"context"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// isRemoved is false for a stack that has only lost its checkpoint, and for one that is between two names.
func isRemoved(found *journal.Inspection) bool {
	return !found.Head.Exists() && found.Problem == nil && !found.HasOnlyHistory
}

// takeRemains deals with a stack that may have been removed, and whose last backup the plan would take. That backup is as
// old as the removal, however long ago it was written. When it goes, all else that was kept for an undelete goes too.
func (p *Plan) takeRemains(ctx context.Context, policy Policy, backups []group) error {
	found, err := p.stack.Inspect(ctx)
	if err != nil || found.Head.Exists() {
		p.Backups = p.add(backups, policy)
		return err
	}
	left, err := p.stack.Belongings(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(left.Backups, func(e store.Entry) bool { return p.stack.IsBackup(e.Key) })
	others = slices.Concat(others, left.Baks, left.Retained, left.Tags)
	if !isRemoved(found) || slices.ContainsFunc(others, func(e store.Entry) bool { return policy.spares(e.ModTime) }) {
		policy.Keep = 1
	}
	if p.Backups = p.add(backups, policy); p.Backups == len(backups) && policy.Keep == 0 && p.stack.HasOwnFolders() {
		p.take(others...)
		p.RemovedStack, p.seen = len(p.Keys) > 0, found.Head.Identity()
	}
	return nil
}
