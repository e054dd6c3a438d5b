package store

import "context"

// Stater is a Store that can describe one key more cheaply than by listing it.
type Stater interface {
	// Stat returns ErrNotFound if the key is absent.
	Stat(ctx context.Context, key string) (Entry, error)
}

// Stat describes a key without downloading it, or returns ErrNotFound.
func Stat(ctx context.Context, s Store, key string) (Entry, error) {
	if stater, ok := s.(Stater); ok {
		return stater.Stat(ctx, key)
	}
	entries, err := s.List(ctx, key, Shallow)
	if err != nil {
		return Entry{}, err
	}
	for _, entry := range entries {
		if entry.Key == key && !entry.IsFolder {
			return entry, nil
		}
	}
	return Entry{}, ErrNotFound
}
