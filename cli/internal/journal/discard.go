package journal

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Discarded describes what [Stack.Discard] set aside.
type Discarded struct {
	// Archives are the folders that now hold the evidence. There is none if there was nothing to discard.
	Archives []string
	// Steps are the changes found in the parts of the journal that could be read.
	Steps []replay.Step
	// Salvaged is the state that holds those changes. If it is nil, the state lacks them.
	Salvaged *replay.Result
	// Unverified is set if the restored state could not be checked against the hash taken when the update began.
	Unverified bool
}

// Discard gives up an unfinished update, whole or damaged, and puts back the state from before it.
// The caller holds the stack's lock.
func (s *Stack) Discard(ctx context.Context) (*Discarded, error) { return s.discard(ctx, false) }

// Salvage is Discard, but keeps in the state all that the readable parts of the journal tell.
func (s *Stack) Salvage(ctx context.Context) (*Discarded, error) { return s.discard(ctx, true) }

func (s *Stack) discard(ctx context.Context, salvage bool) (*Discarded, error) {
	present, logs, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	if isForeign(present) {
		return nil, s.Fault(present)
	}
	doomed, vouched, err := s.chooseDoomed(ctx, present, logs)
	if err != nil {
		return nil, err
	}
	result := &Discarded{}
	if len(doomed) == 0 {
		return result, nil
	}
	isClean := present.Guard() == nil && present.Is(head.Sound, head.Invalid)
	var restored *checkpoint.Checkpoint
	if isClean {
		restored = present.Checkpoint.Unguarded()
	} else if restored, result.Unverified, err = s.lastClean(ctx, present, vouched); err != nil {
		return nil, err
	}

	objects := make([][]string, len(doomed))
	var remains *wal.Scan
	for i, log := range doomed {
		scan, err := s.setAside(ctx, log)
		if err != nil {
			return nil, err
		}
		objects[i] = scan.Keys()
		records, _ := scan.Salvage()
		if remains == nil && len(records) > 0 {
			remains = scan
		}
		result.Steps = append(result.Steps, replay.Salvage(records)...)
		result.Archives = append(result.Archives, s.ArchiveFolder(log.Epoch))
	}
	before := restored
	if salvage && remains != nil {
		restored, err = s.salvage(restored, remains, result)
	} else if remains != nil {
		restored, err = s.keepCreates(restored, remains)
	}
	if err != nil {
		return nil, err
	}
	if !isClean && present.Exists() {
		// The suffix keeps anyone from taking it for a backup.
		evidence := wal.Object{Key: path.Base(present.Key) + ".guard", Data: present.Stored}
		if err := s.archive(ctx, doomed[0].Epoch, []wal.Object{evidence}); err != nil {
			return nil, err
		}
	}
	if !isClean || restored != before {
		restored.Consumed = doomed[0].Epoch
		message := "Discarded an unfinished update"
		if result.Salvaged != nil {
			message = "Salvaged what could be read of an unfinished update"
		}
		if err := s.Writer(present).Commit(ctx, restored, versions.Edit{Message: message, Repair: true}); err != nil {
			return nil, err
		}
	}
	cleaning := &cleanup{stack: s}
	for i, log := range doomed {
		cleaning.delete(ctx, log, objects[i])
	}
	if cleaning.running.Wait(); cleaning.stranded.Load() {
		return nil, errors.New("the journal is archived, but could not be deleted; run the command again")
	}
	return result, nil
}

// keepCreates makes the creates that only the log knows of pending, so that no later run makes them twice.
func (s *Stack) keepCreates(base *checkpoint.Checkpoint, remains *wal.Scan) (*checkpoint.Checkpoint, error) {
	records, _ := remains.Salvage()
	kept, err := replay.KeepCreates(base, records)
	if kept == nil {
		return base, err
	}
	return checkpoint.New(s.FullName(), *kept)
}

func (s *Stack) salvage(base *checkpoint.Checkpoint, remains *wal.Scan, result *Discarded) (*checkpoint.Checkpoint, error) {
	records, intact := remains.Salvage()
	if result.Unverified {
		intact = 0 // The records number the resources of a state that this may not be.
	}
	salvaged, err := replay.FromRemains(base, records, intact)
	if err != nil {
		return nil, err
	}
	result.Salvaged = &salvaged
	clean, err := checkpoint.New(s.FullName(), salvaged.TypedDeployment)
	if err == nil {
		clean.Lineage = base.Lineage
		clean.ConsumedEntries = len(records) // A rescue file with more has what was destroyed.
	}
	return clean, err
}

// vouched identifies the state from before the update: its hash as the guard and the manifest give it, and the state
// itself if the manifest holds it.
type vouched struct {
	hashes map[string]bool
	bases  []*head.Head
}

// chooseDoomed returns the logs that stand in the way: the one that the guard names, and then the newest first.
func (s *Stack) chooseDoomed(ctx context.Context, present *head.Head, logs []wal.Log) ([]wal.Log, vouched, error) {
	var doomed []wal.Log
	v := vouched{hashes: map[string]bool{}}
	if guard := present.Guard(); guard != nil {
		doomed, logs = append(doomed, s.log(guard.Epoch)), without(logs, guard.Epoch)
		v.hashes[guard.BodySHA256] = true
	}
	torn, isTorn := errors.AsType[*checkpoint.GuardError](present.Unreadable)
	if isTorn {
		v.hashes[torn.Checkpoint.Guard.BodySHA256] = true
	}
	for _, log := range slices.SortedStableFunc(slices.Values(logs), func(a, b wal.Log) int { return b.Written.Compare(a.Written) }) {
		o, err := s.examine(ctx, present, log)
		if err != nil {
			return nil, v, err
		}
		// A guard that cannot be trusted to name its log may mean any of them.
		if o.fate == restoredOver || o.fate == unreadableOver || isUnreadable(present) && o.fate != leftOver {
			if doomed = append(doomed, log); len(doomed) == 1 {
				v.hashes[o.manifest.Guard.BodySHA256], v.bases = true, o.manifest.bases(log)
			}
		}
	}
	if isTorn && len(doomed) == 0 {
		doomed = append(doomed, s.log(wal.NewID())) // The guard still needs an archive.
	}
	return doomed, v, nil
}

// lastClean finds the state from before the update: the one that a hash vouches for, or else the newest copy.
func (s *Stack) lastClean(ctx context.Context, present *head.Head, v vouched) (clean *checkpoint.Checkpoint, unverified bool, err error) {
	copies, err := s.Copies(ctx, present)
	if err != nil {
		return nil, false, err
	}
	copies = append(copies, v.bases...)
	if len(copies) == 0 {
		return nil, false, fmt.Errorf("neither %s, its .bak nor any backup holds a state that can be read, so nothing was "+
			"changed; put a copy of the state at %[1]s%s, and run the command again", present.Key, keys.Bak)
	}
	at := slices.IndexFunc(copies, func(c *head.Head) bool { return v.hashes[c.Checkpoint.Hash()] })
	return copies[max(at, 0)].Checkpoint.Unguarded(), at < 0, nil
}
