package wal

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Fencing stops a writer that may still be alive, without its help. A slot is written once, and the writer
// acknowledges only a prefix with no gap, so it acknowledges nothing at or after a fence.
//
//  1. Read the log. The gap is the first slot after the manifest that holds no records.
//  2. Let the caller check the contents. Nothing has been written yet.
//  3. Create a fence in the gap, and read the log again. If the fence is there, that is the end.
//  4. If the writer filled the slot first, its records count. Go back to step 3 with the next gap.
//  5. After losing twice, also fence every slot that the writer could reach ([Log.FenceAll]).
//
// Here the writer has sent slots 3, 4 and 5 at once (M is the manifest, R records and F the fence):
//
//	slot      0   1   2   3   4   5
//	step 1    M   R   R   .   .   R     the gap is 3
//	step 4    M   R   R   R   .   R     the writer won slot 3, and may have acknowledged it
//	step 3    M   R   R   R   F   R     slots 1 to 3 are the records, and slot 5 is Beyond
//
// A log with a stream has no gaps. There, step 3 is to seal the stream, which cannot be lost.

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
		contents, at, err := scan.parseConfirmed(ctx) // Step 1.
		if err == nil && races == 0 {
			err = check(contents) // Step 2.
		}
		gapIsFenced := !at.inStream && scan.has(at.slot)
		switch {
		case err != nil:
			return Contents{}, err
		case streamSealed, gapIsFenced:
			return contents, nil
		case at.inStream:
			streamSealed = true
			err = l.sealStream(ctx)
		case races < patientRaces:
			err = scan.fence(ctx, at.slot) // Steps 3 and 4.
		default:
			err = errors.Join(l.FenceAll(ctx), scan.fence(ctx, at.slot)) // Step 5.
		}
		if err == nil {
			err = scan.update(ctx)
		}
		if err != nil {
			return Contents{}, err
		}
	}
}

// fence tries to create a fence, and adds to the scan whatever the slot then holds.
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

// FenceAll stops the log's writer by a listing alone, so it works on a damaged log too.
//
// A writer has at most 8 segments in flight. So if H is the highest slot with records, its next write lands within 8
// slots of H, and each empty slot there gets a fence:
//
//	slot     ..  H-8  H-7  ..   H   H+1  ..  H+8
//	before    R   R    .    R   R    .    .   .
//	after     R   R    F    R   R    F    F   F
//
// If the writer takes the last of them first, it may have gone further. The next round reaches twice as far.
func (l Log) FenceAll(ctx context.Context) error {
	for reach := uint64(maxSegmentsInFlight); ; reach *= 2 {
		entries, err := l.Store.List(ctx, l.Folder(), store.Deep)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Key == l.streamKey() }) {
			return l.sealStream(ctx)
		}
		filled, highest := l.filledSlots(entries)
		first := max(highest, maxSegmentsInFlight) - maxSegmentsInFlight + 1
		if overtaken, err := l.fenceEmpty(ctx, filled, first, highest+reach); err != nil || !overtaken {
			return err
		}
	}
}

// filledSlots also returns the highest slot that is not a fence. A fence does not show how far the writer has got: it
// may be the only one that an earlier attempt managed to create.
func (l Log) filledSlots(entries []store.Entry) (filled map[uint64]bool, highest uint64) {
	filled = map[uint64]bool{}
	for _, entry := range entries {
		if slot, ok := l.slotOf(entry.Key); ok {
			filled[slot] = true
			if entry.Size != fenceSize {
				highest = max(highest, slot)
			}
		}
	}
	return filled, highest
}

// fenceEmpty fences the empty slots from first to last, and reports whether the writer got to the last one first.
func (l Log) fenceEmpty(ctx context.Context, filled map[uint64]bool, first, last uint64) (overtaken bool, err error) {
	var fences errgroup.Group
	fences.SetLimit(parallelRequests)
	for slot := first; slot <= last; slot++ {
		if filled[slot] {
			continue
		}
		fences.Go(func() error {
			_, err := l.createFence(ctx, slot)
			switch {
			case !errors.Is(err, store.ErrConflict):
				return err
			case slot == last:
				overtaken, err = l.holdsRecords(ctx, slot)
				return err
			}
			return nil
		})
	}
	err = fences.Wait()
	return overtaken, err
}

func (l Log) holdsRecords(ctx context.Context, slot uint64) (bool, error) {
	scan := &Scan{log: l, slots: map[uint64][]byte{}}
	err := scan.readSlots(ctx, slot)
	return !scan.isFence(slot), err
}
