package head

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// ErrListingDenied means that the role may read the checkpoint, and may not list its folder. A conditional write
// needs the listing, to be sure that no copy with another compression is newer.
var ErrListingDenied = errors.New("this role may not list the stack's checkpoints, which journaling needs")

// maxAttempts bounds each loop that starts over because another process moved the checkpoint.
const maxAttempts = 8

// Listing holds the entries that start as the key of a stack's checkpoint does.
type Listing []store.Entry

// Has reports whether a key is listed.
func (l Listing) Has(key string) bool {
	return slices.ContainsFunc(l, func(entry store.Entry) bool { return entry.Key == key })
}

// List asks the store for the stack's listing.
func (s *Stack) List(ctx context.Context) (Listing, error) {
	return s.Store.List(ctx, s.CheckpointKey(encoding.CompressionNone), store.Shallow)
}

// ListOrRead is List, but a role that may not list gets the checkpoint itself, and does not wait for the right.
func (s *Stack) ListOrRead(ctx context.Context) (listing Listing, unlisted *Head, err error) {
	listing, err = s.Optional().List(ctx, s.CheckpointKey(encoding.CompressionNone), store.Shallow)
	if !errors.Is(err, store.ErrDenied) {
		return listing, nil, err
	}
	if unlisted = s.readUnlisted(ctx); unlisted != nil {
		return nil, unlisted, nil
	}
	// Credentials that are being rotated refuse everything for a moment.
	if listing, err = s.List(ctx); errors.Is(err, store.ErrDenied) {
		if unlisted = s.readUnlisted(ctx); unlisted != nil {
			return nil, unlisted, nil
		}
	}
	return listing, nil, err
}

// ListingIn picks the stack's listing out of that of all stacks.
func (s *Stack) ListingIn(all []store.Entry) Listing {
	return store.Under(all, s.CheckpointKey(encoding.CompressionNone))
}

// Locate returns the keys of the stack's checkpoint objects in upstream's order of preference: newest first.
// There is none if the stack does not exist, and nearly always one if it does.
func (s *Stack) Locate(ctx context.Context) ([]string, error) {
	listing, err := s.List(ctx)
	return s.KeysIn(listing), err
}

// KeysIn is Locate for a listing that is at hand.
func (s *Stack) KeysIn(listing Listing) (found []string) {
	for _, entry := range s.CheckpointsIn(listing) {
		found = append(found, entry.Key)
	}
	return found
}

// CheckpointsIn is KeysIn with all that the listing says.
func (s *Stack) CheckpointsIn(listing Listing) []store.Entry {
	entries := slices.DeleteFunc(slices.Clone(listing), func(entry store.Entry) bool {
		return !slices.ContainsFunc(keys.Compressions, func(c encoding.Compression) bool { return s.CheckpointKey(c) == entry.Key })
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
		if err != nil || !head.IsConverted() || previous != nil && previous.Same(head) {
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
	others := slices.DeleteFunc(slices.Clone(keys.Compressions), func(c encoding.Compression) bool { return c == s.Options.Compression })
	for _, compression := range slices.Insert(others, 0, s.Options.Compression) {
		// To such a role, S3 says of an absent key that it is forbidden.
		if object, err := s.Optional().Read(ctx, s.CheckpointKey(compression)); err == nil {
			return Of(s.CheckpointKey(compression), object)
		}
	}
	return nil
}

// PeekListed is Peek for a caller that has just listed. It lists again only if there is more than one original to
// choose from, or none.
func (s *Stack) PeekListed(ctx context.Context, listing Listing) (*Head, error) {
	if found := s.KeysIn(listing); len(found) == 1 {
		head, err := s.Read(ctx, found[0])
		if err == nil && !head.IsConverted() || err != nil && !errors.Is(err, store.ErrNotFound) {
			return head, err
		}
	}
	return s.Peek(ctx)
}

// LoadToWrite is Load, or Peek if the role may lack the right to list.
func (s *Stack) LoadToWrite(ctx context.Context) (*Head, error) {
	if s.Options.JournalingOff {
		return s.Peek(ctx)
	}
	head, err := s.Load(ctx)
	if errors.Is(err, store.ErrDenied) && s.readUnlisted(ctx) != nil {
		return nil, fmt.Errorf("%w: %w", ErrListingDenied, err)
	}
	return head, err
}

func (s *Stack) tryLoad(ctx context.Context, guessKey bool) (chosen *Head, err error) {
	// The key is nearly always the one that this process would write, so that read need not wait for the listing.
	likelyKey := s.DefaultKey()
	likely := func() (*Head, error) { return s.Read(ctx, likelyKey) }
	recent := s.takeRecent()
	if guessKey && recent == nil {
		likely = parallel.Start(likely)
		defer likely() //nolint:errcheck // This only waits for a read that may not be needed.
	}
	listing, err := s.List(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if chosen != nil {
			chosen.Marked = listing.Has(s.MarkKey())
			s.keepRecent(chosen)
		}
	}()
	if listed := s.CheckpointsIn(listing); recent != nil && len(listed) == 1 && recent.isListed(ctx, s, listed[0]) {
		return recent, nil
	}
	found := s.KeysIn(listing)
	if len(found) == 0 {
		if head, err := likely(); err == nil {
			return head, nil
		}
		return &Head{Key: likelyKey}, nil
	}

	heads := make([]*Head, len(found))
	for i, key := range found {
		if key == likelyKey {
			heads[i], err = likely()
		} else {
			heads[i], err = s.Read(ctx, key)
		}
		if err != nil {
			return nil, err
		}
	}
	return choose(heads), nil
}

func (s *Stack) takeRecent() *Head {
	if s.Recent == nil {
		return nil
	}
	return s.Recent.Swap(nil)
}

func (s *Stack) keepRecent(head *Head) {
	if s.Recent != nil && head.Checkpoint != nil {
		s.Recent.Store(&Head{Key: head.Key, Version: head.Version, Checkpoint: head.Checkpoint, Stored: head.Stored})
	}
}

func (h *Head) isListed(ctx context.Context, s *Stack, entry store.Entry) bool {
	if entry.Version == "" {
		entry, _ = store.Stat(ctx, s.Store, entry.Key) // With no version, it equals none.
	}
	return entry.Key == h.Key && entry.Version == h.Version
}

// Read reads one object that may hold a checkpoint, such as a backup.
func (s *Stack) Read(ctx context.Context, key string) (*Head, error) {
	object, err := s.Store.Read(ctx, key)
	if err != nil {
		return nil, err
	}
	return Of(key, object), nil
}

// Of decodes an object that has been read.
func Of(key string, object store.Object) *Head {
	head := &Head{Key: key, Version: object.Version, Stored: object.Data}
	head.Checkpoint, head.Unreadable = checkpoint.Decode(object.Data)
	return head
}
