package servers

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers/rapidserver"
)

// RapidOptions choose what the Rapid server models beyond the protocol.
type RapidOptions struct {
	// WriteInterval is the least time between two writes to one object name. The service documents a second.
	WriteInterval time.Duration
	// NoFinalizeTime leaves that time out of a stream's last reply, as Google's storage-testbench does.
	NoFinalizeTime bool
}

// RapidServer is a model of zonal buckets, served from this process.
type RapidServer struct {
	server  *rapidserver.Server
	options RapidOptions
}

func startRapid(ctx context.Context) (Server, error) {
	server, err := StartRapid(ctx, RapidOptions{})
	if err != nil {
		return nil, err
	}
	return server, nil
}

// StartRapid starts a Rapid server.
func StartRapid(ctx context.Context, options RapidOptions) (*RapidServer, error) {
	server, err := rapidserver.Start(ctx)
	if err != nil {
		return nil, err
	}
	return &RapidServer{server: server, options: options}, nil
}

// NewBackend returns a *RapidBackend.
func (s *RapidServer) NewBackend(_ context.Context, options Options) (Backend, error) {
	if options.Intercept != nil {
		return nil, errors.New("the Rapid server has no HTTP requests to intercept; use its bucket's SetFaults")
	}
	address, err := options.route(s.server.Address)
	if err != nil {
		return nil, err
	}
	bucket := s.server.NewBucket(rapidserver.Options{
		WriteInterval: s.options.WriteInterval, NoFinalizeTime: s.options.NoFinalizeTime, OnRequest: options.OnRequest,
	})
	if options.Proxy != nil {
		bucket.SetFaults(rapidserver.Faults{Before: options.refuseAsRapid})
	}
	return &RapidBackend{Bucket: bucket, server: s.server, address: address}, nil
}

// Stop ends every request.
func (s *RapidServer) Stop() error {
	s.server.Stop()
	return nil
}

// RapidBackend is a bucket of its own.
type RapidBackend struct {
	// Bucket lets a test kill streams and refuse requests.
	Bucket  *rapidserver.Bucket
	server  *rapidserver.Server
	address string
}

// URL implements Backend.
func (b *RapidBackend) URL() string { return "gs://" + b.Bucket.Name + "?gcs_api=rapid" }

// Env also keeps Google's libraries from looking for credentials or a metadata server.
func (b *RapidBackend) Env() []string {
	return []string{
		"STORAGE_EMULATOR_HOST_GRPC=" + b.address,
		"GCE_METADATA_HOST=127.0.0.1:1",
		"GOOGLE_OAUTH_ACCESS_TOKEN=dummy",
	}
}

// Keys implements Objects.
func (b *RapidBackend) Keys(_ context.Context, prefix string) ([]string, error) {
	var keys []string
	for _, name := range b.Bucket.Names() {
		if strings.HasPrefix(name, prefix) {
			keys = append(keys, name)
		}
	}
	return keys, nil
}

// Get implements Objects.
func (b *RapidBackend) Get(_ context.Context, key string) ([]byte, error) {
	object, ok := b.Bucket.Get(key)
	if !ok {
		return nil, fmt.Errorf("%s: %w", key, fs.ErrNotExist)
	}
	return object.Data, nil
}

// Put writes a finalized object.
func (b *RapidBackend) Put(_ context.Context, key string, data []byte) error {
	b.Bucket.Put(key, rapidserver.Object{Data: data, Updated: time.Now(), Finalized: true})
	return nil
}

// Delete implements Objects.
func (b *RapidBackend) Delete(_ context.Context, key string) error {
	b.Bucket.Delete(key)
	return nil
}

// Close implements Backend.
func (b *RapidBackend) Close() error {
	b.server.RemoveBucket(b.Bucket)
	return nil
}
