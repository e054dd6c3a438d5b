package s3store

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Needs are what the server has shown so far that it needs.
type Needs struct{ BareETags, SingleDeletes, Checksums bool }

// Needs is for reports.
func (s *Store) Needs() Needs {
	return Needs{s.bareETags.Load(), s.singleDeletes.Load(), s.needsChecksums.Load()}
}

// KeepsVersions reports whether the bucket is versioned. Few roles may ask that, so it also looks at a key that
// was just written, if it is given one.
func (s *Store) KeepsVersions(ctx context.Context, fresh string) (bool, error) {
	bucket, err := s.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &s.bucket})
	if err == nil {
		return bucket.Status == types.BucketVersioningStatusEnabled, nil
	}
	if fresh == "" {
		return false, classify(err)
	}
	object, headErr := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: objectName(fresh)})
	if headErr != nil {
		return false, errors.Join(classify(err), classify(headErr))
	}
	id := aws.ToString(object.VersionId)
	return id != "" && id != "null", nil
}
