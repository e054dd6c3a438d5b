package wal_test

import (
	"context"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

// A second process takes over the log of a writer that is still running.
func Example() {
	ctx := context.Background()
	log := wal.Log{Store: memstore.New(), Root: "journal/", Epoch: wal.NewID()}

	writer := wal.NewWriter(ctx, func(ctx context.Context) (*wal.Sink, error) {
		return log.Create(ctx, []byte("an update of dev"))
	})
	defer writer.Close()

	// One Sync covers every record before it, and they share a segment.
	writer.Append([]byte("begin a"))
	fmt.Println("first sync:", writer.Sync(writer.Append([]byte("begin b"))))
	fmt.Println("second sync:", writer.Sync(writer.Append([]byte("created a"))))

	contents, err := log.Seal(ctx, func(wal.Contents) error { return nil })
	if err != nil {
		panic(err)
	}
	fmt.Printf("sealed %q with %q\n", contents.Manifest, contents.Records)

	// The fence is in the slot that the writer needs next.
	fmt.Println("third sync:", writer.Sync(writer.Append([]byte("created b"))))

	// The fence outlives the log.
	if err := log.Delete(ctx, contents.Keys); err != nil {
		panic(err)
	}
	left, err := log.Store.List(ctx, log.Folder(), store.Deep)
	if err != nil {
		panic(err)
	}
	for _, object := range left {
		fmt.Printf("left: %s, %d bytes\n", object.Key[len(log.Folder()):], object.Size)
	}

	// Output:
	// first sync: <nil>
	// second sync: <nil>
	// sealed "an update of dev" with ["begin a" "begin b" "created a"]
	// third sync: another process has taken over this update's journal
	// left: 0000000003.seg, 68 bytes
}
