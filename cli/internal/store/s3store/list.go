package s3store

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	asked := keyescape.Prefix(prefix, needsEscape)
	if s.isDirectoryBucket() {
		asked, _ = path.Split(asked)
	}
	in := &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &asked}
	if depth == store.Shallow {
		in.Delimiter = aws.String("/")
	}
	var entries []store.Entry
	for {
		page, err := s.client.ListObjectsV2(ctx, in)
		if err != nil {
			return nil, classify(err)
		}
		for _, object := range page.Contents {
			entries = append(entries, store.Entry{
				Key:     keyescape.Unescape(aws.ToString(object.Key)),
				Size:    aws.ToInt64(object.Size),
				ModTime: aws.ToTime(object.LastModified),
				Version: versionOf(object.ETag),
			})
		}
		for _, folder := range page.CommonPrefixes {
			entries = append(entries, store.Entry{Key: keyescape.Unescape(aws.ToString(folder.Prefix))})
		}
		if aws.ToString(page.NextContinuationToken) == "" {
			if aws.ToBool(page.IsTruncated) {
				return nil, errors.New("the server cut a listing short and gave no way to continue it")
			}
			return store.Arrange(entries, prefix, depth), nil
		}
		in.ContinuationToken = page.NextContinuationToken
		store.Progress(ctx, 0)
	}
}

// isDirectoryBucket recognises S3 Express and its access points, which list only whole folders, in no order.
func (s *Store) isDirectoryBucket() bool {
	return strings.HasSuffix(s.bucket, "--x-s3") || strings.HasSuffix(s.bucket, "--xa-s3")
}
