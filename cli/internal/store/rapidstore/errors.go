package rapidstore

import (
	"context"
	"errors"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// classify marks the errors that mean the same for every request.
func classify(err error) error {
	switch status.Code(err) {
	case codes.NotFound:
		// Only the message tells a missing bucket from a missing object.
		if errors.Is(err, storage.ErrBucketNotExist) || strings.Contains(err.Error(), "bucket does not exist") {
			return store.Mark(store.ErrRejected, err)
		}
		return store.Mark(store.ErrNotFound, err)
	case codes.PermissionDenied, codes.Unauthenticated:
		return store.Mark(store.ErrDenied, err)
	case codes.InvalidArgument:
		return store.Mark(store.ErrRejected, err)
	case codes.Unimplemented:
		return store.Mark(store.ErrUnsupported, err)
	case codes.Canceled:
		return store.Mark(context.Canceled, err)
	case codes.DeadlineExceeded:
		return store.Mark(context.DeadlineExceeded, err)
	}
	return err
}

// classifyConditional is classify for a request that has a condition.
func classifyConditional(err error) error {
	if code := status.Code(err); code == codes.FailedPrecondition || code == codes.AlreadyExists {
		return store.Mark(store.ErrConflict, err)
	}
	return classify(err)
}

// isFenced reports whether a write stream ended because its object was taken over, finalized or deleted.
func isFenced(err error) bool {
	code := status.Code(err)
	return code == codes.FailedPrecondition || code == codes.Aborted || code == codes.NotFound
}
