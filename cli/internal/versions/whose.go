package versions

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// ownBelongings leaves out what an earlier stack of the same name has left, and counts its backups. A copy's lineage
// says whose it is. For one with none, which another CLI wrote, it guesses from the time in its name.
func (s *Stack) ownBelongings(ctx context.Context, lineage wal.ID) (own *Belongings, others int, err error) {
	var names *copyNames
	var note *Removal
	if err := parallel.All(
		func() (err error) { own, err = s.Belongings(ctx); return err },
		func() (err error) { names, err = s.listCopies(ctx); return err },
		func() (err error) { note, err = s.removalNote(ctx); return err },
	); err != nil {
		return nil, 0, err
	}
	// earlier is the last time at which another stack is known to have had the name.
	var earlier, begun time.Time
	first := 1
	if count := len(names.versions); count > 0 {
		first = names.versions[count-1].version.Number
		if first == 1 {
			begun = names.versions[count-1].stamp
		}
	} else {
		begun = s.now()
	}
	// An undelete goes on from the note's number.
	if note != nil && (AreOtherStacks(note.Lineage, lineage) || note.Lineage.IsZero() && first <= note.LastVersion) {
		earlier = cmp.Or(note.Time, begun)
	}

	stamps := map[string]time.Time{}
	for _, backup := range names.loneBackups {
		stamps[backup.keys[0]] = backup.stamp
	}
	for _, retained := range own.Retained {
		stamp, _ := strconv.ParseInt(path.Ext(retained.Key)[1:], 10, 64)
		stamps[retained.Key] = time.Unix(0, stamp)
	}
	unpaired := slices.Sorted(maps.Keys(stamps))
	isOthers := make([]bool, len(unpaired))
	if err := parallel.Each(ctx, parallelCopies, unpaired, func(ctx context.Context, i int, key string) error {
		front, err := store.ReadFront(ctx, s.Optional(), key, checkpoint.FrontSize)
		theirs := checkpoint.LineageOf(front.Data)
		isOthers[i] = AreOtherStacks(theirs, lineage) || theirs.IsZero() && (stamps[key].Before(begun) || !stamps[key].After(earlier))
		return store.Ignore(err, store.ErrNotFound, store.ErrDenied, store.ErrRejected)
	}); err != nil {
		return nil, 0, err
	}
	foreign := map[string]bool{s.RemovalKey(): !earlier.IsZero()}
	for i, key := range unpaired {
		if foreign[key] = isOthers[i]; isOthers[i] {
			if others++; stamps[key].After(earlier) {
				earlier = stamps[key]
			}
		}
	}
	for _, key := range names.baks {
		foreign[key], err = s.isOthersBak(ctx, key, lineage, earlier)
		if err = store.Ignore(err, store.ErrNotFound, store.ErrDenied); err != nil {
			return nil, 0, err
		}
	}
	for _, objects := range []*[]store.Entry{&own.Backups, &own.Retained, &own.Baks} {
		*objects = slices.DeleteFunc(*objects, func(e store.Entry) bool {
			// Nothing tells whose an archive is, so with an earlier stack here they all stay.
			return foreign[e.Key] || others > 0 && strings.HasPrefix(e.Key, s.BackupFolder()) && path.Dir(e.Key)+"/" != s.BackupFolder()
		})
	}
	return own, others, nil
}

// isOthersBak reads the whole state only if its front leaves a doubt.
func (s *Stack) isOthersBak(ctx context.Context, key string, lineage wal.ID, earlier time.Time) (bool, error) {
	front, err := store.ReadFront(ctx, s.Store, key, checkpoint.FrontSize)
	theirs := checkpoint.LineageOf(front.Data)
	if err != nil || !AreOtherStacks(theirs, lineage) && (!theirs.IsZero() || earlier.IsZero()) {
		return false, err
	}
	bak, err := s.readCopy(ctx, datedCopy{keys: []string{key}})
	return bak != nil && !bak.IsEmpty() && (!theirs.IsZero() || !bak.made.After(earlier)), err
}

// DeleteBelongings goes in an order in which no entry lacks its checkpoint or its number.
func (s *Stack) DeleteBelongings(ctx context.Context, b *Belongings) error {
	entries, states := b.splitHistory(s)
	for _, batch := range [][]string{
		store.Keys(entries),
		append(store.Keys(states), s.History().IndexKey()),
		store.Keys(slices.Concat(b.Backups, b.Retained, b.Tags, b.Baks)),
	} {
		if err := s.Optional().Delete(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}
