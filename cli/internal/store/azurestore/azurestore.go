// Package azurestore is the store for Azure Blob Storage. A version is an ETag.
package azurestore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	gocloud "gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

// Store implements store.Store.
type Store struct {
	*connection
	container *container.Client
	layout    store.Layout
}

// New returns the store of a bucket that azureblob opened from u. It makes no request, and ignores the URL's path.
func New(bucket *gocloud.Bucket, u *url.URL, layout store.Layout) (*Store, error) {
	var opened *container.Client
	if !bucket.As(&opened) {
		return nil, errors.New("the bucket was not opened by the Azure driver")
	}
	connection, client, err := connect(opened.URL(), u.Host)
	if err != nil {
		return nil, err
	}
	return &Store{connection, client, layout}, nil
}

func needsEscape(_ string, c rune, after string) bool {
	return c < ' ' || strings.ContainsRune("\\\"#%?\x7f", c) || c == '/' && after == ""
}

func (s *Store) blob(key string) *blockblob.Client {
	return s.container.NewBlockBlobClient(keyescape.Escape(key, needsEscape))
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// versionOf gives an ETag the quotes that it has in a header and lacks in a listing. It drops the mark of weakness
// that a proxy adds when it compresses a reply.
func versionOf(etag *azcore.ETag) store.Version {
	if bare := strings.Trim(strings.TrimPrefix(string(valueOf(etag)), "W/"), `"`); bare != "" {
		return store.Version(`"` + bare + `"`)
	}
	return ""
}

func ifMatch(version store.Version) *blob.AccessConditions {
	return &blob.AccessConditions{
		ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(version))},
	}
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, key string) (store.Object, error) {
	return s.ReadFront(ctx, key, blob.CountToEnd)
}

// ReadFront implements store.FrontReader.
func (s *Store) ReadFront(ctx context.Context, key string, size int64) (store.Object, error) {
	reply, err := s.blob(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Count: size}})
	if err != nil {
		return store.Object{}, classify(err)
	}
	defer reply.Body.Close()
	data, err := store.ReadBody(ctx, reply.Body, valueOf(reply.ContentLength))
	if err != nil {
		return store.Object{}, err
	}
	return store.Object{Data: data, Version: versionOf(reply.ETag)}, nil
}

// Stat implements store.Stater.
func (s *Store) Stat(ctx context.Context, key string) (store.Entry, error) {
	reply, err := s.blob(key).GetProperties(ctx, nil)
	if err != nil {
		return store.Entry{}, classify(err)
	}
	return store.Entry{
		Key: key, Size: valueOf(reply.ContentLength), ModTime: valueOf(reply.LastModified), Version: versionOf(reply.ETag),
	}, nil
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	return s.upload(ctx, key, data, &blob.AccessConditions{
		ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)},
	})
}

// Replace implements store.Store.
func (s *Store) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	if current == "" {
		return "", store.ErrConflict // An empty header would be no condition at all.
	}
	version, err := s.upload(ctx, key, data, ifMatch(current))
	return version, store.ConflictIfAbsent(err)
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	_, err := s.upload(ctx, key, data, nil)
	return err
}

// upload is one request whatever the size: Put Blob takes 5,000 MiB.
func (s *Store) upload(
	ctx context.Context, key string, data []byte, conditions *blob.AccessConditions,
) (store.Version, error) {
	reply, err := s.blob(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), &blockblob.UploadOptions{
		AccessConditions: conditions,
		HTTPHeaders:      &blob.HTTPHeaders{BlobContentType: new(http.DetectContentType(data))},
	})
	if err != nil {
		return "", classify(err)
	}
	return versionOf(reply.ETag), nil
}

// Copy implements store.Store. Azure may finish a copy after its reply, so this waits until it has.
func (s *Store) Copy(ctx context.Context, dst, src string, version store.Version) error {
	options := &blob.StartCopyFromURLOptions{}
	if version != "" {
		options.SourceModifiedAccessConditions = &blob.SourceModifiedAccessConditions{
			SourceIfMatch: new(azcore.ETag(version)),
		}
	}
	started, err := s.blob(dst).StartCopyFromURL(ctx, s.blob(src).URL(), options)
	if err != nil {
		return classify(err)
	}
	status, copied := valueOf(started.CopyStatus), ""
	for pause := 20 * time.Millisecond; status == blob.CopyStatusTypePending; pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		reply, err := s.blob(dst).GetProperties(ctx, nil)
		if err != nil {
			return classify(err)
		}
		if status = valueOf(reply.CopyStatus); valueOf(reply.CopyProgress) != copied {
			copied = valueOf(reply.CopyProgress)
			store.Progress(ctx, 0)
		}
	}
	if status != blob.CopyStatusTypeSuccess {
		return fmt.Errorf("the copy ended with the status %q", status)
	}
	return nil
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	err := store.DeleteEach(ctx, keys, func(ctx context.Context, key string) error {
		_, err := s.blob(key).Delete(ctx, nil)
		return classify(err)
	})
	if err == nil {
		s.pruneFolders(ctx, keys...)
	}
	return err
}

// DeleteVersion implements store.Store.
func (s *Store) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	if current == "" {
		return store.ErrConflict
	}
	_, err := s.blob(key).Delete(ctx, &blob.DeleteOptions{AccessConditions: ifMatch(current)})
	if err == nil {
		s.pruneFolders(ctx, key)
	}
	return store.ConflictIfAbsent(classify(err))
}

// Streams implements store.Store.
func (s *Store) Streams() store.Streams { return nil }

// Close implements store.Store.
func (s *Store) Close() error {
	s.Reconnect()
	return nil
}
