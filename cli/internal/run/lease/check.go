package lease

import (
	"context"
	"errors"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/conditions"
)

// checkName is a folder, which no CLI counts as a lock.
const checkName = "~check/"

// checkStore starts the check of the store's conditions, on the lock file that was just written. Every command that
// writes takes the lock, every role may write and delete it, and the check ends with the listing that follows.
func (h *Held) checkStore(ctx context.Context) (verdict func() error) {
	// A plain lock promises nothing, and zonal buckets are one product whose writes take two round trips.
	if h.lock.Lease == 0 || h.lock.Store.Streams() != nil {
		return func() error { return nil }
	}
	subject := conditions.Subject{
		Store: h.lock.Store, Key: h.lock.Key, Data: h.file.encode(), Version: h.version,
		Scratch: h.lock.folder() + checkName,
	}
	checked := make(chan error, 1)
	h.checker.Go(func() {
		results := subject.Check(ctx)
		checked <- results.Err()
		ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
		defer cancel()
		_ = subject.Tidy(ctx, results) // What stays harms nothing, and the next holder removes it.
	})
	return func() error {
		if err := <-checked; !errors.Is(err, conditions.ErrVanished) {
			return err
		}
		return ErrLost
	}
}
