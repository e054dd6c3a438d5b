// Package rapidstore keeps objects in a zonal (Rapid) bucket of Google Cloud Storage, over gRPC alone.
//
// Such a bucket has only appendable objects, which are visible while they are written. A whole object is
// therefore staged under another name and then moved (publish.go). A stream is an appendable object that has not
// been finalized yet (appender.go, seal.go). A version is an object's generation.
package rapidstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

type rapidStore struct {
	store.Reconnecter
	client  *storage.Client
	bucket  *storage.BucketHandle
	layout  store.Layout
	folders folders
	// swept is set once the scratch folder has been searched for leftovers.
	swept atomic.Bool
}

func versionOf(generation int64) store.Version {
	return store.Version(strconv.FormatInt(generation, 10))
}

// atVersion returns ErrConflict for a token that is no generation, since no object is at it.
func atVersion(version store.Version) (storage.Conditions, error) {
	generation, err := strconv.ParseInt(string(version), 10, 64)
	if err != nil || generation <= 0 {
		return storage.Conditions{}, store.ErrConflict
	}
	return storage.Conditions{GenerationMatch: generation}, nil
}

func (s *rapidStore) Read(ctx context.Context, key string) (store.Object, error) {
	return s.ReadFront(ctx, key, -1)
}

// ReadFront implements store.FrontReader. A negative size means all.
func (s *rapidStore) ReadFront(ctx context.Context, key string, size int64) (store.Object, error) {
	reader, err := s.bucket.Object(key).NewRangeReader(ctx, 0, size)
	if err != nil {
		return store.Object{}, s.failure("reading", key, classify(err))
	}
	defer reader.Close()
	// The size of an unfinalized object lags behind its bytes, so it is only a hint.
	data, err := store.ReadBody(ctx, reader, reader.Remain())
	if err != nil {
		return store.Object{}, s.failure("reading", key, classify(err))
	}
	return store.Object{Data: data, Version: versionOf(reader.Attrs.Generation)}, nil
}

func (s *rapidStore) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	version, err := s.publish(ctx, key, data, &storage.Conditions{DoesNotExist: true})
	return version, s.failure("writing", key, err)
}

func (s *rapidStore) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	condition, err := atVersion(current)
	if err != nil {
		return "", s.failure("writing", key, err)
	}
	version, err := s.publish(ctx, key, data, &condition)
	return version, s.failure("writing", key, err)
}

func (s *rapidStore) Put(ctx context.Context, key string, data []byte) error {
	_, err := s.publish(ctx, key, data, nil)
	return s.failure("writing", key, err)
}

// Copy goes through this process, because a zonal bucket refuses to rewrite or compose.
func (s *rapidStore) Copy(ctx context.Context, dst, src string, version store.Version) error {
	return store.CopyByReading(ctx, s, dst, src, version)
}

// Stat implements store.Stater.
func (s *rapidStore) Stat(ctx context.Context, key string) (store.Entry, error) {
	attrs, err := s.bucket.Object(key).Attrs(ctx)
	if err != nil {
		return store.Entry{}, s.failure("describing", key, classify(err))
	}
	return s.entryOf(ctx, attrs)
}

// entryOf measures an unfinalized object by reading it: by its metadata, a stream full of entries can look empty.
func (s *rapidStore) entryOf(ctx context.Context, attrs *storage.ObjectAttrs) (store.Entry, error) {
	if attrs.Prefix != "" {
		return store.Entry{Key: attrs.Prefix, IsFolder: true}, nil
	}
	entry := store.Entry{Key: attrs.Name, Size: attrs.Size, ModTime: attrs.Updated, Version: versionOf(attrs.Generation)}
	if !attrs.Finalized.IsZero() {
		return entry, nil
	}
	object, err := s.Read(ctx, attrs.Name)
	entry.Size, entry.Version = int64(len(object.Data)), object.Version
	return entry, err
}

func (s *rapidStore) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	// Without IncludeFoldersAsPrefixes, a folder that holds no object is not listed.
	query := &storage.Query{Prefix: prefix}
	if depth == store.Shallow {
		query.Delimiter = "/"
	}
	objects, err := s.listObjects(ctx, query)
	if err != nil {
		return nil, s.failure("listing", prefix, classify(err))
	}
	var entries []store.Entry
	for _, attrs := range objects {
		if strings.HasPrefix(attrs.Prefix+attrs.Name, s.layout.Scratch) {
			continue
		}
		switch entry, err := s.entryOf(ctx, attrs); {
		case err == nil:
			entries = append(entries, entry)
		case !errors.Is(err, store.ErrNotFound):
			return nil, err
		}
	}
	return store.Arrange(entries, prefix, depth), nil
}

func (s *rapidStore) listObjects(ctx context.Context, query *storage.Query) ([]*storage.ObjectAttrs, error) {
	var objects []*storage.ObjectAttrs
	for listing := s.bucket.Objects(ctx, query); ; {
		attrs, err := listing.Next()
		if errors.Is(err, iterator.Done) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		objects = append(objects, attrs)
		store.Progress(ctx, 0)
	}
}

func (s *rapidStore) Delete(ctx context.Context, keys ...string) error {
	err := store.DeleteEach(ctx, keys, func(ctx context.Context, key string) error {
		return s.failure("deleting", key, classify(s.bucket.Object(key).Delete(ctx)))
	})
	if err == nil {
		s.pruneFolders(ctx, keys...)
	}
	return err
}

func (s *rapidStore) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	condition, err := atVersion(current)
	if err == nil {
		err = store.ConflictIfAbsent(classifyConditional(s.bucket.Object(key).If(condition).Delete(ctx)))
	}
	if err == nil {
		s.pruneFolders(ctx, key)
	}
	return s.failure("deleting", key, err)
}

func (s *rapidStore) Streams() store.Streams { return s }

func (s *rapidStore) Close() error {
	return errors.Join(s.client.Close(), s.folders.close())
}

// failure names what failed. It returns nil for nil.
func (s *rapidStore) failure(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s gs://%s/%s: %w", verb, s.bucket.BucketName(), key, err)
}
