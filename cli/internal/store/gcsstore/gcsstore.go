// Package gcsstore is the store for ordinary Google Cloud Storage buckets. A version is a generation.
package gcsstore

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Store implements store.Store.
type Store struct {
	*connection
	bucket *storage.BucketHandle
	// bucketSeen is set once any request has shown that the bucket exists.
	bucketSeen atomic.Bool
}

// Open returns the store of a gs:// URL's bucket. It makes no request, and ignores the URL's path.
func Open(ctx context.Context, u *url.URL) (*Store, error) {
	connection, client, err := connect(ctx, u)
	if err != nil {
		return nil, err
	}
	// The client would retry for ever. The reliable layer has a budget, and reads back first.
	bucket := client.Bucket(u.Host).Retryer(storage.WithPolicy(storage.RetryNever))
	return &Store{connection: connection, bucket: bucket}, nil
}

func needsEscape(_ string, c rune, _ string) bool { return c == '\n' || c == '\r' }

func (s *Store) object(key string) *storage.ObjectHandle {
	return s.bucket.Object(keyescape.Escape(key, needsEscape))
}

// objectAt returns a handle whose requests fail unless the object is at version.
func (s *Store) objectAt(key string, version store.Version) (*storage.ObjectHandle, error) {
	generation, err := strconv.ParseInt(string(version), 10, 64)
	if err != nil || generation == 0 {
		return nil, store.ErrConflict
	}
	return s.object(key).If(storage.Conditions{GenerationMatch: generation}), nil
}

func versionOf(generation int64) store.Version {
	return store.Version(strconv.FormatInt(generation, 10))
}

// Read implements store.Store. The client checks the download's CRC32C.
func (s *Store) Read(ctx context.Context, key string) (store.Object, error) {
	reader, err := s.object(key).NewReader(ctx)
	if err := s.outcome(ctx, err); err != nil {
		return store.Object{}, err
	}
	defer reader.Close()
	data, err := store.ReadBody(ctx, reader, reader.Attrs.Size)
	if err != nil {
		return store.Object{}, err
	}
	return store.Object{Data: data, Version: versionOf(reader.Attrs.Generation)}, nil
}

// Stat implements store.Stater.
func (s *Store) Stat(ctx context.Context, key string) (store.Entry, error) {
	attrs, err := s.object(key).Attrs(ctx)
	if err := s.outcome(ctx, err); err != nil {
		return store.Entry{}, err
	}
	return store.Entry{Key: key, Size: attrs.Size, ModTime: attrs.Updated}, nil
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	version, err := upload(ctx, s.object(key).If(storage.Conditions{DoesNotExist: true}), data)
	return version, classify(err)
}

// Replace implements store.Store.
func (s *Store) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	object, err := s.objectAt(key, current)
	if err != nil {
		return "", err
	}
	version, err := upload(ctx, object, data)
	return version, conflictIfAbsent(s.outcome(ctx, err))
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	_, err := upload(ctx, s.object(key), data)
	return classify(err)
}

func upload(ctx context.Context, object *storage.ObjectHandle, data []byte) (store.Version, error) {
	writer := object.NewWriter(ctx)
	writer.ChunkSize = 0 // One request whatever the size, and no 16 MiB buffer.
	writer.ContentType = http.DetectContentType(data)
	writer.CRC32C, writer.SendCRC32C = crc32.Checksum(data, castagnoli), true
	_, writeErr := writer.Write(data)
	if err := writer.Close(); err != nil {
		return "", err
	} else if writeErr != nil {
		return "", writeErr
	}
	return versionOf(writer.Attrs().Generation), nil
}

// Copy implements store.Store.
func (s *Store) Copy(ctx context.Context, dst, src string, version store.Version) (err error) {
	source := s.object(src)
	if version != "" {
		if source, err = s.objectAt(src, version); err != nil {
			return err
		}
	}
	copier := s.object(dst).CopierFrom(source)
	copier.ProgressFunc = func(_, _ uint64) { store.Progress(ctx, 0) }
	_, err = copier.Run(ctx)
	return s.outcome(ctx, err)
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	query := &storage.Query{Prefix: keyescape.Prefix(prefix, needsEscape), Projection: storage.ProjectionNoACL}
	if depth == store.Shallow {
		query.Delimiter = "/"
	}
	var entries []store.Entry
	for objects := s.bucket.Objects(ctx, query); ; store.Progress(ctx, 0) {
		attrs, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			s.bucketSeen.Store(true)
			return store.Arrange(entries, prefix, depth), nil
		} else if err != nil {
			return nil, classify(err)
		}
		// A row has a name or a prefix, never both.
		key := keyescape.Unescape(attrs.Name + attrs.Prefix)
		entries = append(entries, store.Entry{Key: key, Size: attrs.Size, ModTime: attrs.Updated})
	}
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	return store.DeleteEach(ctx, keys, func(ctx context.Context, key string) error {
		if err := s.outcome(ctx, s.object(key).Delete(ctx)); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	})
}

// DeleteVersion implements store.Store.
func (s *Store) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	object, err := s.objectAt(key, current)
	if err != nil {
		return err
	}
	return conflictIfAbsent(s.outcome(ctx, object.Delete(ctx)))
}

// Streams implements store.Store.
func (s *Store) Streams() store.Streams { return nil }

// Close implements store.Store.
func (s *Store) Close() error {
	s.Reconnect()
	return nil
}

func conflictIfAbsent(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("%w: the key is absent", store.ErrConflict)
	}
	return err
}
