// Package emulated gives the stores' tests backends on the test servers, opened as upstream's CLI opens them.
package emulated

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/authhelpers"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// Start starts a server that lasts as long as the test.
func Start(t *testing.T, kind servers.Kind) servers.Server {
	server, err := servers.Start(t.Context(), kind)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server
}

// Backend is a server's backend with a record of its requests.
type Backend struct {
	servers.Backend
	mu       sync.Mutex
	requests []*http.Request
}

// Intercept stands in for the server, which it may call as next.
type Intercept func(w http.ResponseWriter, r *http.Request, next http.Handler)

// New returns an empty backend on an HTTP store, and points the test's environment at it. intercept may be nil.
func New(t *testing.T, server servers.Server, intercept Intercept) *Backend {
	b := &Backend{}
	b.Backend = NewWith(t, server, servers.Options{Intercept: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			b.mu.Lock()
			b.requests = append(b.requests, r.Clone(context.Background()))
			b.requests[len(b.requests)-1].Body = nil
			b.mu.Unlock()
			if intercept == nil {
				next.ServeHTTP(w, r)
			} else {
				intercept(w, r, next)
			}
		})
	}})
	return b
}

// NewWith returns an empty backend on any store, and points the test's environment at it.
func NewWith(t *testing.T, server servers.Server, options servers.Options) servers.Backend {
	backend, err := server.NewBackend(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, backend.Close()) })
	Isolate(t, backend.Env()...)
	return backend
}

// Isolate keeps the SDKs off the network for the rest of the test, and then sets env.
func Isolate(t *testing.T, env ...string) {
	for _, variable := range slices.Concat(servers.IsolatedEnv(), env) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Requests returns the requests made since it was last called.
func (b *Backend) Requests() []*http.Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := b.requests
	b.requests = nil
	return requests
}

// Methods is Requests, reduced to their methods.
func (b *Backend) Methods() (methods []string) {
	for _, request := range b.Requests() {
		methods = append(methods, request.Method)
	}
	return methods
}

// Mux returns the mux that upstream's backend would use for a URL.
func Mux(t *testing.T, rawURL string) *blob.URLMux {
	mux := &blob.URLMux{}
	switch scheme, _, _ := strings.Cut(rawURL, ":"); scheme {
	case gcsblob.Scheme:
		google, err := authhelpers.GoogleCredentialsMux(t.Context())
		require.NoError(t, err)
		return google
	case azureblob.Scheme:
		mux.RegisterBucket(scheme, &azureblob.URLOpener{
			MakeClient:        azureblob.NewDefaultClient,
			ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions(),
		})
	case s3blob.Scheme:
		mux.RegisterBucket(scheme, &s3blob.URLOpener{}) // The default one remembers the last URL's encryption.
	default:
		return blob.DefaultURLMux()
	}
	return mux
}

// OpenBucket opens a URL with gocloud.dev's own driver, without applying its path.
func OpenBucket(t *testing.T, rawURL string) (*blob.Bucket, *url.URL) {
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	bucket, err := Mux(t, rawURL).OpenBucket(t.Context(), rawURL)
	require.NoError(t, err)
	return bucket, u
}
