package wal

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// probeAttempts is how often a store must accept a false condition before it is blamed.
const probeAttempts = 4

// Sink is where a created log's segments go: its slots, or its stream.
type Sink struct {
	log    Log
	nonce  ID
	stream store.Appender
}

// Create writes the manifest of a new log, and proves on it that the store honours both kinds of condition.
// foreign is a version of any other key, which the manifest therefore must not match.
func (l Log) Create(ctx context.Context, manifest []byte, foreign store.Version) (*Sink, error) {
	sink := &Sink{log: l, nonce: NewID()}
	first := segment{kind: kindManifest, epoch: l.Epoch, nonce: sink.nonce, records: [][]byte{manifest}}
	streams := l.Store.Streams()
	if streams != nil {
		first.kind = kindStreamManifest
	}
	version, err := l.Store.Create(ctx, l.ManifestKey(), first.encode())
	if errors.Is(err, store.ErrUnsupported) {
		return nil, fmt.Errorf("%w: %w", ErrNoConditions, err)
	}
	if err != nil {
		return nil, err
	}
	if streams != nil {
		// Zonal buckets are one product, whose conditions need no proof.
		sink.stream, err = streams.Start(ctx, l.streamKey())
		if errors.Is(err, store.ErrConflict) {
			err = fmt.Errorf("%w: %w", ErrStreamLost, err)
		}
		if err != nil {
			return nil, err
		}
		return sink, nil
	}

	ctx = store.ExpectConflict(ctx)
	var probes errgroup.Group
	probes.Go(func() error { return l.probeCreate(ctx) })
	if foreign != version {
		probes.Go(func() error { return mustConflict(l.Store.Replace(ctx, l.ManifestKey(), newProbe(), foreign)) })
	}
	if err := probes.Wait(); err != nil {
		return nil, err
	}
	return sink, nil
}

// newProbe returns bytes of its own, or a refused write would read back as one that landed. They are no
// segment, so a probe that lands late cannot pass for the manifest of a log that is being deleted.
func newProbe() []byte { return []byte(NewID().String()) }

// probeCreate does not trust one success: a process that replaces this one deletes its manifest.
func (l Log) probeCreate(ctx context.Context) (err error) {
	for attempt := range probeAttempts {
		if err = mustConflict(l.Store.Create(ctx, l.ManifestKey(), newProbe())); err == nil && attempt > 0 {
			return ErrFenced
		}
		if !errors.Is(err, ErrNoConditions) {
			break
		}
	}
	return err
}

func mustConflict(_ store.Version, err error) error {
	switch {
	case err == nil:
		return fmt.Errorf("%w: it accepted a write whose condition was false", ErrNoConditions)
	case errors.Is(err, store.ErrConflict):
		return nil
	case errors.Is(err, store.ErrUnsupported):
		return fmt.Errorf("%w: %w", ErrNoConditions, err)
	default:
		return err
	}
}

// window is how many segments may be unacknowledged at once.
func (s *Sink) window() int {
	if s.stream != nil {
		return 1
	}
	return maxSegmentsInFlight
}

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

// Close releases the sink. It changes nothing that was acknowledged, so it has no failure to report.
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
