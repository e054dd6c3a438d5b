package wal

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// patientRaces is how often Seal loses the first empty slot to a live writer before it fences ahead of it.
const patientRaces = 2

// Seal takes the log over, and returns contents that include all that its writer was or ever will be
// acknowledged. check sees the contents before anything is written, so a log that is damaged, or that check
// refuses, is left exactly as it was.
func (l Log) Seal(ctx context.Context, check func(Contents) error) (Contents, error) {
	scan, err := l.Scan(ctx)
	if err != nil {
		return Contents{}, err
	}
	streamSealed := false
	for races := 0; ; races++ {
		contents, at, err := scan.parseConfirmed(ctx)
		if err == nil && races == 0 {
			err = check(contents)
		}
		switch {
		case err != nil:
			return Contents{}, err
		case streamSealed, !at.inStream && scan.has(at.slot):
			return contents, nil
		case at.inStream:
			streamSealed = true
			err = l.sealStream(ctx)
		case races < patientRaces:
			err = scan.fence(ctx, at.slot)
		default:
			err = errors.Join(l.FenceAll(ctx), scan.fence(ctx, at.slot))
		}
		if err == nil {
			err = scan.update(ctx)
		}
		if err != nil {
			return Contents{}, err
		}
	}
}

func (s *Scan) fence(ctx context.Context, slot uint64) error {
	fence, err := s.log.createFence(ctx, slot)
	if err == nil {
		s.slots[slot] = fence
	}
	if errors.Is(err, store.ErrConflict) {
		return s.readSlots(ctx, slot)
	}
	return err
}

func (l Log) createFence(ctx context.Context, slot uint64) ([]byte, error) {
	fence := segment{kind: kindFence, epoch: l.Epoch, nonce: NewID(), slot: slot}.encode()
	_, err := l.Store.Create(ctx, l.slotKey(slot), fence)
	return fence, err
}

// sealStream has nothing to do on a store without streams: a stream there is a copy, which has no writer.
func (l Log) sealStream(ctx context.Context) error {
	streams := l.Store.Streams()
	if streams == nil {
		return nil
	}
	if err := streams.Seal(ctx, l.streamKey()); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

// FenceAll stops the log's writer without trusting anything in the log: it fences each empty slot within a
// writer's window of the last records, and reaches further for as long as the writer gets there first.
func (l Log) FenceAll(ctx context.Context) error {
	for reach := uint64(maxSegmentsInFlight); ; reach *= 2 {
		entries, err := l.Store.List(ctx, l.Folder(), store.Deep)
		if err != nil {
			return err
		}
		filled, highest := map[uint64]bool{}, uint64(0)
		for _, entry := range entries {
			if entry.Key == l.streamKey() {
				return l.sealStream(ctx)
			}
			slot, ok := l.slotOf(entry.Key)
			if !ok {
				continue
			}
			filled[slot] = true
			// A fence says nothing of where the writer is: an earlier attempt may have got no other one in.
			if entry.Size != fenceSize {
				highest = max(highest, slot)
			}
		}

		overtaken := false
		var fences errgroup.Group
		fences.SetLimit(parallelRequests)
		last := highest + reach
		for slot := max(highest, maxSegmentsInFlight) - maxSegmentsInFlight + 1; slot <= last; slot++ {
			if filled[slot] {
				continue
			}
			fences.Go(func() error {
				_, err := l.createFence(ctx, slot)
				if !errors.Is(err, store.ErrConflict) {
					return err
				}
				if slot == last {
					overtaken, err = l.holdsRecords(ctx, slot)
					return err
				}
				return nil
			})
		}
		if err := fences.Wait(); err != nil || !overtaken {
			return err
		}
	}
}

func (l Log) holdsRecords(ctx context.Context, slot uint64) (bool, error) {
	scan := &Scan{log: l, slots: map[uint64][]byte{}}
	err := scan.readSlots(ctx, slot)
	return !scan.isFence(slot), err
}
