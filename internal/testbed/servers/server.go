// Package servers starts the state stores that tests and benchmarks run against. Every server listens on
// loopback alone and is stopped by the process that started it.
package servers

import (
	"context"
	"net/http"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
)

// Kind names a store and the server that stands in for it.
type Kind string

// The stores.
const (
	Files     Kind = "files"
	S3        Kind = "s3"
	SeaweedFS Kind = "seaweedfs"
	MinIO     Kind = "minio"
	GCS       Kind = "gcs"
	Rapid     Kind = "rapid"
	Azure     Kind = "azure"
	Postgres  Kind = "postgres"
)

// Server is a running store.
type Server interface {
	// NewBackend returns an empty backend that shares no keys with any other.
	NewBackend(ctx context.Context, options Options) (Backend, error)
	Stop() error
}

// Options put something between a backend's clients and its server. A server that cannot honour one that is
// set returns an error.
type Options struct {
	// Intercept wraps every HTTP request, for the stores that speak HTTP.
	Intercept func(next http.Handler) http.Handler
	// OnRequest is called before each request is served, with the bytes that it uploads. It may sleep to add
	// latency. For PostgreSQL and Rapid a request is one round trip. Files make no requests.
	OnRequest func(uploaded int64)
	// Proxy is started, and carries all of the clients' connections. The caller closes it.
	Proxy *faultproxy.Proxy
}

// Backend is one place to keep Pulumi state.
type Backend interface {
	// URL is the value of PULUMI_BACKEND_URL.
	URL() string
	// Env is what a process needs to reach the URL, as NAME=value.
	Env() []string
	Objects
	Close() error
}

// Objects reaches a backend's keys, relative to its URL, without the code under test and without Options.
type Objects interface {
	// Keys lists every key under a prefix, sorted.
	Keys(ctx context.Context, prefix string) ([]string, error)
	// Get returns an error that is fs.ErrNotExist if the key is absent.
	Get(ctx context.Context, key string) ([]byte, error)
	Put(ctx context.Context, key string, data []byte) error
	Delete(ctx context.Context, key string) error
}
