package reliable

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// maxContradictions is how often a store may refuse a write whose condition it reports to be true, before it is blamed.
// One that has accepted a replace is not blamed for refusing another.
const maxContradictions = 3

var errRefusesEveryReplace = fmt.Errorf(
	"%w: it refuses a conditional write whose condition is true", store.ErrUnsupported)

// Create implements store.Store. A key that holds exactly data counts as created by this call, so writers that
// must tell each other apart put a nonce in it. ErrConflict means that the key was seen to hold something else.
func (s *Store) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	return s.writeIf(ctx, "create", key, data,
		func(ctx context.Context) (store.Version, error) { return s.inner.Create(ctx, key, data) },
		func(found *store.Object) bool { return found == nil })
}

// Replace implements store.Store, and reads back as Create does. ErrConflict means that the key was seen absent
// or with other bytes at another version. It does not prove that this write never landed before that one.
func (s *Store) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	version, err := s.writeIf(ctx, "replace", key, data,
		func(ctx context.Context) (store.Version, error) { return s.inner.Replace(ctx, key, data, current) },
		func(found *store.Object) bool { return found != nil && found.Version == current })
	if err == nil {
		s.hasReplaced.Store(true)
	}
	return version, err
}

// writeIf believes a write's success but never its failure: a write can land and still report a conflict, an
// absent key or a broken connection. holds says whether the condition is true of what a read found.
func (s *Store) writeIf(
	ctx context.Context, name, key string, data []byte,
	write func(context.Context) (store.Version, error), holds func(found *store.Object) bool,
) (version store.Version, err error) {
	op, contradictions := s.begin(name, key), 0
	err = op.retry(ctx, func() error {
		writing := request{name: name, key: key, upload: int64(len(data))}
		writeErr := op.send(ctx, writing, func(ctx context.Context) (_ int, err error) {
			version, err = write(ctx)
			return 0, err
		})
		if writeErr == nil || ctx.Err() != nil || isAny(writeErr, store.ErrNotDurable, ErrReadOnly) {
			return writeErr
		}

		object, readErr := op.read(ctx, key)
		found := &object
		if errors.Is(readErr, store.ErrNotFound) {
			found, readErr = nil, nil
		}
		switch {
		case readErr == nil && found != nil && bytes.Equal(found.Data, data):
			version = found.Version
			return op.confirm(ctx)
		case isAny(writeErr, store.ErrUnsupported, store.ErrTooLarge):
			return writeErr
		case readErr != nil:
			return fmt.Errorf("outcome unknown: %w; reading it back: %w", unproven(writeErr), readErr)
		case !holds(found):
			return store.ErrConflict
		case errors.Is(writeErr, store.ErrConflict) && (found == nil || !s.hasReplaced.Load()):
			if contradictions++; contradictions == maxContradictions && found == nil {
				return store.ErrWasDeleted
			} else if contradictions == maxContradictions {
				return errRefusesEveryReplace
			}
		}
		return unproven(writeErr)
	})
	if err != nil {
		return "", err
	}
	return version, nil
}

// confirm comes between a read that shows that a write has landed, and counting that write.
func (op *operation) confirm(ctx context.Context) error {
	confirmer := store.ConfirmerOf(op.store.inner)
	if confirmer == nil {
		return nil
	}
	err := op.send(ctx, request{name: "confirm", key: op.key}, func(ctx context.Context) (int, error) {
		return 0, confirmer.Confirm(ctx, op.key)
	})
	if err != nil {
		return fmt.Errorf("the server has taken the write and not acknowledged it, as when it waits for a standby: %w", err)
	}
	return nil
}

// unproven keeps an error's words but drops a claim about the key that no read has confirmed.
func unproven(err error) error {
	if isAny(err, store.ErrConflict, store.ErrNotFound) {
		return errors.New("the store reported, unconfirmed: " + err.Error())
	}
	return err
}
