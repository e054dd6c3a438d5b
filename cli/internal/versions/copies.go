package versions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const (
	// maxCopiesTried bounds each search for a copy that can be read.
	maxCopiesTried = 10
	// backupDelay is how long after an entry upstream may stamp the backup of the same state.
	backupDelay = time.Minute
)

// datedCopy is a state whose name says when it was kept: a version, or a backup that has no entry.
type datedCopy struct {
	// keys hold the same state: a version's checkpoint, and then its backup.
	keys  []string
	stamp time.Time
	// version is nil for a lone backup.
	version *history.Version
}

// stateCopy is a clean state that can be read, from somewhere other than the checkpoint.
type stateCopy struct {
	*head.Head
	// datedCopy is zero for a .bak.
	datedCopy
	// made is the time in the state itself. An update sets it, and an edit keeps it.
	made time.Time
}

// copyNames is what the names of a stack's copies say. Each list is newest first.
type copyNames struct {
	versions, loneBackups []datedCopy
	baks                  []string
	// lineage is that of the history, or zero.
	lineage wal.ID
}

func (s *Stack) listCopies(ctx context.Context) (*copyNames, error) {
	a := &copyNames{}
	var backups, beside []store.Entry
	if err := parallel.All(func() error {
		past, err := s.optionalHistory().Load(ctx)
		if err != nil {
			return store.Ignore(err, store.ErrDenied)
		}
		a.lineage = past.Lineage()
		for _, v := range slices.Backward(past.Versions) {
			a.versions = append(a.versions, datedCopy{keys: []string{v.Checkpoint.Key}, stamp: time.Unix(0, v.Stamp), version: &v})
		}
		return nil
	}, func() (err error) {
		backups, err = s.Optional().List(ctx, s.BackupFolder(), store.Shallow)
		return store.Ignore(err, store.ErrDenied)
	}, func() (err error) {
		beside, err = s.Optional().List(ctx, s.CheckpointKey(encoding.CompressionNone), store.Shallow)
		return store.Ignore(err, store.ErrDenied)
	}); err != nil {
		return nil, err
	}
	for _, backup := range backups {
		if stamp, isBackup := s.BackupStamp(backup.Key); isBackup {
			a.loneBackups = append(a.loneBackups, datedCopy{keys: []string{backup.Key}, stamp: time.Unix(0, stamp)})
		}
	}
	a.pairBackups()
	for _, object := range beside {
		if s.IsBak(object.Key) {
			a.baks = append(a.baks, object.Key)
		}
	}
	return a, nil
}

// pairBackups moves each backup to the version that was stamped just before it. One process writes both, so the stamps
// are from one clock. The backups that are left have no version.
func (a *copyNames) pairBackups() {
	slices.SortFunc(a.loneBackups, func(x, y datedCopy) int { return x.stamp.Compare(y.stamp) })
	byStamp := make([]*datedCopy, len(a.versions))
	for i := range a.versions {
		byStamp[i] = &a.versions[i]
	}
	slices.SortFunc(byStamp, func(x, y *datedCopy) int { return x.stamp.Compare(y.stamp) })
	var waiting []*datedCopy
	a.loneBackups = slices.DeleteFunc(a.loneBackups, func(backup datedCopy) bool {
		for len(byStamp) > 0 && !byStamp[0].stamp.After(backup.stamp) {
			waiting, byStamp = append(waiting, byStamp[0]), byStamp[1:]
		}
		last := len(waiting) - 1
		if last < 0 || backup.stamp.Sub(waiting[last].stamp) > backupDelay {
			return false
		}
		waiting[last].keys = append(waiting[last].keys, backup.keys...)
		waiting = waiting[:last]
		return true
	})
	slices.Reverse(a.loneBackups)
}

// readCopy returns nil if no key of r holds a clean state that parses.
func (s *Stack) readCopy(ctx context.Context, r datedCopy) (*stateCopy, error) {
	for _, key := range r.keys {
		if key == "" {
			continue
		}
		present, err := s.Read(ctx, key)
		if errors.Is(err, store.ErrNotFound) || err == nil && (present.Checkpoint == nil || present.Guard() != nil || present.Checkpoint.ChangedOutside() && r.version != nil) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if state, err := present.Checkpoint.Parsed(); err == nil {
			found := &stateCopy{Head: present, datedCopy: r}
			if state.Latest != nil {
				found.made = state.Latest.Manifest.Time
			}
			return found, nil
		}
	}
	return nil, nil
}

