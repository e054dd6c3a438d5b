package head

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// A command that reads many states shares these, so that its memory does not grow with their number. Downloads wait for the
// network, and are bounded by their size. Parsing takes several times the memory, and gains nothing from more than the cores.
const downloadBudget, mostDownloads, mostParsers = 48 << 20, 32, 4

var (
	downloads = semaphore.NewWeighted(downloadBudget)
	parsers   = semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), mostParsers)))
)

// AtOnce is how many calls of [Examine] are worth making side by side.
const AtOnce = mostDownloads

// Examine reads a stored state when there is room for it. use must keep no part of it but what it has parsed.
func Examine(ctx context.Context, from store.Store, object store.Entry, use func(*checkpoint.Checkpoint) error) error {
	weight := min(max(object.Size, downloadBudget/mostDownloads), downloadBudget/2)
	if err := downloads.Acquire(ctx, weight); err != nil {
		return err
	}
	defer downloads.Release(weight)
	read, err := from.Read(ctx, object.Key)
	if err != nil {
		return err
	}
	return InTurn(ctx, func() error {
		stored, err := checkpoint.Decode(read.Data)
		if err != nil {
			return err
		}
		return use(stored)
	})
}

// InTurn runs work that parses a state, when there is room for that.
func InTurn(ctx context.Context, work func() error) error {
	if err := parsers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer parsers.Release(1)
	return work()
}
