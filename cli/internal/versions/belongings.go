package versions

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Belongings are a stack's objects apart from its checkpoint, the history's index, and its journals and locks.
type Belongings struct {
	// History is all that is in that folder, and Backups includes archived journals.
	History, Backups []store.Entry
	// Retained are the checkpoints that upstream's setting keeps.
	Retained, Baks, Tags []store.Entry
	// BackupsDenied is set if the role may not list the backups.
	BackupsDenied error
}

// Belongings lists them.
func (s *Stack) Belongings(ctx context.Context) (*Belongings, error) {
	b := &Belongings{}
	var beside []store.Entry
	lists := []func() error{func() (err error) {
		beside, err = s.Store.List(ctx, s.BesideCheckpoint(), store.Shallow)
		return err
	}, func() (err error) {
		b.History, err = s.Store.List(ctx, s.HistoryFolder(), store.Deep)
		return err
	}, func() (err error) {
		if b.Backups, err = s.Optional().List(ctx, s.BackupFolder(), store.Deep); errors.Is(err, store.ErrDenied) {
			b.BackupsDenied, err = err, nil
		}
		return err
	}}
	if !s.HasOwnFolders() {
		lists = lists[:1]
	}
	if err := parallel.All(lists...); err != nil {
		return nil, err
	}
	return s.sorted(b, beside), nil
}

// BelongingsIn picks them out of a listing of the whole backend.
func (s *Stack) BelongingsIn(all []store.Entry) *Belongings {
	b := &Belongings{History: slices.Clone(store.Under(all, s.HistoryFolder())), Backups: store.Under(all, s.BackupFolder())}
	return s.sorted(b, store.Under(all, s.BesideCheckpoint()))
}

func (s *Stack) sorted(b *Belongings, beside []store.Entry) *Belongings {
	b.History = slices.DeleteFunc(b.History, func(e store.Entry) bool { return e.Key == s.History().IndexKey() })
	for _, entry := range beside {
		switch {
		case s.IsRetained(entry.Key):
			b.Retained = append(b.Retained, entry)
		case s.IsBak(entry.Key):
			b.Baks = append(b.Baks, entry)
		case entry.Key == s.TagsKey():
			b.Tags = append(b.Tags, entry)
		}
	}
	return b
}

// IsEntry reports whether a key is that of a history entry.
func (s *Stack) IsEntry(key string) bool {
	rest, isInside := strings.CutPrefix(key, s.HistoryFolder())
	return isInside && strings.Contains(strings.TrimPrefix(rest, s.Name), ".history.json")
}

// splitHistory parts the entries from their checkpoints, and whatever else is there.
func (b *Belongings) splitHistory(s *Stack) (entries, others []store.Entry) {
	for _, object := range b.History {
		if s.IsEntry(object.Key) {
			entries = append(entries, object)
		} else {
			others = append(others, object)
		}
	}
	return entries, others
}
