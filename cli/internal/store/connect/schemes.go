package connect

import (
	"context"
	"net/url"
	"sync"

	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/asbucket"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

var registering sync.Mutex

// RegisterSchemes makes the default mux know the schemes that it lacks, such as postgres://. Upstream asks that mux
// whether a URL is a self-managed backend's, and with this its own PostgreSQL driver can stay out of the binary.
func RegisterSchemes() {
	registering.Lock()
	defer registering.Unlock()
	for _, d := range drivers {
		if mux := blob.DefaultURLMux(); !d.overBucket && !mux.ValidBucketScheme(d.scheme) {
			mux.RegisterBucket(d.scheme, d)
		}
	}
}

// OpenBucketURL leaves the prefix to its caller, as the mux expects.
func (d driver) OpenBucketURL(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	opened, err := d.open(ctx, target{url: u})
	if err != nil {
		return nil, err
	}
	return asbucket.New(reliable.Wrap(opened, reliable.Options{}), nil), nil
}
