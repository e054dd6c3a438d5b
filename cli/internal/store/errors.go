package store

import (
	"errors"
	"fmt"
)

// Mark gives err a kind, which is one of this package's errors. A nil kind leaves err as it is.
func Mark(kind, err error) error {
	if kind == nil || err == nil {
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// ConflictIfAbsent is for a request on the condition of a version, which an absent key does not have.
func ConflictIfAbsent(err error) error {
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w: the key is absent", ErrConflict)
	}
	return err
}
