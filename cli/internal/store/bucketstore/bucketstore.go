// Package bucketstore is the store for a gocloud.dev driver that we do not know. It has no versions and no
// conditional writes, so it serves upstream's own persistence but cannot hold a journal.
package bucketstore

import (
	"context"
	"errors"
	"fmt"
	"io"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

var errNoConditions = fmt.Errorf("%w: conditional writes", store.ErrUnsupported)

// Store implements store.Store.
type Store struct{ bucket *blob.Bucket }

// New returns a store over a bucket. Closing it closes the bucket.
func New(bucket *blob.Bucket) *Store { return &Store{bucket} }

// Read implements store.Store. The version is always empty.
func (s *Store) Read(ctx context.Context, key string) (store.Object, error) {
	reader, err := s.bucket.NewReader(ctx, key, nil)
	if err != nil {
		return store.Object{}, classify(err)
	}
	defer reader.Close()
	data, err := store.ReadBody(ctx, reader, reader.Size())
	return store.Object{Data: data}, err
}

// Stat implements store.Stater.
func (s *Store) Stat(ctx context.Context, key string) (store.Entry, error) {
	attributes, err := s.bucket.Attributes(ctx, key)
	if err != nil {
		return store.Entry{}, classify(err)
	}
	return store.Entry{Key: key, Size: attributes.Size, ModTime: attributes.ModTime}, nil
}

// Create returns ErrUnsupported.
func (s *Store) Create(context.Context, string, []byte) (store.Version, error) {
	return "", errNoConditions
}

// Replace returns ErrUnsupported.
func (s *Store) Replace(context.Context, string, []byte, store.Version) (store.Version, error) {
	return "", errNoConditions
}

// DeleteVersion returns ErrUnsupported.
func (s *Store) DeleteVersion(context.Context, string, store.Version) error { return errNoConditions }

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	return classify(s.bucket.WriteAll(ctx, key, data, nil))
}

// Copy implements store.Store, without a version only.
func (s *Store) Copy(ctx context.Context, dst, src string, version store.Version) error {
	if version != "" {
		return errNoConditions
	}
	return classify(s.bucket.Copy(ctx, dst, src, nil))
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	options := &blob.ListOptions{Prefix: prefix}
	if depth == store.Shallow {
		options.Delimiter = "/"
	}
	var entries []store.Entry
	for objects := s.bucket.List(options); ; store.Progress(ctx, 0) {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return store.Arrange(entries, prefix, depth), nil
		} else if err != nil {
			return nil, classify(err)
		}
		entries = append(entries, store.Entry{Key: object.Key, Size: object.Size, ModTime: object.ModTime})
	}
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	return store.DeleteEach(ctx, keys, func(ctx context.Context, key string) error {
		if err := classify(s.bucket.Delete(ctx, key)); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	})
}

// Streams implements store.Store.
func (s *Store) Streams() store.Streams { return nil }

// Close implements store.Store.
func (s *Store) Close() error { return s.bucket.Close() }

func classify(err error) error {
	switch gcerrors.Code(err) {
	case gcerrors.NotFound:
		return fmt.Errorf("%w: %w", store.ErrNotFound, err)
	case gcerrors.PermissionDenied:
		return fmt.Errorf("%w: %w", store.ErrDenied, err)
	case gcerrors.Unimplemented:
		return fmt.Errorf("%w: %w", store.ErrUnsupported, err)
	case gcerrors.InvalidArgument, gcerrors.FailedPrecondition:
		return fmt.Errorf("%w: %w", store.ErrRejected, err)
	}
	return err
}
