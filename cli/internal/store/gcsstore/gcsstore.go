// Package gcsstore is the store for ordinary Google Cloud Storage buckets. A version is a generation.
package gcsstore

import (
	"context"
	"errors"
	"hash/crc32"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"
	raw "google.golang.org/api/storage/v1"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/keyescape"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Store implements store.Store.
type Store struct {
	*connection
	bucket  *storage.BucketHandle
	folders *folders
	// bucketSeen is set once any request has shown that the bucket exists.
	bucketSeen atomic.Bool
}

// Open returns the store of a gs:// URL's bucket. It makes no request, and ignores the URL's path.
func Open(ctx context.Context, u *url.URL, layout store.Layout) (*Store, error) {
	// Clients keep their context.
	ctx = context.WithoutCancel(ctx)
	connection, options := connect(u)
	client, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, err
	}
	service, err := raw.NewService(ctx, options...)
	if err != nil {
		return nil, err
	}
	// The client would retry for ever. The reliable layer has a budget, and reads back first.
	bucket := client.Bucket(u.Host).Retryer(storage.WithPolicy(storage.RetryNever))
	return &Store{connection: connection, bucket: bucket, folders: &folders{service: service, bucket: u.Host, layout: layout}}, nil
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
	return s.ReadFront(ctx, key, -1)
}

// ReadFront implements store.FrontReader. A negative size means all.
func (s *Store) ReadFront(ctx context.Context, key string, size int64) (store.Object, error) {
	reader, err := s.object(key).NewRangeReader(ctx, 0, size)
	if err := s.outcome(ctx, key, err); err != nil {
		return store.Object{}, err
	}
	defer reader.Close()
	data, err := store.ReadBody(ctx, reader, reader.Remain())
	if err != nil {
		return store.Object{}, err
	}
	return store.Object{Data: data, Version: versionOf(reader.Attrs.Generation)}, nil
}

// Stat implements store.Stater.
func (s *Store) Stat(ctx context.Context, key string) (store.Entry, error) {
	attrs, err := s.object(key).Attrs(ctx)
	if err := s.outcome(ctx, key, err); err != nil {
		return store.Entry{}, err
	}
	return entryOf(key, attrs), nil
}

func entryOf(key string, attrs *storage.ObjectAttrs) store.Entry {
	return store.Entry{Key: key, Size: attrs.Size, ModTime: attrs.Updated, Version: versionOf(attrs.Generation)}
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
	return version, store.ConflictIfAbsent(s.outcome(ctx, key, err))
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
	return s.outcome(ctx, src, err)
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
		entries = append(entries, entryOf(key, attrs))
	}
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	return s.folders.pruneAfter(ctx, keys, func() error {
		return store.DeleteEach(ctx, keys, func(ctx context.Context, key string) error {
			return s.outcome(ctx, key, s.object(key).Delete(ctx))
		})
	})
}

// DeleteVersion implements store.Store.
func (s *Store) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	object, err := s.objectAt(key, current)
	if err != nil {
		return err
	}
	return s.folders.pruneAfter(ctx, []string{key}, func() error {
		return store.ConflictIfAbsent(s.outcome(ctx, key, object.Delete(ctx)))
	})
}

// Streams implements store.Store.
func (s *Store) Streams() store.Streams { return nil }

// Close implements store.Store.
func (s *Store) Close() error {
	s.Reconnect()
	return nil
}
