// Package memstore is a store in memory, for tests and simulations.
package memstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Store implements store.Store. Every method is one atomic step, and fails if its context has ended.
type Store struct {
	hasStreams    bool
	contentHashes bool

	mu      sync.Mutex
	objects map[string]*object
	writes  int
}

type object struct {
	data       []byte
	version    store.Version
	modTime    time.Time
	appendable bool
}

// Option changes how a Store behaves.
type Option func(*Store)

// ContentHashes gives identical bytes the same version, as S3 does. By default no version is ever used twice.
func ContentHashes() Option { return func(s *Store) { s.contentHashes = true } }

// New returns an empty store without streams.
func New(options ...Option) *Store {
	s := &Store{objects: map[string]*object{}}
	for _, option := range options {
		option(s)
	}
	return s
}

// NewWithStreams returns an empty store with streams.
func NewWithStreams(options ...Option) *Store {
	s := New(options...)
	s.hasStreams = true
	return s
}

func (s *Store) step(ctx context.Context, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return do()
}

func (s *Store) set(key string, data []byte) *object {
	s.writes++
	written := &object{data: bytes.Clone(data), version: store.Version(strconv.Itoa(s.writes)), modTime: time.Now()}
	if s.contentHashes {
		written.version = store.Version(fmt.Sprintf("%x", sha256.Sum256(data)))
	}
	s.objects[key] = written
	return written
}

func (s *Store) isAt(key string, version store.Version) bool {
	found := s.objects[key]
	return found != nil && found.version == version
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, key string) (read store.Object, err error) {
	err = s.step(ctx, func() error {
		found := s.objects[key]
		if found == nil {
			return store.ErrNotFound
		}
		read = store.Object{Data: bytes.Clone(found.data), Version: found.version}
		return nil
	})
	return read, err
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, key string, data []byte) (version store.Version, err error) {
	err = s.step(ctx, func() error {
		if s.objects[key] != nil {
			return store.ErrConflict
		}
		version = s.set(key, data).version
		return nil
	})
	return version, err
}

// Replace implements store.Store.
func (s *Store) Replace(
	ctx context.Context, key string, data []byte, current store.Version,
) (version store.Version, err error) {
	err = s.step(ctx, func() error {
		if !s.isAt(key, current) {
			return store.ErrConflict
		}
		version = s.set(key, data).version
		return nil
	})
	return version, err
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	return s.step(ctx, func() error {
		s.set(key, data)
		return nil
	})
}

// Copy implements store.Store.
func (s *Store) Copy(ctx context.Context, dst, src string, version store.Version) error {
	return s.step(ctx, func() error {
		found := s.objects[src]
		if found == nil {
			return store.ErrNotFound
		}
		if version != "" && found.version != version {
			return store.ErrConflict
		}
		s.set(dst, found.data)
		return nil
	})
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	var entries []store.Entry
	err := s.step(ctx, func() error {
		for key, found := range s.objects {
			entries = append(entries, store.Entry{
				Key: key, Size: int64(len(found.data)), ModTime: found.modTime, Version: found.version,
			})
		}
		return nil
	})
	return store.Arrange(entries, prefix, depth), err
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	return s.step(ctx, func() error {
		for _, key := range keys {
			delete(s.objects, key)
		}
		return nil
	})
}

// DeleteVersion implements store.Store.
func (s *Store) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	return s.step(ctx, func() error {
		if !s.isAt(key, current) {
			return store.ErrConflict
		}
		delete(s.objects, key)
		return nil
	})
}

// Close does nothing: the objects stay, for the next user of the store.
func (s *Store) Close() error { return nil }
