package head

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// SaveBak copies a checkpoint that is about to be replaced. An existing .bak stays if the state is empty or does not
// load. It also stays if the checkpoint has changed, since another run has then written it.
func (s *Stack) SaveBak(ctx context.Context, head *Head, loads bool) (err error) {
	key := head.Key + keys.Bak
	if !loads || head.IsEmpty() {
		_, err = store.Stat(ctx, s.Optional(), key)
		if err == nil {
			return nil
		}
	}
	if err == nil || errors.Is(err, store.ErrNotFound) {
		err = s.Optional().Copy(ctx, key, head.Key, head.Version)
	}
	switch {
	case errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrNotFound):
		return fmt.Errorf("%w (%s)", ErrChanged, head.Key)
	case errors.Is(err, store.ErrDenied), errors.Is(err, store.ErrRejected):
		s.Warnf("%s was not written, so it does not hold the state from before this command: %v", key, err)
		return nil
	}
	return err
}

// KeepCopy is SaveBak for a state that nobody has loaded, and that is about to be replaced or removed. One that does
// not load is kept apart, since no other copy of it need exist.
func (s *Stack) KeepCopy(ctx context.Context, head *Head) error {
	loads := head.Loads()
	if !loads {
		if err := s.KeepApart(ctx, head); err != nil {
			return err
		}
	}
	if head.Unreadable != nil {
		return nil
	}
	return s.SaveBak(ctx, head, loads)
}

// KeepApart copies a state that does not load. It falls back to the checkpoint's own folder. It goes without a copy only for a role that may not write a
// .bak there, with which upstream would keep none either.
func (s *Stack) KeepApart(ctx context.Context, head *Head) error {
	key, err := s.KeepDamaged(ctx, s.Optional(), head)
	if err != nil {
		key = head.Key + ".damaged-" + wal.NewID().String() + keys.Bak
		err = s.Optional().Put(ctx, key, head.Stored)
	}
	switch {
	case err == nil:
		s.Warnf("the damaged checkpoint is kept at %s", key)
	case errors.Is(err, store.ErrDenied):
		s.Warnf("the damaged checkpoint could not be kept: %v", err)
	default:
		return fmt.Errorf("the damaged checkpoint could not be copied, so it was left as it is: %w", err)
	}
	return nil
}

// KeepDamaged copies a checkpoint that cannot be read. The suffix keeps anyone from taking it for a backup.
func (s *Stack) KeepDamaged(ctx context.Context, to store.Store, head *Head) (key string, err error) {
	key = s.ArchiveFolder(wal.NewID()) + path.Base(head.Key) + ".damaged"
	return key, to.Put(ctx, key, head.Stored)
}

// Duplicate copies exactly head's bytes: in the store while they are there, so never a successor's guard.
func (s *Stack) Duplicate(ctx context.Context, head *Head, key string) error {
	err := s.Store.Copy(ctx, key, head.Key, head.Version)
	if errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrNotFound) {
		return s.Store.Put(ctx, key, head.Stored)
	}
	return err
}
