package azurestore

import (
	"context"
	"errors"
)

// KeepsVersions reports whether the account is versioned, which shows only on a blob that was just written.
func (s *Store) KeepsVersions(ctx context.Context, fresh string) (bool, error) {
	if fresh == "" {
		return false, errors.New("only a new blob shows whether versions are kept")
	}
	reply, err := s.blob(fresh).GetProperties(ctx, nil)
	if err != nil {
		return false, classify(err)
	}
	return valueOf(reply.VersionID) != "", nil
}