// firstGood also returns the copies that are older than the one that it found.
func (s *Stack) firstGood(ctx context.Context, dated []datedCopy) (found *stateCopy, earlier []datedCopy, err error) {
	for i, r := range dated[:min(len(dated), maxCopiesTried)] {
		if found, err = s.readCopy(ctx, r); found != nil || err != nil {
			return found, dated[i+1:], err
		}
	}
	return nil, nil, nil
}

// rankCopies returns the newest good version, the newest good lone backup and each .bak, newest first. It goes by
// names and contents alone, since a tool that copies a backend gives every object a new time in the store.
func (s *Stack) rankCopies(ctx context.Context, a *copyNames) ([]*stateCopy, error) {
	version, earlierVersions, versionErr := s.firstGood(ctx, a.versions)
	backup, earlierBackups, err := s.firstGood(ctx, a.loneBackups)
	if err := cmp.Or(versionErr, err); err != nil {
		return nil, err
	}
	var others []*stateCopy
	anchor, earlier := backup, earlierBackups
	if version != nil {
		if anchor, earlier = version, earlierVersions; backup != nil {
			others = append(others, backup)
		}
	}
	for _, key := range a.baks {
		if bak, err := s.readCopy(ctx, datedCopy{keys: []string{key}}); err != nil {
			return nil, err
		} else if bak != nil {
			others = append(others, bak)
		}
	}
	if version != nil {
		others = slices.DeleteFunc(others, func(c *stateCopy) bool { return AreOtherStacks(c.Checkpoint.Lineage, a.lineage) })
	}
	slices.SortStableFunc(others, func(x, y *stateCopy) int { return y.made.Compare(x.made) })
	if anchor == nil {
		return others, nil
	}
	var newer, older []*stateCopy
	for _, other := range others {
		if isNewer, err := s.cameAfter(ctx, other, anchor, earlier); err != nil {
			return nil, err
		} else if isNewer {
			newer = append(newer, other)
		} else {
			older = append(older, other)
		}
	}
	return slices.Concat(newer, []*stateCopy{anchor}, older), nil
}

// cameAfter reports whether c is newer than anchor, the newest good version or backup. That happens after writes that
// leave no version: another CLI's edits, or its update that was killed. In doubt it says no, since a .bak is nearly
// always the state before the last.
func (s *Stack) cameAfter(ctx context.Context, c, anchor *stateCopy, earlier []datedCopy) (bool, error) {
	hash, isEdit := c.Checkpoint.Hash(), c.made.Equal(anchor.made)
	if c.made.IsZero() || !isEdit && !c.made.After(anchor.stamp) || !c.stamp.IsZero() && c.stamp.Before(anchor.stamp) ||
		hash == anchor.Checkpoint.Hash() {
		return false, nil
	}
	if anchor.version != nil {
		entry := s.entryOf(ctx, anchor.datedCopy)
		// An edit keeps the state's time, so c could be an edit from before the anchor too. That is ruled out if the
		// anchor's own run set that time, or if the anchor is an edit of ours, which overwrote any earlier .bak.
		setTheTime := entry.Details.Replaced == "" && anchor.made.Unix() >= entry.StartTime
		madeTheBak := entry.Details.Replaced != "" && anchor.version.Number > 1
		if hash == entry.Details.Replaced || isEdit && !setTheTime && !madeTheBak {
			return false, nil
		}
	}
	// A writer whose clock is ahead makes an old state look new. So c must not match any earlier copy either.
	for _, r := range earlier[:min(len(earlier), maxCopiesTried)] {
		before, err := s.readCopy(ctx, r)
		if err != nil || before != nil && (hash == before.Checkpoint.Hash() || !isEdit && c.made.Equal(before.made)) {
			return false, err
		}
	}
	return true, nil
}

// entryOf returns an empty entry for a version whose own cannot be read.
func (s *Stack) entryOf(ctx context.Context, r datedCopy) *history.Entry {
	if entry, err := s.optionalHistory().Read(ctx, *r.version); err == nil {
		return entry
	}
	return &history.Entry{}
}
