package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// parallelRequests bounds the reads and fences of one log.
const parallelRequests = 128

// Object is a stored object of a log.
type Object struct {
	Key  string
	Data []byte
}

// Contents is a log that has been read to its first gap.
type Contents struct {
	Manifest []byte
	Records  [][]byte
	// Keys lists every object but the fences.
	Keys []string
	// Beyond holds the segments after the gap, which were never acknowledged.
	Beyond []Object
	// Written is the store's time of the last record.
	Written time.Time
}

// Scan is what has been read of a log so far. Slots never change, so none is read twice.
type Scan struct {
	log    Log
	slots  map[uint64][]byte
	stream []byte
	// hasStream tells an empty stream from none.
	hasStream bool
	finished  bool
	written   time.Time
}

// Scan reads every object of the log, whatever state they are in.
func (l Log) Scan(ctx context.Context) (*Scan, error) {
	scan := l.Unread()
	return scan, scan.update(ctx)
}

// Read returns the log's contents, and writes nothing. The error is a [DamageError] if the log is not whole.
func (l Log) Read(ctx context.Context) (Contents, error) {
	scan, err := l.Scan(ctx)
	if err != nil {
		return Contents{}, err
	}
	contents, _, err := scan.parseConfirmed(ctx)
	return contents, err
}

// Follow reads what is new of a live log, and returns all of its records up to the first that is not there yet.
func (s *Scan) Follow(ctx context.Context) ([][]byte, error) {
	if err := s.update(ctx); err != nil {
		return nil, err
	}
	records, intact := s.Salvage()
	return records[:intact], nil
}

// Unread returns a scan that has made no request.
func (l Log) Unread() *Scan { return &Scan{log: l, slots: map[uint64][]byte{}} }

func (s *Scan) update(ctx context.Context) error {
	entries, err := s.log.Store.List(ctx, s.log.Folder(), store.Deep)
	if err != nil {
		return err
	}
	var unread []uint64
	s.stream, s.hasStream = nil, false
	// Only the first listing tells the time, because sealing a stream changes it.
	isFirst := s.written.IsZero()
	for _, entry := range entries {
		if isFirst && s.log.isContent(entry) && entry.ModTime.After(s.written) {
			s.written = entry.ModTime
		}
		if slot, ok := s.log.slotOf(entry.Key); ok && !s.has(slot) {
			unread = append(unread, slot)
		}
		s.finished = s.finished || entry.Key == s.log.finishedKey()
		if entry.Key == s.log.streamKey() {
			if s.stream, s.hasStream, err = s.fetch(ctx, entry.Key); err != nil {
				return err
			}
		}
	}
	return s.readSlots(ctx, unread...)
}

func (s *Scan) has(slot uint64) bool {
	_, ok := s.slots[slot]
	return ok
}

func (s *Scan) fetch(ctx context.Context, key string) (data []byte, found bool, err error) {
	object, err := s.log.Store.Read(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, false, nil
	}
	return object.Data, err == nil, err
}

func (s *Scan) readSlots(ctx context.Context, slots ...uint64) error {
	var mu sync.Mutex
	return parallel.Each(ctx, parallelRequests, slots, func(ctx context.Context, _ int, slot uint64) error {
		data, found, err := s.fetch(ctx, s.log.slotKey(slot))
		if found {
			mu.Lock()
			defer mu.Unlock()
			s.slots[slot] = data
		}
		return err
	})
}

// Manifest returns the manifest, if it is there and whole.
func (s *Scan) Manifest() ([]byte, bool) {
	first, err := decodeSlot(s.slots[0], s.log.Epoch, 0)
	if err != nil {
		return nil, false
	}
	return first.records[0], true
}

// IsFinished reports whether the log has been marked as one that nothing needs.
func (s *Scan) IsFinished() bool { return s.finished }

// Objects returns every object but the fences.
func (s *Scan) Objects() []Object {
	var objects []Object
	for _, slot := range slices.Sorted(maps.Keys(s.slots)) {
		if !s.isFence(slot) {
			objects = append(objects, Object{Key: s.log.slotKey(slot), Data: s.slots[slot]})
		}
	}
	if s.hasStream {
		objects = append(objects, Object{Key: s.log.streamKey(), Data: s.stream})
	}
	return objects
}

// Keys returns the keys of [Scan.Objects].
func (s *Scan) Keys() []string {
	var keys []string
	for _, object := range s.Objects() {
		keys = append(keys, object.Key)
	}
	return keys
}

