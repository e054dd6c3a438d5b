package store

import (
	"context"
	"fmt"
)

// CopyByReading is Copy for a store that cannot copy: the bytes pass through this process.
func CopyByReading(ctx context.Context, s Store, dst, src string, version Version) error {
	source, err := s.Read(ctx, src)
	if err != nil {
		return err
	}
	if version != "" && source.Version != version {
		return fmt.Errorf("copy %q to %q: %w", src, dst, ErrConflict)
	}
	Progress(ctx, int64(len(source.Data)))
	return s.Put(ctx, dst, source.Data)
}
