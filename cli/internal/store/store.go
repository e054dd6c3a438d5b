// Package store is the storage interface that the journal is written against. Each backend has a package
// below this one, and all of them pass the suite in storetest.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// MaxObjectSize bounds every object that is read or written, after decompression too.
const MaxObjectSize = 2 << 30

// Errors that callers tell apart with errors.Is. Any other error leaves the outcome of a write unknown.
var (
	// ErrNotFound means that the store answered and the key is absent. A refused or unreachable read is never this.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a condition did not hold: the key exists, or is not at the given version.
	ErrConflict = errors.New("changed by another writer")
	// ErrDenied means that the store refused the credentials.
	ErrDenied = errors.New("access denied")
	// ErrUnsupported means that the store does not implement the request, such as a conditional write.
	ErrUnsupported = errors.New("not supported by this store")
	// ErrTooLarge means that an object is over MaxObjectSize, or over the store's own limit.
	ErrTooLarge = errors.New("object is too large")
	// ErrRejected means that waiting will not help: the bucket is missing, the disk is full, the key is invalid.
	ErrRejected = errors.New("rejected by the store")
	// ErrArchived means that an object is in a tier that cannot be read until it is restored.
	ErrArchived = fmt.Errorf("%w: the object is archived, so restore it to a tier that can be read", ErrRejected)
	// ErrWasDeleted means that the store takes a key that was deleted for one that exists, when it is to be created.
	ErrWasDeleted = fmt.Errorf("%w: it refuses the conditional create of a key that was once deleted", ErrUnsupported)
	// ErrNotDurable means that a write is visible but could not be made durable, so reading it back proves nothing.
	ErrNotDurable = errors.New("written but not durable")
)

// Version is an opaque token for one content of one key. Identical bytes may share a version.
type Version string

// Object is the bytes and the version that one read returned together.
type Object struct {
	Data    []byte
	Version Version
}

// Entry describes a key: one row of a listing, or the result of Stat.
type Entry struct {
	Key     string
	Size    int64
	ModTime time.Time
	// Version is the one that Read would give, and the only proof that a key is unchanged: size and time are none.
	// It is empty where it is not known, and then equals nothing. That is so for a folder, and in a listing of
	// local files, whose versions are hashes. Stat gives it for every key that can be read. A stream keeps its
	// version as it grows.
	Version Version
	// IsFolder marks a common prefix in a shallow listing. Its Key ends in a slash.
	IsFolder bool
}

// Depth says how far a listing descends.
type Depth bool

const (
	// Shallow folds everything below the next slash into one folder entry.
	Shallow Depth = false
	// Deep lists every key, and no folders.
	Deep Depth = true
)

// Store holds objects under slash-separated keys. A write is atomic, and durable once it has returned.
// Methods are safe for concurrent use, and neither keep nor change the bytes that they are given.
type Store interface {
	// Read returns ErrNotFound if the key is absent.
	Read(ctx context.Context, key string) (Object, error)
	// Create writes an absent key, or returns ErrConflict.
	Create(ctx context.Context, key string, data []byte) (Version, error)
	// Replace writes a key that is still at the given version. A changed or absent key is ErrConflict.
	Replace(ctx context.Context, key string, data []byte, current Version) (Version, error)
	// Put writes without a condition.
	Put(ctx context.Context, key string, data []byte) error
	// Copy overwrites dst with src. Unless version is empty, a src at another version is ErrConflict.
	Copy(ctx context.Context, dst, src string, version Version) error
	// List returns all entries whose keys start with prefix, sorted by key. The prefix may end inside a name.
	List(ctx context.Context, prefix string, depth Depth) ([]Entry, error)
	// Delete removes keys in any order, in batches where the store has them. An absent key is no error.
	Delete(ctx context.Context, keys ...string) error
	// DeleteVersion removes a key that is still at the given version. A changed or absent key is ErrConflict.
	DeleteVersion(ctx context.Context, key string, current Version) error
	// Streams returns nil unless the store has appendable objects.
	Streams() Streams
	Close() error
}

// Reconnecter is a Store that keeps connections or credentials, either of which can go stale. Both methods return
// at once, leave running requests alone, and are cheap to call again.
type Reconnecter interface {
	// Reconnect makes later requests use new connections.
	Reconnect()
	// Reauthenticate makes a later request fetch its credentials afresh.
	Reauthenticate()
}

// Streams are the appendable objects of a store. Read returns a stream's durable bytes to their real end,
// whether or not it is sealed, and List and Delete treat it as any other key.
type Streams interface {
	// Start creates an empty stream, durably, or returns ErrConflict. The appender outlives ctx.
	Start(ctx context.Context, key string) (Appender, error)
	// Seal ends a stream for good, whoever is writing it: once Seal has returned, the stream never grows and
	// no Append succeeds. Sealing twice is no error. An absent key is ErrNotFound.
	Seal(ctx context.Context, key string) error
}

// Appender is the writing end of a stream, for one goroutine at a time.
type Appender interface {
	// Append returns once data is durable. It returns ErrConflict if the stream was sealed or deleted.
	// After any other error a part of data may be in the stream. The next call must then be given the same data,
	// and stores only what is missing of it.
	Append(ctx context.Context, data []byte) error
	// Close seals the stream if it can, and always releases the appender.
	Close(ctx context.Context) error
}
