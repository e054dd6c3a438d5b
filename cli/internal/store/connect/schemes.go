package connect

import (
	"context"
	"errors"
	"net/url"
	"sync"

	"gocloud.dev/blob"
)

const postgresScheme = "postgres"

var registering sync.Mutex

// RegisterSchemes makes the default mux know postgres://, unless it already does. Upstream asks that mux whether a
// URL is a self-managed backend's, and with this its own PostgreSQL driver can stay out of the binary.
func RegisterSchemes() {
	registering.Lock()
	defer registering.Unlock()
	if mux := blob.DefaultURLMux(); !mux.ValidBucketScheme(postgresScheme) {
		mux.RegisterBucket(postgresScheme, postgresOpener{})
	}
}

type postgresOpener struct{}

// OpenBucketURL leaves the prefix to its caller, as the mux expects.
func (postgresOpener) OpenBucketURL(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	return nil, errors.ErrUnsupported
}
