package journal

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Record writes what upstream writes after an update, side by side: history, backup and retained checkpoint.
func (s *Session) Record(ctx context.Context, update backend.UpdateInfo) error {
	stack, head := s.stack, s.head
	now := time.Now().UnixNano()
	suffix := ".json" + head.compression().Ext()
	history := fmt.Sprintf("%s%s-%d", stack.HistoryFolder(), stack.Name, now)

	var writes errgroup.Group
	writes.Go(func() error {
		entry, err := checkpoint.Marshal(&update)
		if err == nil {
			entry, err = checkpoint.Compress(entry, head.compression())
		}
		if err != nil {
			return err
		}
		return stack.Store.Put(ctx, history+".history"+suffix, entry)
	})
	writes.Go(func() error { return stack.duplicate(ctx, head, history+".checkpoint"+suffix) })
	writes.Go(func() error { return stack.retain(ctx, head) })
	if !stack.Options.DisableBackups {
		writes.Go(func() error {
			return stack.duplicate(ctx, head, fmt.Sprintf("%s%s.%d%s", stack.BackupFolder(), stack.Name, now, suffix))
		})
	}
	return writes.Wait()
}

// KeepRecovered archives the state that a recovery has just committed, before it is overwritten on purpose.
func (s *Session) KeepRecovered(ctx context.Context) (key string, err error) {
	epoch, _ := wal.ParseID(s.head.Checkpoint.Consumed)
	key = s.stack.archiveFolder(epoch) + "recovered.json" + s.head.compression().Ext()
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
