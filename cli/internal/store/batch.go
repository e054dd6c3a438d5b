package store

import (
	"context"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
)

// DeleteEach is Delete for a store without batches: it calls remove for several keys at a time. remove may
// return ErrNotFound.
func DeleteEach(ctx context.Context, keys []string, remove func(ctx context.Context, key string) error) error {
	const atOnce = 32
	return parallel.Each(ctx, atOnce, keys, func(ctx context.Context, _ int, key string) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		Progress(ctx, 0)
		return Ignore(remove(ctx, key), ErrNotFound)
	})
}
