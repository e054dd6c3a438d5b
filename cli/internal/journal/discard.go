package journal

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Discarded describes what [Stack.Discard] set aside.
type Discarded struct {
	// Archives are the folders that now hold the evidence. There is none if there was nothing to discard.
	Archives []string
	// Steps are the changes found in the parts of the journal that could be read. The state lacks them.
	Steps []replay.Step
	// Unverified is set if the restored state could not be checked against the hash taken when the update began.
	Unverified bool
}

// Discard gives up an unfinished update, whole or damaged, and puts back the state from before it.
// The caller holds the stack's lock.
func (s *Stack) Discard(ctx context.Context) (*Discarded, error) {
	head, logs, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	if head.foreign() {
		return nil, s.blocked(head)
	}
	doomed, hashes, err := s.chooseDoomed(ctx, head, logs)
	if err != nil {
		return nil, err
	}
	result := &Discarded{}
	if len(doomed) == 0 {
		return result, nil
	}
	isClean := head.Checkpoint != nil && head.Guard() == nil
	var restored *checkpoint.Checkpoint
	if !isClean {
		if restored, result.Unverified, err = s.lastClean(ctx, head, hashes); err != nil {
			return nil, err
		}
	}

	keys := make([][]string, len(doomed))
	for i, log := range doomed {
		scan, err := s.setAside(ctx, log)
		if err != nil {
			return nil, err
		}
		keys[i] = scan.Keys()
		result.Steps = append(result.Steps, replay.Salvage(scan.Salvage())...)
		result.Archives = append(result.Archives, s.archiveFolder(log.Epoch))
	}
	if !isClean {
		// The suffix keeps anyone from taking it for a backup.
		evidence := wal.Object{Key: path.Base(head.Key) + ".guard", Data: head.stored}
		if err := s.archive(ctx, doomed[0].Epoch, []wal.Object{evidence}); err != nil {
			return nil, err
		}
		restored.Consumed = doomed[0].Epoch.String()
		if _, err := s.replace(ctx, head, restored); err != nil {
			return nil, err
		}
	}
	for i, log := range doomed {
		if err := log.Delete(ctx, keys[i]); err != nil {
			return nil, fmt.Errorf("the journal is archived, but could not be deleted; run the command again: %w", err)
		}
	}
	return result, nil
}

// chooseDoomed returns the logs that stand in the way, and the hashes that they give for the last clean body.
func (s *Stack) chooseDoomed(ctx context.Context, head *Head, logs []wal.Log) ([]wal.Log, map[string]bool, error) {
	var doomed []wal.Log
	hashes := map[string]bool{}
	if guard := head.Guard(); guard != nil {
		epoch, _ := wal.ParseID(guard.Epoch)
		doomed, logs = append(doomed, s.log(epoch)), without(logs, epoch)
		hashes[guard.BodySHA256] = true
	}
	torn, isTorn := errors.AsType[*checkpoint.GuardError](head.Unreadable)
	if isTorn {
		hashes[torn.Checkpoint.Guard.BodySHA256] = true
	}
	for _, log := range logs {
		o, err := s.examine(ctx, head, log)
		if err != nil {
			return nil, nil, err
		}
		// A guard that cannot be trusted to name its log may mean any of them.
		if o.fate == restoredOver || head.Unreadable != nil && o.fate != leftOver {
			doomed = append(doomed, log)
			hashes[o.manifest.Guard.BodySHA256] = true
		}
	}
	if isTorn && len(doomed) == 0 {
		doomed = append(doomed, s.log(wal.NewID())) // The guard still needs an archive.
	}
	return doomed, hashes, nil
}

// lastClean finds the state from before the update: in the .bak or in the guard, whichever the hashes vouch for.
// The .bak comes first because no hash covers the guard's copy of the version and features.
func (s *Stack) lastClean(
	ctx context.Context, head *Head, hashes map[string]bool,
) (clean *checkpoint.Checkpoint, unverified bool, err error) {
	var candidates []*checkpoint.Checkpoint
	bak, err := s.read(ctx, head.Key+bakSuffix)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, false, err
	}
	if err == nil && bak.Checkpoint != nil && bak.Guard() == nil {
		candidates = append(candidates, bak.Checkpoint)
	}
	if torn, ok := errors.AsType[*checkpoint.GuardError](head.Unreadable); ok {
		candidates = append(candidates, torn.Checkpoint.Unguarded())
	} else if head.Checkpoint != nil {
		candidates = append(candidates, head.Checkpoint.Unguarded())
	}

	for _, mustMatch := range []bool{true, false} {
		for _, candidate := range candidates {
			if mustMatch && !hashes[candidate.Hash()] {
				continue
			}
			if _, err := candidate.State(); err == nil {
				return candidate.Unguarded(), !mustMatch, nil
			}
		}
	}
	return nil, false, fmt.Errorf("neither %s nor its .bak holds a state that can be read, so nothing was changed; "+
		"copy the newest backup in %s to %[1]s%[3]s, and run the command again", head.Key, s.BackupFolder(), bakSuffix)
}
