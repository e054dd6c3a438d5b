package connect

import (
	"context"
	"net/url"
	"sync"

	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/asbucket"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/pgstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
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
	opened, err := pgstore.Open(ctx, u)
	if err != nil {
		return nil, err
	}
	return asbucket.New(reliable.Wrap(opened, reliable.Options{}), nil), nil
}
