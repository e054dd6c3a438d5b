package catalog

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/head"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// These reads are for a checkpoint whose summary shows that this CLI wrote its very bytes. For any other, and on any
// failure, they return nil, and the caller reads the whole checkpoint and reports what it meets.

// frontSizes are tried in turn. The first is above the size of a block of zstd, of which a part yields nothing.
var frontSizes = []int64{160 << 10, 2 << 20}

// Outputs returns a state with no more than the secrets provider and the root resource.
func Outputs(ctx context.Context, s *head.Stack, listing head.Listing) *apitype.CheckpointV3 {
	entry, ok := summarized(s, listing)
	if !ok {
		return nil
	}
	summaryOf := readSummary(ctx, s)
	for _, size := range frontSizes {
		front, err := store.ReadFront(ctx, s.Optional(), entry.Key, size)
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
func Export(ctx context.Context, s *head.Stack, listing head.Listing) (*apitype.UntypedDeployment, *head.Head) {
	entry, ok := summarized(s, listing)
	if !ok {
		return nil, nil
	}
	summaryOf := readSummary(ctx, s)
	object, err := s.Optional().Read(ctx, entry.Key)
	entry.Version, entry.Size = object.Version, int64(len(object.Data))
	summary := summaryOf(entry)
	if err != nil {
		return nil, nil
	}
	if summary != nil {
		if deployment, err := checkpoint.Deployment(object.Data); err == nil {
			return deployment, &head.Head{Key: entry.Key, Version: object.Version}
		}
	}
	if present := head.Of(entry.Key, object); !present.IsConverted() {
		return nil, present
	}
	return nil, nil
}
