// Package s3store is the store for Amazon S3 and the services that speak its protocol. A version is an ETag.
package s3store

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

// Store implements store.Store.
type Store struct {
	*connection
	client     *s3.Client
	bucket     string
	encryption types.ServerSideEncryption
	kmsKey     *string

	// What the server has shown that it needs.
	bareETags, singleDeletes, needsChecksums atomic.Bool
	// The conditions that it has been seen to honour.
	refusesAbsent, refusesStaleCopy atomic.Bool
}

// New returns the store of a bucket that s3blob opened from u, with that bucket's credentials, endpoint and
// checksum settings. It makes no request, and ignores the URL's path.
func New(bucket *blob.Bucket, u *url.URL) (*Store, error) {
	var opened *s3.Client
	if !bucket.As(&opened) {
		return nil, errors.New("the bucket was not opened by the S3 driver")
	}
	s := &Store{bucket: u.Host}
	s.client = s3.New(opened.Options(), tune, func(o *s3.Options) { s.connection = connect(o, u) })
	query := u.Query()
	for _, known := range s.encryption.Values() {
		if strings.EqualFold(string(known), query.Get("ssetype")) {
			s.encryption = known
		}
	}
	if key := query.Get("kmskeyid"); key != "" {
		s.kmsKey = &key
	}
	return s, nil
}

func tune(o *s3.Options) {
	// The reliable layer retries, and reads back first. The SDK would hide that an attempt may have landed.
	o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
	// Waiting for "100 Continue" adds a round trip to every upload over 2 MiB.
	o.ContinueHeaderThresholdBytes = -1
	o.DisableLogOutputChecksumValidationSkipped = true
}

func needsEscape(_ string, c rune, _ string) bool { return c < ' ' }

func objectName(key string) *string { return aws.String(keyescape.Escape(key, needsEscape)) }

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, key string) (store.Object, error) {
	return s.read(ctx, key, nil)
}

// ReadFront implements store.FrontReader.
func (s *Store) ReadFront(ctx context.Context, key string, size int64) (store.Object, error) {
	return s.read(ctx, key, aws.String("bytes=0-"+strconv.FormatInt(size-1, 10)))
}

func (s *Store) read(ctx context.Context, key string, byteRange *string) (store.Object, error) {
	out, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: objectName(key), Range: byteRange})
	if err != nil {
		return store.Object{}, classify(err)
	}
	defer out.Body.Close()
	data, err := store.ReadBody(ctx, out.Body, aws.ToInt64(out.ContentLength))
	if err != nil {
		return store.Object{}, err
	}
	return store.Object{Data: data, Version: versionOf(out.ETag)}, nil
}

// Stat implements store.Stater. It asks for one byte, because the answer to a HEAD does not say whether it is the
// key or the bucket that is missing.
func (s *Store) Stat(ctx context.Context, key string) (store.Entry, error) {
	out, err := s.client.GetObject(ctx,
		&s3.GetObjectInput{Bucket: &s.bucket, Key: objectName(key), Range: aws.String("bytes=0-0")})
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		empty, err := s.Read(ctx, key)
		return store.Entry{Key: key, Size: int64(len(empty.Data)), Version: empty.Version}, err
	} else if err != nil {
		return store.Entry{}, classify(err)
	}
	defer out.Body.Close()
	_, _ = out.Body.Read(make([]byte, 2)) // Reaching the end lets the connection be used again.
	entry := store.Entry{
		Key: key, Size: aws.ToInt64(out.ContentLength), ModTime: aws.ToTime(out.LastModified), Version: versionOf(out.ETag),
	}
	if _, total, ok := strings.Cut(aws.ToString(out.ContentRange), "/"); ok {
		entry.Size, _ = strconv.ParseInt(total, 10, 64)
	}
	return entry, nil
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	out, err := s.upload(ctx, key, data, condition{ifNoneMatch: aws.String("*")})
	if err != nil {
		return "", classify(err)
	}
	return newVersion(out)
}

// Replace implements store.Store.
func (s *Store) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	if err := s.requirePresent(ctx, key); err != nil {
		return "", err
	}
	var out *s3.PutObjectOutput
	err := s.ifMatch(ctx, key, current, func(etag *string) (err error) {
		out, err = s.upload(ctx, key, data, condition{ifMatch: etag})
		return err
	})
	if err != nil {
		return "", err
	}
	return newVersion(out)
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	_, err := s.upload(ctx, key, data, condition{})
	return classify(err)
}

// Copy implements store.Store.
func (s *Store) Copy(ctx context.Context, dst, src string, version store.Version) (err error) {
	switch {
	case version == "":
		err = classify(s.copyIf(ctx, dst, src, nil))
	case !s.refusesStaleCopy.Load():
		return errCopyUnproven
	default:
		err = s.ifMatch(ctx, src, version, func(etag *string) error { return s.copyIf(ctx, dst, src, etag) })
	}
	// SeaweedFS calls an absent source an invalid argument.
	if codeOf(err) == "InvalidArgument" {
		if _, statErr := s.Stat(ctx, src); errors.Is(statErr, store.ErrNotFound) {
			return statErr
		}
	}
	return err
}

func (s *Store) copyIf(ctx context.Context, dst, src string, etag *string) error {
	_, err := s.client.CopyObject(ctx, &s3.CopyObjectInput{
		Bucket:               &s.bucket,
		Key:                  objectName(dst),
		CopySource:           aws.String(copySource(s.bucket + "/" + *objectName(src))),
		CopySourceIfMatch:    etag,
		ServerSideEncryption: s.encryption,
		SSEKMSKeyId:          s.kmsKey,
	})
	return err
}

// copySource keeps slashes, which StorageGRID insists on, and escapes plus signs, which servers read as spaces.
func copySource(path string) string {
	return strings.NewReplacer("%2F", "/", "+", "%2B").Replace(url.PathEscape(path))
}

// Streams implements store.Store.
func (s *Store) Streams() store.Streams { return nil }

// Close implements store.Store.
func (s *Store) Close() error {
	s.Reconnect()
	return nil
}
