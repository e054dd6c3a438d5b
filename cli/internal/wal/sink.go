package wal

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Sink is where a created log's segments go: its slots, or its stream.
type Sink struct {
	log    Log
	nonce  ID
	stream store.Appender
}

// Create writes the manifest of a new log, and starts its stream if the store has them.
func (l Log) Create(ctx context.Context, manifest []byte) (*Sink, error) {
	sink := &Sink{log: l, nonce: NewID()}
	first := segment{kind: kindManifest, epoch: l.Epoch, nonce: sink.nonce, records: [][]byte{manifest}}
	streams := l.Store.Streams()
	if streams != nil {
		first.kind = kindStreamManifest
	}
	_, err := l.Store.Create(ctx, l.ManifestKey(), first.encode())
	if errors.Is(err, store.ErrUnsupported) {
		return nil, fmt.Errorf("%w: %w", ErrNoConditions, err)
	}
	if err != nil {
		return nil, err
	}
	if streams != nil {
		sink.stream, err = streams.Start(ctx, l.streamKey())
		if errors.Is(err, store.ErrConflict) {
			err = fmt.Errorf("%w: %w", ErrStreamLost, err)
		}
		if err != nil {
			return nil, err
		}
	}
	return sink, nil
}

// window is how many segments may be unacknowledged at once. A stream takes one append at a time.
func (s *Sink) window() int {
	if s.stream != nil {
		return 1
	}
	return maxSegmentsInFlight
}

// write stores one segment. A conflict can only be a fence, since nobody else writes records to this log.
func (s *Sink) write(ctx context.Context, slot, durable uint64, records [][]byte) error {
	data := segment{
		kind: kindRecords, epoch: s.log.Epoch, nonce: s.nonce, slot: slot, durable: durable, records: records,
	}.encode()
	var err error
	if s.stream != nil {
		err = s.stream.Append(ctx, data)
	} else {
		_, err = s.log.Store.Create(ctx, s.log.slotKey(slot), data)
	}
	if errors.Is(err, store.ErrConflict) {
		return ErrFenced
	}
	return err
}

// Close seals the stream, if there is one. A failure loses no acknowledged record, so it is not reported.
func (s *Sink) Close(ctx context.Context) {
	if s.stream != nil {
		_ = s.stream.Close(ctx)
	}
}

// Keys lists the objects that hold the first n segments.
func (s *Sink) Keys(n uint64) []string {
	if s.stream != nil {
		return []string{s.log.streamKey()}
	}
	var keys []string
	for slot := uint64(1); slot <= n; slot++ {
		keys = append(keys, s.log.slotKey(slot))
	}
	return keys
}
