package store

import (
	"errors"
	"fmt"
	"slices"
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

// Ignore returns nil for an error of one of some kinds.
func Ignore(err error, kinds ...error) error {
	if slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		return nil
	}
	return err
}
