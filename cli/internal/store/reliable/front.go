package reliable

import (
	"context"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// ReadFront implements store.FrontReader.
func (s *Store) ReadFront(ctx context.Context, key string, size int64) (object store.Object, err error) {
	op := s.begin("read", key)
	err = op.retry(ctx, func() error {
		return op.send(ctx, request{name: "read", key: key}, func(ctx context.Context) (_ int, err error) {
			object, err = store.ReadFront(ctx, s.inner, key, size)
			return len(object.Data), err
		})
	})
	return object, err
}
