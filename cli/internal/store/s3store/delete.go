package s3store

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	maxBatch = 1000
	// parallelBatches stays under the 3,500 deletes a second that S3 allows a prefix.
	parallelBatches = 3
)

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	batches := slices.Collect(slices.Chunk(keys, maxBatch))
	return parallel.Each(ctx, parallelBatches, batches, func(ctx context.Context, _ int, batch []string) error {
		defer store.Progress(ctx, 0)
		return s.deleteBatch(ctx, batch)
	})
}

func (s *Store) deleteBatch(ctx context.Context, keys []string) error {
	if len(keys) == 1 || s.singleDeletes.Load() {
		return store.DeleteEach(ctx, keys, s.deleteOne)
	}
	batch := &types.Delete{Quiet: aws.Bool(true)}
	for _, key := range keys {
		batch.Objects = append(batch.Objects, types.ObjectIdentifier{Key: objectName(key)})
	}
	out, err := s.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &s.bucket, Delete: batch})
	switch err = classify(err); {
	case err == nil && len(out.Errors) == 0:
		return nil
	case err == nil:
		return store.DeleteEach(ctx, keys, s.deleteOne) // This finds each failure's real kind.
	case errors.Is(err, store.ErrUnsupported), errors.Is(err, store.ErrRejected), errors.Is(err, store.ErrDenied),
		errors.Is(err, store.ErrNotFound), codeOf(err) == "BadDigest":
		// The server has no batches, or wants a checksum of them that the SDK no longer sends.
		if err = store.DeleteEach(ctx, keys, s.deleteOne); err == nil {
			s.singleDeletes.Store(true)
		}
	}
	return err
}

func (s *Store) deleteOne(ctx context.Context, key string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: objectName(key)})
	if codeOf(err) == "NoSuchKey" {
		return nil
	}
	return classify(err)
}

// DeleteVersion implements store.Store. It looks at the key first, because many servers ignore the condition on a
// delete, and report success for an absent key.
func (s *Store) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	out, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: objectName(key)})
	if err != nil {
		return store.ConflictIfAbsent(classify(err))
	}
	_ = out.Body.Close()
	if versionOf(out.ETag) != current {
		return store.ErrConflict
	}
	return s.ifMatch(ctx, key, current, func(etag *string) error { return s.deleteIf(ctx, key, etag) })
}

// deleteIf treats a server that rejects the condition as one that ignores it. Conditions on deletes came to S3 later
// than those on uploads, so a server can hold a journal without them.
func (s *Store) deleteIf(ctx context.Context, key string, etag *string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: objectName(key), IfMatch: etag})
	if errors.Is(classify(err), store.ErrUnsupported) {
		return s.deleteOne(ctx, key)
	}
	return err
}
