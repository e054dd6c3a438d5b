package store

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
)

// DeleteEach is Delete for a store without batches: it calls remove for several keys at a time. remove may
// return ErrNotFound.
func DeleteEach(ctx context.Context, keys []string, remove func(ctx context.Context, key string) error) error {
	const parallel = 32
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, key := range keys {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			Progress(ctx, 0)
			if err := remove(ctx, key); !errors.Is(err, ErrNotFound) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
