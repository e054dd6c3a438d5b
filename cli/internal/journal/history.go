package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Surroundings are what a version records of the process that makes it. Either function may be nil.
type Surroundings struct {
	history.Origin
	// Environment returns the commit and the CI job, under upstream's names.
	Environment func() map[string]string
	// Config returns what the stack's configuration file holds, or nil if that is not at hand.
	Config func() config.Map
	// Rekeys is set if the command has encrypted that file anew.
	Rekeys bool
}

// History is the stack's history folder.
func (s *Stack) History() history.Folder {
	return history.Folder{Store: s.Store, Prefix: s.HistoryFolder(), Stack: s.Name}
}

// optionalHistory is for work that goes on without the numbers if the role may not see them.
func (s *Stack) optionalHistory() history.Folder {
	folder := s.History()
	folder.Store = s.optional()
	return folder
}

// LookAhead starts to find the next version's number, so that making it later waits for nothing.
func (s *Session) LookAhead(ctx context.Context) {
	if s.past != nil {
		return
	}
	var consumed wal.ID
	if s.head.Checkpoint != nil {
		consumed = s.head.Checkpoint.Consumed
	}
	s.past = background(func() (*history.History, error) { return s.stack.optionalHistory().LoadToAppend(ctx, consumed) })
}

// MakeVersion makes a version of the session's checkpoint: it writes the history entry, the copies that upstream keeps
// and the version's number, all side by side.
func (s *Session) MakeVersion(ctx context.Context, entry history.Entry) error {
	stack, head := s.stack, s.head
	suffix := ".json" + head.compression().Ext()
	entry.Details.Origin = cmp.Or(entry.Details.Origin, stack.Surroundings.Origin)
	s.LookAhead(ctx)
	past, numberErr := s.past()
	v := stack.History().Unnumbered(stack.now(), suffix)
	if numberErr == nil {
		v = past.Append(stack.now(), suffix, head.Checkpoint.Consumed)
	}
	putEntry := func(number int) error {
		entry.Version = number
		data, err := checkpoint.Marshal(&entry)
		if err == nil {
			data, err = checkpoint.Compress(data, head.compression())
		}
		if err != nil {
			return err
		}
		return stack.Store.Put(ctx, v.Entry.Key, data)
	}

	var writes errgroup.Group
	writes.Go(func() error { return putEntry(v.Number) })
	writes.Go(func() error { return stack.duplicate(ctx, head, v.Checkpoint.Key) })
	writes.Go(func() error { return stack.retain(ctx, head) })
	writes.Go(func() error {
		s.putSummary(ctx, head)
		return nil
	})
	if !stack.Options.DisableBackups {
		writes.Go(func() error {
			return stack.duplicate(ctx, head, fmt.Sprintf("%s%s.%s%s", stack.BackupFolder(), stack.Name, v.ID, suffix))
		})
	}
	if numberErr == nil {
		numberErr = past.Save(ctx)
	}
	err := writes.Wait()
	if numberErr != nil {
		s.past = nil
	}
	// A prune, or a writer that had lost the lock, changed the index. The entry is there now, and follows the others.
	if errors.Is(numberErr, store.ErrConflict) && err == nil {
		if past, numberErr = past.Pin(ctx); numberErr == nil && past.NumberOf(v.ID) != v.Number {
			v.Number = past.NumberOf(v.ID)
			err = putEntry(v.Number)
		}
	}
	if numberErr != nil && err == nil && !errors.Is(numberErr, store.ErrDenied) {
		stack.warnf("the new version is saved, but its number is not in the index until the next write: %v", numberErr)
	}
	s.Version = v.Number
	return err
}

func (s *Stack) now() time.Time {
	if s.Clock != nil {
		return s.Clock()
	}
	return time.Now()
}

// KeepRecovered archives the state that a recovery has just committed, before it is overwritten on purpose.
func (s *Session) KeepRecovered(ctx context.Context) (key string, err error) {
	key = s.stack.archiveFolder(s.head.Checkpoint.Consumed) + "recovered.json" + s.head.compression().Ext()
	return key, s.stack.duplicate(ctx, s.head, key)
}

// DeleteBackups deletes a removed stack's .bak and all of its backup folder, archived journals included.
func (s *Session) DeleteBackups(ctx context.Context) error {
	entries, err := s.stack.Store.List(ctx, s.stack.BackupFolder(), store.Deep)
	if err != nil {
		return err
	}
	keys := []string{s.head.Key + bakSuffix}
	for _, entry := range entries {
		if s.stack.HasOwnFolders() || s.stack.backupName().MatchString(strings.TrimPrefix(entry.Key, s.stack.BackupFolder())) {
			keys = append(keys, entry.Key)
		}
	}
	return s.stack.Store.Delete(ctx, keys...)
}

func (s *Stack) backupName() *regexp.Regexp {
	return regexp.MustCompile("^" + regexp.QuoteMeta(s.Name) + `\.\d+\.json(\.gz|\.zst)?$`)
}

func (s *Stack) retain(ctx context.Context, head *Head) error {
	if !s.Options.RetainCheckpoints {
		return nil
	}
	return s.duplicate(ctx, head, fmt.Sprintf("%s.%d", head.Key, time.Now().UnixNano()))
}

// duplicate copies exactly head's bytes: in the store while they are there, so never a successor's guard.
func (s *Stack) duplicate(ctx context.Context, head *Head, key string) error {
	err := s.Store.Copy(ctx, key, head.Key, head.Version)
	if errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrNotFound) {
		return s.Store.Put(ctx, key, head.stored)
	}
	return err
}
