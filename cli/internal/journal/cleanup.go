package journal

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// cleanup deletes, in the background, logs that nothing needs. A failure loses nothing.
type cleanup struct {
	stack   *Stack
	running sync.WaitGroup
	// denied is set once the role has been refused a delete, and the person told.
	denied atomic.Bool
	// stranded is set if a log could be neither deleted nor marked as finished.
	stranded atomic.Bool
}

// delete marks the log as finished if it cannot delete it. Unmarked, it would look like lost work once the checkpoint
// no longer names it as consumed.
func (c *cleanup) delete(ctx context.Context, log wal.Log, keys []string) {
	log.Store = c.stack.Optional()
	c.run(log, func() error {
		err := log.Delete(ctx, keys)
		if err != nil && log.MarkFinished(ctx) != nil {
			c.stranded.Store(true)
		}
		return err
	})
}

func (c *cleanup) deleteIfEmpty(ctx context.Context, log wal.Log) {
	log.Store = c.stack.Optional()
	c.run(log, func() error { return log.DeleteIfEmpty(ctx) })
}

// deleteFinished stops at the first failure, since a role that may not delete can have very many.
func (c *cleanup) deleteFinished(ctx context.Context, logs []wal.Log) {
	c.running.Go(func() {
		for _, log := range logs {
			log.Store = c.stack.Optional()
			if err := log.DeleteFinished(ctx); err != nil {
				c.report(log, err)
				return
			}
		}
	})
}

func (c *cleanup) run(log wal.Log, clean func() error) {
	c.running.Go(func() { c.report(log, clean()) })
}

func (c *cleanup) report(log wal.Log, err error) {
	switch {
	case err == nil:
	case !errors.Is(err, store.ErrDenied):
		c.stack.Warnf("the finished journal in %s could not be deleted; the next update will try again: %v", log.Folder(), err)
	case !c.denied.Swap(true):
		c.stack.Warnf("clean-up is denied, so finished journals stay in %s. They do no harm, and go once this role "+
			"may delete there.", log.Root)
	}
}
