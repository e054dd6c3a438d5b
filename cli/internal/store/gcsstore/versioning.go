package gcsstore

import "context"

// KeepsVersions reports whether the bucket is versioned. That takes storage.buckets.get, which few roles have.
func (s *Store) KeepsVersions(ctx context.Context, _ string) (bool, error) {
	bucket, err := s.bucket.Attrs(ctx)
	if err != nil {
		return false, err
	}
	return bucket.VersioningEnabled, nil
}
