package gcsstore

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// outcome classifies the result of a request on an object that may be absent. The client reports a missing bucket
// as a missing object, so a 404 is believed only once the bucket is known to exist. That costs a request only in a
// backend that is still empty: in any other, the first read finds something.
func (s *Store) outcome(ctx context.Context, key string, err error) error {
	if err == nil {
		s.bucketSeen.Store(true)
		return nil
	}
	if !errors.Is(err, storage.ErrObjectNotExist) && statusOf(err) != http.StatusNotFound {
		return classify(err)
	}
	if !s.bucketSeen.Load() {
		objects := s.bucket.Objects(ctx, &storage.Query{Prefix: s.object(key).ObjectName()})
		// A role that may list only its own folder is refused, but only by a bucket that exists.
		_, err := objects.Next()
		if err != nil && !errors.Is(err, iterator.Done) && statusOf(err) != http.StatusForbidden {
			return classify(err)
		}
		s.bucketSeen.Store(true)
	}
	return store.ErrNotFound
}

func classify(err error) error {
	if err == nil {
		return nil
	}
	kind := store.KindOfStatus(statusOf(err))
	switch {
	case errors.Is(err, storage.ErrBucketNotExist):
		kind = store.ErrRejected
	case errors.Is(kind, store.ErrRejected) && strings.Contains(err.Error(), "CRC32C"):
		kind = nil // The upload was damaged on its way.
	}
	return store.Mark(kind, err)
}

func statusOf(err error) int {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return reply.Code
	}
	return 0
}
