package servers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/option"
)

type gcsServer struct {
	*child
	address string
	client  *storage.Client
	relay   *httputil.ReverseProxy
}

func startGCS(ctx context.Context) (_ Server, err error) {
	s := &gcsServer{}
	s.child, err = startChild(ctx, "bin/fake-gcs-server", func(folder string) (childSpec, error) {
		ports, err := freePorts(1)
		if err != nil {
			return childSpec{}, err
		}
		s.address = "127.0.0.1:" + ports[0]
		return childSpec{ready: accepts(s.address), args: []string{
			"-scheme", "http", "-host", "127.0.0.1", "-port", ports[0], "-public-host", s.address,
			"-external-url", "http://" + s.address, "-backend", "memory", "-log-level", "error", "-data", folder + "/none",
		}}, nil
	})
	if err != nil {
		return nil, err
	}
	s.relay = newRelay(s.address)
	s.client, err = storage.NewClient(context.WithoutCancel(ctx), option.WithoutAuthentication(),
		option.WithEndpoint("http://"+s.address+"/storage/v1/"),
		option.WithHTTPClient(&http.Client{Transport: s.relay.Transport}))
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *gcsServer) NewBackend(ctx context.Context, options Options) (Backend, error) {
	name := newBucketName()
	if err := s.client.Bucket(name).Create(ctx, "test", nil); err != nil {
		return nil, err
	}
	direct, err := gcsblob.OpenBucket(ctx, nil, name, &gcsblob.Options{Client: s.client})
	if err != nil {
		return nil, err
	}
	handler := &gcsConditions{server: s, bucket: s.client.Bucket(name)}
	front, err := startFront(options.refusing(handler, WriteGCSError), options)
	if err != nil {
		return nil, err
	}
	return &bucketBackend{
		url:    "gs://" + name,
		env:    []string{"STORAGE_EMULATOR_HOST=" + front.address, "GOOGLE_OAUTH_ACCESS_TOKEN=dummy"},
		front:  front,
		direct: direct,
	}, nil
}

// gcsConditions adds the conditions of GCS that fake-gcs-server ignores: those on a delete and on a copy's source.
type gcsConditions struct {
	server *gcsServer
	bucket *storage.BucketHandle
	writes sync.RWMutex
}

func (c *gcsConditions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Host = c.server.address // Downloads are served only under the public host.
	want := r.URL.Query().Get("ifSourceGenerationMatch")
	if r.Method == http.MethodDelete {
		want = r.URL.Query().Get("ifGenerationMatch")
	}
	if want == "" {
		if r.Method != http.MethodGet {
			c.writes.RLock()
			defer c.writes.RUnlock()
		}
		c.server.relay.ServeHTTP(w, r)
		return
	}

	c.writes.Lock()
	defer c.writes.Unlock()
	_, name, _ := strings.Cut(r.URL.Path, "/o/")
	name, _, _ = strings.Cut(name, "/rewriteTo/b/")
	switch attrs, err := c.bucket.Object(name).Attrs(r.Context()); {
	case errors.Is(err, storage.ErrObjectNotExist):
		WriteGCSError(w, http.StatusNotFound)
	case err != nil:
		WriteGCSError(w, http.StatusBadGateway)
	case strconv.FormatInt(attrs.Generation, 10) != want:
		WriteGCSError(w, http.StatusPreconditionFailed)
	default:
		c.server.relay.ServeHTTP(w, r)
	}
}

// WriteGCSError answers a request as GCS does when it fails.
func WriteGCSError(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error": {"code": %d, "message": %q}}`, status, http.StatusText(status))
}
