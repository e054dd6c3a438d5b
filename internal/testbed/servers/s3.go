package servers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

const s3AccessKey, s3SecretKey, s3Region = "test-access-key", "test-secret-key", "us-east-1"

// s3Server gives each backend a gofakes3 of its own, inside this process, so that closing one frees its memory.
type s3Server struct{}

func startS3(context.Context) (Server, error) { return s3Server{}, nil }

func (s3Server) Stop() error { return nil }

func (s3Server) NewBackend(ctx context.Context, options Options) (Backend, error) {
	const bucket = "state"
	objects := s3mem.New()
	if err := objects.CreateBucket(bucket); err != nil {
		return nil, err
	}
	handler := &s3Conditions{objects: objects, next: gofakes3.New(seekingS3{objects}).Server()}
	direct, err := startFront(handler, Options{})
	if err != nil {
		return nil, err
	}
	backend, err := newS3Backend(ctx, newS3Client(direct.address), bucket, "", handler, options)
	if err != nil {
		return nil, errors.Join(err, direct.stop())
	}
	backend.release = direct.stop
	return backend, nil
}

func newS3Client(address string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: aws.String("http://" + address),
		Region:       s3Region,
		Credentials:  credentials.NewStaticCredentialsProvider(s3AccessKey, s3SecretKey, ""),
		UsePathStyle: true,
	})
}

func newS3Backend(
	ctx context.Context, client *s3.Client, bucket, folder string, handler http.Handler, options Options,
) (*bucketBackend, error) {
	direct, err := s3blob.OpenBucket(ctx, client, bucket,
		&s3blob.Options{RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired})
	if err != nil {
		return nil, err
	}
	if folder != "" {
		direct = blob.PrefixedBucket(direct, folder+"/")
		bucket += "/" + folder
	}
	front, err := startFront(options.refusing(handler, refuseAsS3), options)
	if err != nil {
		return nil, err
	}
	return &bucketBackend{
		url:    fmt.Sprintf("s3://%s?endpoint=http://%s&use_path_style=true&region=%s", bucket, front.address, s3Region),
		env:    []string{"AWS_ACCESS_KEY_ID=" + s3AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3SecretKey},
		front:  front,
		direct: direct,
	}, nil
}

// s3Conditions adds the conditions of S3 that gofakes3 ignores: those on a delete and on a copy's source.
type s3Conditions struct {
	objects *s3mem.Backend
	next    http.Handler
	writes  sync.RWMutex
}

func (c *s3Conditions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, want := r.URL.Path, ""
	if source := r.Header.Get("X-Amz-Copy-Source"); source != "" {
		path, _ = url.PathUnescape(source)
		want = r.Header.Get("X-Amz-Copy-Source-If-Match")
	} else if r.Method == http.MethodDelete {
		want = r.Header.Get("If-Match")
	}
	if want == "" {
		if r.Method != http.MethodGet {
			c.writes.RLock()
			defer c.writes.RUnlock()
		}
		c.next.ServeHTTP(w, r)
		return
	}

	c.writes.Lock()
	defer c.writes.Unlock()
	bucket, key, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	switch object, err := c.objects.HeadObject(bucket, key); {
	case err != nil:
		WriteS3Error(w, http.StatusNotFound, "NoSuchKey")
	case fmt.Sprintf("%x", object.Hash) != strings.Trim(want, `"`):
		WriteS3Error(w, http.StatusPreconditionFailed, "PreconditionFailed")
	default:
		c.next.ServeHTTP(w, r)
	}
}

// WriteS3Error answers a request as S3 does when it fails.
func WriteS3Error(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, http.StatusText(status))
}
