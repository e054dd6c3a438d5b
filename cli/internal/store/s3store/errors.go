package s3store

import (
	"errors"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// classify goes by the error's code first: a status alone does not prove that a key is absent.
func classify(err error) error {
	if err == nil || errors.Is(err, store.ErrDenied) {
		return err
	}
	var kind error
	switch codeOf(err) {
	case "NoSuchKey":
		kind = store.ErrNotFound
	case "NotImplemented":
		kind = store.ErrUnsupported
	case "InvalidObjectState":
		kind = store.ErrArchived
	case "EntityTooLarge":
		kind = store.ErrTooLarge
	case "ExpiredToken", "InvalidToken", "TokenRefreshRequired":
		kind = store.ErrDenied
	case "RequestTimeout", "RequestTimeTooSkewed", "IncompleteBody", "BadDigest", "SlowDown", "KMS.ThrottlingException",
		"ThrottlingException":
		return err // These pass, though their status says otherwise.
	default:
		kind = store.KindOfStatus(statusOf(err))
	}
	// The SDK gives a bad region or bucket name no error type of its own.
	if strings.Contains(err.Error(), "failed to resolve service endpoint") {
		kind = store.ErrRejected
	}
	return store.Mark(kind, err)
}

func codeOf(err error) string {
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		return reply.ErrorCode()
	}
	return ""
}

func statusOf(err error) int {
	var reply interface{ HTTPStatusCode() int }
	if errors.As(err, &reply) {
		return reply.HTTPStatusCode()
	}
	return 0
}
