package wal

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	streamName = "stream"
	// finishedName marks a log that nothing needs, and that could not be deleted.
	finishedName = "finished"
	slotDigits   = 10
	slotSuffix   = ".seg"
)

var (
	// ErrFenced means that another process has taken the log over.
	ErrFenced = errors.New("another process has taken over this update's journal")
	// ErrNoConditions means that the store rejects conditional writes, so no log on it is safe.
	ErrNoConditions = errors.New("the store does not honour conditional writes")
	// ErrStreamLost means that the reply that started a stream never came. Only a new epoch can go on.
	ErrStreamLost = errors.New("the journal's stream could not be started")
)

// DamageError reports an object that is not what a writer left there.
type DamageError struct {
	Key    string
	Reason string
}

func (e *DamageError) Error() string { return e.Key + ": " + e.Reason }

// ID is a random identifier: of an epoch, or of the process that wrote a segment. The zero ID names nothing.
type ID [16]byte

// NewID returns an ID that no other has.
func NewID() ID {
	var id ID
	_, _ = rand.Read(id[:]) // It never fails.
	return id
}

// ParseID reverses [ID.String].
func ParseID(text string) (ID, bool) {
	var id ID
	raw, err := hex.DecodeString(text)
	copy(id[:], raw)
	return id, err == nil && id.String() == text && !id.IsZero()
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// IsZero reports whether the ID names nothing.
func (id ID) IsZero() bool { return id == ID{} }

// MarshalText writes the zero ID as no text.
func (id ID) MarshalText() ([]byte, error) {
	if id.IsZero() {
		return nil, nil
	}
	return []byte(id.String()), nil
}

// UnmarshalText gives the zero ID for text that is not one. An error would stop the decoding of the whole object, and
// a checkpoint with a damaged epoch must still give its state.
func (id *ID) UnmarshalText(text []byte) error {
	*id = ID{}
	if parsed, ok := ParseID(string(text)); ok {
		*id = parsed
	}
	return nil
}

// Log names one epoch's log.
type Log struct {
	Store store.Store
	// Root is the folder of all of a stack's logs. It ends in a slash.
	Root  string
	Epoch ID

	// Finished and Written, which is the store's time of the last write, are set by [Find].
	Finished bool
	Written  time.Time
}

// Folder is the prefix of the log's keys.
func (l Log) Folder() string { return l.Root + l.Epoch.String() + "/" }

// ManifestKey is the key of slot 0.
func (l Log) ManifestKey() string { return l.slotKey(0) }

// IsManifestName reports whether the last part of a key is that of a manifest.
func IsManifestName(name string) bool { return name == path.Base(Log{}.ManifestKey()) }

func (l Log) streamKey() string { return l.Folder() + streamName }

func (l Log) slotKey(slot uint64) string {
	return fmt.Sprintf("%s%0*d%s", l.Folder(), slotDigits, slot, slotSuffix)
}

func (l Log) slotOf(key string) (uint64, bool) {
	digits := strings.TrimSuffix(strings.TrimPrefix(key, l.Folder()), slotSuffix)
	slot, err := strconv.ParseUint(digits, 10, 64)
	return slot, err == nil && l.slotKey(slot) == key
}

// Find lists the logs under root, with one listing and no read. It leaves out those that hold nothing but fences.
func Find(ctx context.Context, s store.Store, root string) ([]Log, error) {
	entries, err := s.List(ctx, root, store.Deep)
	if err != nil {
		return nil, err
	}
	var logs []Log
	for _, entry := range entries {
		folder, _, _ := strings.Cut(strings.TrimPrefix(entry.Key, root), "/")
		epoch, ok := ParseID(folder)
		log := Log{Store: s, Root: root, Epoch: epoch}
		isMarker := entry.Key == log.finishedKey()
		if !ok || !isMarker && !log.isContent(entry) {
			continue
		}
		if len(logs) == 0 || logs[len(logs)-1].Epoch != epoch {
			logs = append(logs, log)
		}
		last := &logs[len(logs)-1]
		last.Finished = last.Finished || isMarker
		if entry.ModTime.After(last.Written) {
			last.Written = entry.ModTime
		}
	}
	return logs, nil
}

// isContent reports whether a listed object is a manifest, records or the stream. A fence is known by its size.
func (l Log) isContent(entry store.Entry) bool {
	slot, isSlot := l.slotOf(entry.Key)
	return isSlot && (slot == 0 || entry.Size != fenceSize) || entry.Key == l.streamKey()
}

func (l Log) finishedKey() string { return l.Folder() + finishedName }

// MarkFinished marks a log that could not be deleted, so that no later run takes it for lost work.
func (l Log) MarkFinished(ctx context.Context) error {
	return l.Store.Put(ctx, l.finishedKey(), []byte("This journal is no longer needed.\n"))
}

// DeleteFinished removes all of a marked log but its fences, and the mark last.
func (l Log) DeleteFinished(ctx context.Context) error {
	entries, err := l.Store.List(ctx, l.Folder(), store.Deep)
	if err != nil {
		return err
	}
	var keys []string
	for _, entry := range entries {
		if l.isContent(entry) {
			keys = append(keys, entry.Key)
		}
	}
	if err := l.Delete(ctx, keys); err != nil {
		return err
	}
	return l.Store.Delete(ctx, l.finishedKey())
}

// Delete removes the given keys of the log. The manifest goes first, so that a log that is half deleted can
// never be taken for a whole one.
func (l Log) Delete(ctx context.Context, keys []string) error {
	if err := l.Store.Delete(ctx, l.ManifestKey()); err != nil {
		return err
	}
	var rest []string
	for _, key := range keys {
		if key != l.ManifestKey() {
			rest = append(rest, key)
		}
	}
	if len(rest) == 0 {
		return nil
	}
	return l.Store.Delete(ctx, rest...)
}

// DeleteIfEmpty removes a log that has no records. It stops the writer first, so that none can be on its way.
func (l Log) DeleteIfEmpty(ctx context.Context) error {
	var err error
	if l.Store.Streams() != nil {
		err = l.sealStream(ctx)
	} else if _, err = l.createFence(ctx, 1); errors.Is(err, store.ErrConflict) {
		err = nil
	}
	if err != nil {
		return err
	}
	scan, err := l.Scan(ctx)
	if err != nil || !scan.Empty() {
		return err
	}
	return l.Delete(ctx, scan.Keys())
}
