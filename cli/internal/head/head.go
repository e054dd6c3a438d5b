package head

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// Head is a stack's checkpoint object as one read or write left it.
type Head struct {
	Key string
	// Version is empty if the stack does not exist.
	Version store.Version
	// Checkpoint is nil if the stack does not exist, or if Unreadable is set.
	Checkpoint *checkpoint.Checkpoint
	Unreadable error
	// Marked is set if a rename or a copy has left its mark beside the checkpoint.
	Marked bool

	// Stored is the object's bytes.
	Stored []byte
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
func (h *Head) Identity() *Head {
	return &Head{Key: h.Key, Version: h.Version, Marked: h.Marked, siblings: h.siblings}
}

// Guards reports whether the checkpoint waits for the journal of an epoch.
func (h *Head) Guards(epoch wal.ID) bool {
	return h.Guard() != nil && h.Guard().Epoch == epoch
}

// Consumed reports whether the checkpoint holds the work of an epoch.
func (h *Head) Consumed(epoch wal.ID) bool {
	return h.Checkpoint != nil && h.Checkpoint.Consumed == epoch
}

// Compression is the one that the key names.
func (h *Head) Compression() encoding.Compression { return keys.CompressionOf(h.Key) }
