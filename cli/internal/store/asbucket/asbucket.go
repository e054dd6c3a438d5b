// Package asbucket presents a store as a gocloud.dev bucket, which is what upstream's backend is written against.
package asbucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Signer makes a URL through which a key can be read without credentials. A *blob.Bucket is one.
type Signer interface {
	SignedURL(ctx context.Context, key string, opts *blob.SignedURLOptions) (string, error)
}

// New returns a bucket over s. The signer may be nil. Closing the bucket closes s.
//
// Unlike gocloud.dev's own drivers it keeps no attributes, and deleting an absent key is no error.
func New(s store.Store, signer Signer) *blob.Bucket {
	return blob.NewBucket(&bucket{s, signer})
}

type bucket struct {
	store  store.Store
	signer Signer
}

func (b *bucket) ErrorCode(err error) gcerrors.ErrorCode {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return gcerrors.NotFound
	case errors.Is(err, store.ErrDenied):
		return gcerrors.PermissionDenied
	case errors.Is(err, store.ErrConflict):
		return gcerrors.FailedPrecondition
	case errors.Is(err, store.ErrUnsupported):
		return gcerrors.Unimplemented
	case errors.Is(err, store.ErrTooLarge):
		return gcerrors.ResourceExhausted
	}
	return gcerrors.Unknown
}

func (b *bucket) As(any) bool                        { return false }
func (b *bucket) ErrorAs(err error, target any) bool { return errors.As(err, target) }
func (b *bucket) Close() error                       { return b.store.Close() }

func (b *bucket) Attributes(ctx context.Context, key string) (*driver.Attributes, error) {
	entry, err := store.Stat(ctx, b.store, key)
	if err != nil {
		return nil, err
	}
	return &driver.Attributes{Size: entry.Size, ModTime: entry.ModTime}, nil
}

// ListPaged returns the whole listing as one page unless the caller sets a page size.
func (b *bucket) ListPaged(ctx context.Context, opts *driver.ListOptions) (*driver.ListPage, error) {
	if opts.Delimiter != "" && opts.Delimiter != "/" {
		return nil, fmt.Errorf("%w: listing by the delimiter %q", store.ErrUnsupported, opts.Delimiter)
	}
	entries, err := b.store.List(ctx, opts.Prefix, opts.Delimiter == "")
	if err != nil {
		return nil, err
	}
	page := &driver.ListPage{}
	for _, entry := range entries {
		if entry.Key <= string(opts.PageToken) {
			continue
		}
		if opts.PageSize > 0 && len(page.Objects) == opts.PageSize {
			page.NextPageToken = []byte(page.Objects[opts.PageSize-1].Key)
			break
		}
		page.Objects = append(page.Objects,
			&driver.ListObject{Key: entry.Key, Size: entry.Size, ModTime: entry.ModTime, IsDir: entry.IsFolder})
	}
	return page, nil
}

func (b *bucket) NewRangeReader(
	ctx context.Context, key string, offset, length int64, _ *driver.ReaderOptions,
) (driver.Reader, error) {
	object, err := b.store.Read(ctx, key)
	if err != nil {
		return nil, err
	}
	size := int64(len(object.Data))
	part := object.Data[min(offset, size):]
	if length >= 0 {
		part = part[:min(length, int64(len(part)))]
	}
	return &reader{bytes.NewReader(part), driver.ReaderAttributes{Size: size}}, nil
}

type reader struct {
	*bytes.Reader
	attributes driver.ReaderAttributes
}

func (r *reader) Attributes() *driver.ReaderAttributes { return &r.attributes }
func (r *reader) As(any) bool                          { return false }
func (r *reader) Close() error                         { return nil }

func (r *reader) Download(w io.Writer) error {
	_, err := r.WriteTo(w)
	return err
}

func (b *bucket) NewTypedWriter(ctx context.Context, key, _ string, opts *driver.WriterOptions) (driver.Writer, error) {
	return &writer{save: func(data []byte) error {
		// A cancelled context is how gocloud.dev abandons a write.
		if err := ctx.Err(); err != nil {
			return err
		}
		if opts.IfNotExist {
			_, err := b.store.Create(ctx, key, data)
			return err
		}
		return b.store.Put(ctx, key, data)
	}}, nil
}

type writer struct {
	bytes.Buffer
	save      func([]byte) error
	uploadErr error
}

// Upload is here because without it gocloud.dev would save the part that it read before an error.
func (w *writer) Upload(r io.Reader) error {
	_, w.uploadErr = w.ReadFrom(r)
	return w.uploadErr
}

func (w *writer) Close() error {
	if w.uploadErr != nil {
		return w.uploadErr
	}
	return w.save(w.Bytes())
}

func (b *bucket) Copy(ctx context.Context, dst, src string, _ *driver.CopyOptions) error {
	return b.store.Copy(ctx, dst, src, "")
}

func (b *bucket) Delete(ctx context.Context, key string, _ *driver.DeleteOptions) error {
	return b.store.Delete(ctx, key)
}

func (b *bucket) SignedURL(ctx context.Context, key string, opts *driver.SignedURLOptions) (string, error) {
	if b.signer == nil {
		return "", fmt.Errorf("%w: signed URLs", store.ErrUnsupported)
	}
	return b.signer.SignedURL(ctx, key, &blob.SignedURLOptions{
		Expiry:                   opts.Expiry,
		Method:                   opts.Method,
		ContentType:              opts.ContentType,
		EnforceAbsentContentType: opts.EnforceAbsentContentType,
		BeforeSign:               opts.BeforeSign,
	})
}
