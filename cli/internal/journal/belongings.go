package journal

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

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

var (
	retainedSuffix = regexp.MustCompile(`^\.json(\.gz|\.zst)?\.\d+$`)
	bakSuffixes    = regexp.MustCompile(`^\.json(\.gz|\.zst)?\.bak$`)
)

// Belongings lists them.
func (s *Stack) Belongings(ctx context.Context) (*Belongings, error) {
	b := &Belongings{}
	var beside []store.Entry
	var lists errgroup.Group
	list := func(into *[]store.Entry, prefix string, depth store.Depth) {
		lists.Go(func() (err error) {
			*into, err = s.Store.List(ctx, prefix, depth)
			return err
		})
	}
	// The folders of a name such as "." are those of other stacks.
	if s.HasOwnFolders() {
		list(&b.History, s.HistoryFolder(), store.Deep)
		lists.Go(func() (err error) {
			if b.Backups, err = s.optional().List(ctx, s.BackupFolder(), store.Deep); errors.Is(err, store.ErrDenied) {
				b.BackupsDenied, err = err, nil
			}
			return err
		})
	}
	list(&beside, s.path("stacks")+".", store.Shallow)
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	b.History = slices.DeleteFunc(b.History, func(e store.Entry) bool { return e.Key == s.History().IndexKey() })
	for _, entry := range beside {
		switch suffix := strings.TrimPrefix(entry.Key, s.path("stacks")); {
		case retainedSuffix.MatchString(suffix):
			b.Retained = append(b.Retained, entry)
		case bakSuffixes.MatchString(suffix):
			b.Baks = append(b.Baks, entry)
		case entry.Key == s.TagsKey():
			b.Tags = append(b.Tags, entry)
		}
	}
	return b, nil
}

// IsBackup reports whether a key is one of the checkpoints that updates leave in the backup folder.
func (s *Stack) IsBackup(key string) bool {
	return s.backupName().MatchString(strings.TrimPrefix(key, s.BackupFolder()))
}

// keyIn returns the key that one of the stack's belongings has in another stack.
func (s *Stack) keyIn(other *Stack, key string) string {
	for _, area := range []struct{ from, to, separator string }{
		{s.HistoryFolder(), other.HistoryFolder(), "-"}, {s.BackupFolder(), other.BackupFolder(), "."},
	} {
		if name, isInside := strings.CutPrefix(key, area.from); isInside {
			if rest, isNamed := strings.CutPrefix(name, s.Name+area.separator); isNamed && !strings.Contains(name, "/") {
				name = other.Name + area.separator + rest
			}
			return area.to + name
		}
	}
	return other.path("stacks") + strings.TrimPrefix(key, s.path("stacks"))
}
