package s3store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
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
	if kind == nil {
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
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

// deniedWithout reports a failure to get credentials as ErrDenied, so that an expired login fails at once.
// The SDK's providers have done their own retrying by then.
type deniedWithout struct{ aws.CredentialsProvider }

func (d deniedWithout) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := d.CredentialsProvider.Retrieve(ctx)
	if err != nil && ctx.Err() == nil && statusOf(err) < http.StatusInternalServerError {
		err = fmt.Errorf("%w: %w", store.ErrDenied, err)
	}
	return credentials, err
}
