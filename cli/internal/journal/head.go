package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// maxAttempts bounds each loop that starts over because another process moved the checkpoint.
const maxAttempts = 8

var compressions = []encoding.Compression{encoding.CompressionNone, encoding.CompressionGzip, encoding.CompressionZstd}

// Head is a stack's checkpoint object as one read or write left it.
type Head struct {
	Key string
	// Version is empty if the stack does not exist.
	Version store.Version
	// Checkpoint is nil if the stack does not exist, or if Unreadable is set.
	Checkpoint *checkpoint.Checkpoint
	Unreadable error

	stored []byte
	// siblings are the stack's other checkpoint objects, which a change of compression left behind.
	siblings []*Head
}

// Exists reports whether the stack has a checkpoint, readable or not.
func (h *Head) Exists() bool { return h.Version != "" }

// Guard returns the guard on a readable checkpoint, or nil.
func (h *Head) Guard() *checkpoint.Guard {
	if h.Checkpoint == nil {
		return nil
	}
	return h.Checkpoint.Guard
}

// Same reports whether nothing was written between two reads.
func (h *Head) Same(other *Head) bool { return h.Key == other.Key && h.Version == other.Version }

// Identity returns a head without its state, so that the state can be freed. It can be compared, and replaced.
func (h *Head) Identity() *Head { return &Head{Key: h.Key, Version: h.Version, siblings: h.siblings} }

func (h *Head) guards(epoch wal.ID) bool {
	return h.Guard() != nil && h.Guard().Epoch == epoch
}

func (h *Head) consumed(epoch wal.ID) bool {
	return h.Checkpoint != nil && h.Checkpoint.Consumed == epoch
}

func (h *Head) compression() encoding.Compression {
	for _, compression := range compressions[1:] {
		if strings.HasSuffix(h.Key, compression.Ext()) {
			return compression
		}
	}
	return encoding.CompressionNone
}

// Listing holds the entries that start as the key of a stack's checkpoint does.
type Listing []store.Entry

// List asks the store for the stack's listing.
func (s *Stack) List(ctx context.Context) (Listing, error) {
	return s.Store.List(ctx, s.checkpointKey(encoding.CompressionNone), store.Shallow)
}

// ListingIn picks the stack's listing out of that of all stacks.
func (s *Stack) ListingIn(all []store.Entry) Listing {
	return store.Under(all, s.checkpointKey(encoding.CompressionNone))
}

// Locate returns the keys of the stack's checkpoint objects in upstream's order of preference: newest first.
// There is none if the stack does not exist, and nearly always one if it does.
func (s *Stack) Locate(ctx context.Context) ([]string, error) {
	listing, err := s.List(ctx)
	return s.KeysIn(listing), err
}

// KeysIn is Locate for a listing that is at hand.
func (s *Stack) KeysIn(listing Listing) (keys []string) {
	for _, entry := range s.checkpointsIn(listing) {
		keys = append(keys, entry.Key)
	}
	return keys
}

func (s *Stack) checkpointsIn(listing Listing) []store.Entry {
	entries := slices.DeleteFunc(slices.Clone(listing), func(entry store.Entry) bool {
		return !slices.ContainsFunc(compressions, func(c encoding.Compression) bool { return s.checkpointKey(c) == entry.Key })
	})
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b store.Entry) int { return b.ModTime.Compare(a.ModTime) })
	return entries
}

// Load reads the checkpoint. It fails only if the store does.
func (s *Stack) Load(ctx context.Context) (*Head, error) {
	var previous *Head
	for range maxAttempts {
		head, err := s.tryLoad(ctx, previous == nil)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		// A listing made during a move can miss the original. So a copy is believed only if two loads in a row choose
		// it.
		if err != nil || !head.isCopy() || previous != nil && previous.Same(head) {
			return head, err
		}
		previous = head
	}
	return nil, fmt.Errorf("the store lists a checkpoint for %s, and then does not find it; check its permissions",
		s.FullName())
}

// Peek is Load for a reader. Like upstream, it serves a role that may read the checkpoint and not list it.
func (s *Stack) Peek(ctx context.Context) (*Head, error) {
	head, err := s.Load(ctx)
	if !errors.Is(err, store.ErrDenied) {
		return head, err
	}
	if head := s.readUnlisted(ctx); head != nil {
		return head, nil
	}
	return nil, err
}

// readUnlisted tries each key that the checkpoint can have. It returns nil if none can be read.
func (s *Stack) readUnlisted(ctx context.Context) *Head {
	for _, compression := range slices.Concat([]encoding.Compression{s.Options.Compression}, compressions) {
		if head, err := s.read(ctx, s.checkpointKey(compression)); err == nil {
			return head
		}
	}
	return nil
}

