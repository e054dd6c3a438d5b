package journal

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// These reads are for a checkpoint whose summary shows that this CLI wrote its very bytes. For any other, and on any
// failure, they return nil, and the caller reads the whole checkpoint and reports what it meets.

// frontSizes are tried in turn. The first is above the size of a block of zstd, of which a part yields nothing.
var frontSizes = []int64{160 << 10, 2 << 20}

// Outputs returns a state with no more than the secrets provider and the root resource.
func (s *Stack) Outputs(ctx context.Context, listing Listing) *apitype.CheckpointV3 {
	entry, ok := s.summarized(listing)
	if !ok {
		return nil
	}
	summaryOf := s.readSummary(ctx)
	for _, size := range frontSizes {
		front, err := store.ReadFront(ctx, s.optional(), entry.Key, size)
		if entry.Version = front.Version; summaryOf(entry) == nil || err != nil {
			return nil
		}
		if state, err := checkpoint.Outputs(front.Data); err == nil {
			return state
		}
	}
	return nil
}

// Export returns the deployment as it is stored, with the identity of its checkpoint. If it has downloaded one that
// it cannot vouch for, it returns only that, whole.
func (s *Stack) Export(ctx context.Context, listing Listing) (*apitype.UntypedDeployment, *Head) {
	entry, ok := s.summarized(listing)
	if !ok {
		return nil, nil
	}
	summaryOf := s.readSummary(ctx)
	object, err := s.optional().Read(ctx, entry.Key)
	entry.Version, entry.Size = object.Version, int64(len(object.Data))
	summary := summaryOf(entry)
	if err != nil {
		return nil, nil
	}
	if summary != nil {
		if deployment, err := checkpoint.Deployment(object.Data); err == nil {
			return deployment, &Head{Key: entry.Key, Version: object.Version}
		}
	}
	if head := headOf(entry.Key, object); !head.isCopy() {
		return nil, head
	}
	return nil, nil
}