// Salvage returns the records of every segment that is whole, across gaps and damage, and how many of them come
// before the first loss.
func (s *Scan) Salvage() (records [][]byte, intact int) {
	next := uint64(1)
	for _, object := range s.Objects() {
		for data := object.Data; len(data) > 0; {
			frame, rest, err := decodeFrame(data)
			if err != nil {
				// In a stream, later frames may be whole.
				skip := bytes.Index(data[1:], []byte(magic))
				if skip < 0 {
					break
				}
				data = data[1+skip:]
				continue
			}
			if data = rest; frame.kind != kindRecords || frame.epoch != s.log.Epoch {
				continue
			}
			records = append(records, frame.records...)
			if frame.slot == next {
				next, intact = next+1, len(records)
			}
		}
	}
	return records, intact
}

// Empty reports whether no record has reached the log.
func (s *Scan) Empty() bool {
	for slot := range s.slots {
		if slot > 0 && !s.isFence(slot) {
			return false
		}
	}
	return len(s.stream) == 0
}

func (s *Scan) isFence(slot uint64) bool {
	if len(s.slots[slot]) != fenceSize {
		return false
	}
	fence, err := decodeSlot(s.slots[slot], s.log.Epoch, slot)
	return err == nil && fence.kind == kindFence
}

// end is where a log stops: at a slot that is empty or a fence, or in its stream.
type end struct {
	slot     uint64
	inStream bool
}

// lostSlotError reports an empty slot that a later segment records as acknowledged.
type lostSlotError struct {
	*DamageError
	slot uint64
}

func (e lostSlotError) Unwrap() error { return e.DamageError }

// parseConfirmed is parse, but reads a slot again before it calls it lost. A listing of a live log can miss a slot
// and yet show a later segment that says that it was written.
func (s *Scan) parseConfirmed(ctx context.Context) (Contents, end, error) {
	for {
		contents, at, err := s.parse()
		lost, isLost := errors.AsType[lostSlotError](err)
		if !isLost || s.has(lost.slot) {
			return contents, at, err
		}
		if err := s.readSlots(ctx, lost.slot); err != nil {
			return Contents{}, end{}, err
		}
		if !s.has(lost.slot) {
			return Contents{}, end{}, lost
		}
	}
}

func (s *Scan) parse() (Contents, end, error) {
	damaged := func(key string, reason any) (Contents, end, error) {
		return Contents{}, end{}, &DamageError{Key: key, Reason: fmt.Sprint(reason)}
	}
	if s.finished {
		return damaged(s.log.finishedKey(), "the journal is marked as finished")
	}
	if !s.has(0) {
		return damaged(s.log.ManifestKey(), "the journal's manifest is missing")
	}
	first, err := decodeSlot(s.slots[0], s.log.Epoch, 0)
	if err != nil {
		return damaged(s.log.ManifestKey(), err)
	}
	contents := Contents{Manifest: first.records[0], Keys: s.Keys(), Written: s.written}

	if first.kind == kindStreamManifest {
		if !s.hasStream {
			return damaged(s.log.streamKey(), "the journal's stream is missing")
		}
		frames, err := decodeStream(s.stream, s.log.Epoch)
		if err != nil {
			return damaged(s.log.streamKey(), err)
		}
		for _, frame := range frames {
			contents.Records = append(contents.Records, frame.records...)
		}
		return contents, end{inStream: true}, nil
	}

	gap := uint64(1)
	for _, slot := range slices.Sorted(maps.Keys(s.slots))[1:] {
		key := s.log.slotKey(slot)
		next, err := decodeSlot(s.slots[slot], s.log.Epoch, slot)
		switch {
		case err != nil:
			return damaged(key, err)
		case next.kind == kindFence:
		case next.nonce != first.nonce:
			return damaged(key, "it was not written by the process that began the journal")
		case slot == gap:
			contents.Records = append(contents.Records, next.records...)
			gap++
		case next.durable >= gap:
			reason := fmt.Sprintf("it is missing, and segment %d records that it was written", slot)
			return Contents{}, end{}, lostSlotError{&DamageError{Key: s.log.slotKey(gap), Reason: reason}, gap}
		default:
			contents.Beyond = append(contents.Beyond, Object{Key: key, Data: s.slots[slot]})
		}
	}
	return contents, end{slot: gap}, nil
}