// PeekListed is Peek for a caller that has just listed. It lists again only if there is more than one original to
// choose from, or none.
func (s *Stack) PeekListed(ctx context.Context, listing Listing) (*Head, error) {
	if keys := s.KeysIn(listing); len(keys) == 1 {
		head, err := s.read(ctx, keys[0])
		if err == nil && !head.isCopy() || err != nil && !errors.Is(err, store.ErrNotFound) {
			return head, err
		}
	}
	return s.Peek(ctx)
}

// loadForRole is Load, or Peek if the role may lack the right to list.
func (s *Stack) loadForRole(ctx context.Context) (*Head, error) {
	if s.Options.UpstreamsRole {
		return s.Peek(ctx)
	}
	head, err := s.Load(ctx)
	if errors.Is(err, store.ErrDenied) && s.readUnlisted(ctx) != nil {
		return nil, fmt.Errorf("%w: %w", ErrListingDenied, err)
	}
	return head, err
}

func (s *Stack) tryLoad(ctx context.Context, guessKey bool) (*Head, error) {
	// The key is nearly always the one that this process would write, so that read need not wait for the listing.
	likelyKey := s.DefaultKey()
	likely := func() (*Head, error) { return s.read(ctx, likelyKey) }
	if guessKey {
		likely = background(likely)
		defer likely() //nolint:errcheck // This only waits for a read that may not be needed.
	}
	keys, err := s.Locate(ctx)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		if head, err := likely(); err == nil {
			return head, nil
		}
		return &Head{Key: likelyKey}, nil
	}

	heads := make([]*Head, len(keys))
	for i, key := range keys {
		if key == likelyKey {
			heads[i], err = likely()
		} else {
			heads[i], err = s.read(ctx, key)
		}
		if err != nil {
			return nil, err
		}
	}
	return choose(heads), nil
}

func (s *Stack) read(ctx context.Context, key string) (*Head, error) {
	object, err := s.Store.Read(ctx, key)
	if err != nil {
		return nil, err
	}
	return headOf(key, object), nil
}

func headOf(key string, object store.Object) *Head {
	head := &Head{Key: key, Version: object.Version, stored: object.Data}
	head.Checkpoint, head.Unreadable = checkpoint.Decode(object.Data)
	return head
}

// Readable returns the checkpoint, or the error that tells a person why there is none.
func (s *Stack) Readable(head *Head) (*checkpoint.Checkpoint, error) {
	if head.foreign() {
		return nil, fmt.Errorf("%s: %w", head.Key, head.Unreadable)
	}
	if head.Unreadable != nil {
		return nil, s.damaged(head.Key, head.Unreadable)
	}
	if !head.Exists() {
		return nil, fmt.Errorf("%s: %w", head.Key, store.ErrNotFound)
	}
	return head.Checkpoint, nil
}

// blocked returns an error if head is the mark of an unfinished update that this CLI cannot make sense of.
// A checkpoint that is merely corrupt does not block, so that an import can replace it.
func (s *Stack) blocked(head *Head) error {
	_, isGuard := errors.AsType[*checkpoint.GuardError](head.Unreadable)
	if !isGuard && !head.foreign() {
		return nil
	}
	_, err := s.Readable(head)
	return err
}

func (h *Head) foreign() bool {
	return errors.Is(h.Unreadable, checkpoint.ErrForeignGuard) || errors.Is(h.Unreadable, checkpoint.ErrNewerFormat)
}

// replace is the only way that a checkpoint is written: on head's key, and only if that is still as head saw it.
func (s *Stack) replace(ctx context.Context, head *Head, next *checkpoint.Checkpoint) (*Head, error) {
	stored, err := next.Encode(head.compression())
	if err != nil {
		return nil, err
	}
	var version store.Version
	if head.Exists() {
		version, err = s.Store.Replace(ctx, head.Key, stored, head.Version)
	} else {
		version, err = s.Store.Create(ctx, head.Key, stored)
	}
	switch {
	case errors.Is(err, store.ErrConflict):
		return nil, fmt.Errorf("%w (%s)", ErrChanged, head.Key)
	case errors.Is(err, store.ErrUnsupported):
		return nil, fmt.Errorf("%w: %w", wal.ErrNoConditions, err)
	case err != nil:
		return nil, err
	}
	return &Head{Key: head.Key, Version: version, Checkpoint: next, stored: stored, siblings: head.siblings}, nil
}
