package s3store

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Servers that speak S3 differ most in their conditions. Two are doubted until a probe has been refused:
//
//   - MinIO of January 2025 ignores If-Match on an absent key. So Replace first looks whether the key is there.
//     A delete between that look and the upload is undone, which no request can prevent.
//   - Ceph ignores the condition on a copy's source. So Copy declines one, and its caller reads and writes instead.

var errCopyUnproven = fmt.Errorf("%w: the condition on a copy's source", store.ErrUnsupported)

// Probe implements store.Prober.
func (s *Store) Probe(ctx context.Context, probe store.Probe) (store.Answer, error) {
	var err error
	switch probe.Kind {
	case store.CreatePresent:
		_, err = s.upload(ctx, probe.Key, probe.Data, condition{ifNoneMatch: aws.String("*")})
	case store.ReplaceStale, store.ReplaceAbsent:
		_, err = s.upload(ctx, probe.Key, probe.Data, condition{ifMatch: s.etagOf(probe.Version)})
	case store.CopyStale:
		err = s.copyIf(ctx, probe.Key, probe.Source, s.etagOf(probe.Version))
	case store.DeleteStale:
		err = s.deleteIf(ctx, probe.Key, s.etagOf(probe.Version))
	}
	refused := statusOf(err) == http.StatusPreconditionFailed ||
		probe.Kind == store.ReplaceAbsent && codeOf(err) == "NoSuchKey"
	if err != nil && !refused {
		return store.NoAnswer, classify(err)
	}

	accepted := store.WorkedAround
	switch probe.Kind {
	case store.ReplaceAbsent:
		s.refusesAbsent.Store(refused)
	case store.CopyStale:
		s.refusesStaleCopy.Store(refused)
	case store.CreatePresent, store.ReplaceStale:
		accepted = store.Accepted
	}
	if refused {
		return store.Refused, nil
	}
	return accepted, nil
}

// requirePresent stands in for a server that has not been seen to refuse If-Match on an absent key.
func (s *Store) requirePresent(ctx context.Context, key string) error {
	if s.refusesAbsent.Load() {
		return nil
	}
	_, err := s.Stat(ctx, key)
	return store.ConflictIfAbsent(err)
}

// versionOf drops the mark of weakness that a proxy adds when it compresses a reply: the object is the same.
func versionOf(etag *string) store.Version {
	return store.Version(strings.Trim(strings.TrimPrefix(aws.ToString(etag), "W/"), `"`))
}

func (s *Store) etagOf(version store.Version) *string {
	if s.bareETags.Load() {
		return aws.String(string(version))
	}
	return aws.String(`"` + string(version) + `"`)
}

// ifMatch sends a request on the condition that key is at version.
func (s *Store) ifMatch(ctx context.Context, key string, version store.Version, send func(etag *string) error) error {
	if version == "" {
		return store.ErrConflict // An empty header would be no condition at all.
	}
	etag, bare := s.etagOf(version), string(version)
	err := send(etag)
	if statusOf(err) == http.StatusPreconditionFailed && *etag != bare {
		// Some versions of Ceph match only an ETag without quotes. Others might ignore such a header, so it is sent
		// only to a server that has just refused the ETag that it still reports.
		head, headErr := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: objectName(key)})
		if headErr != nil && statusOf(headErr) != http.StatusNotFound {
			return classify(headErr)
		}
		if headErr == nil && versionOf(head.ETag) == version {
			if err = send(&bare); err == nil {
				s.bareETags.Store(true)
			}
		}
	}
	return store.ConflictIfAbsent(classify(err))
}
