package rapidstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const (
	// staleAfter is when a staged object counts as left by a killed process. If its writer lives after all,
	// the move fails and is retried.
	staleAfter = time.Hour
	// tidyTimeout bounds the wait for housekeeping, whose failure fails nothing.
	tidyTimeout = 3 * time.Second
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// publish makes data appear under key all at once, in two round trips: one stages it, and one moves it.
func (s *rapidStore) publish(
	ctx context.Context, key string, data []byte, condition *storage.Conditions,
) (store.Version, error) {
	if int64(len(data)) > store.MaxObjectSize {
		return "", store.ErrTooLarge
	}
	if !s.swept.Swap(true) {
		var sweeping sync.WaitGroup
		sweeping.Go(func() { s.sweep(ctx) })
		defer sweeping.Wait()
	}

	staged := s.bucket.Object(s.layout.Scratch + rand.Text())
	generation, err := stage(ctx, staged, data)
	if err != nil {
		discard(ctx, staged)
		return "", err
	}
	moved, err := staged.If(storage.Conditions{GenerationMatch: generation}).
		Move(ctx, storage.MoveObjectDestination{Object: key, Conditions: condition})
	if err == nil {
		return versionOf(moved.Generation), nil
	}

	// This also keeps a move that is still on its way from landing later.
	wasStillStaged := discard(ctx, staged)
	switch marked := classifyConditional(err); {
	case !errors.Is(marked, store.ErrNotFound) && !errors.Is(marked, store.ErrConflict):
		return "", marked
	case condition != nil && (wasStillStaged || errors.Is(marked, store.ErrConflict)):
		return "", store.Mark(store.ErrConflict, err)
	default:
		return "", fmt.Errorf("the staged object %s was removed before its move: %w", staged.ObjectName(), err)
	}
}

// stage uploads and finalizes an object, and returns its generation once the service has vouched for its bytes.
func stage(ctx context.Context, object *storage.ObjectHandle, data []byte) (int64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	checksum := crc32.Checksum(data, castagnoli)
	writer := newWriter(ctx, object)
	// The writer allocates a whole chunk, and waits for the service after each.
	writer.ChunkSize = min(len(data)+1, googleapi.DefaultUploadChunkSize)
	writer.SendAppendFinalCRC32C, writer.AppendFinalCRC32C = true, checksum
	_, err := writer.Write(data)
	if err == nil {
		err = writer.Close()
	}

	switch code := status.Code(err); {
	case code == codes.FailedPrecondition, code == codes.Unimplemented:
		// Nobody else knows this name, so it is the kind of write that was refused.
		return 0, fmt.Errorf("%w: gcs_api=rapid needs a zonal bucket; for another bucket, remove it from the URL: %w",
			store.ErrUnsupported, err)
	case code == codes.InvalidArgument && strings.Contains(strings.ToUpper(err.Error()), "CRC32C"):
		return 0, fmt.Errorf("the upload was damaged on its way: %w", err)
	case errors.Is(classify(err), store.ErrNotFound):
		return 0, fmt.Errorf("the staged object %s was removed during its upload: %w", object.ObjectName(), err)
	case err != nil:
		return 0, classify(err)
	}
	attrs := writer.Attrs()
	if attrs == nil || attrs.Finalized.IsZero() {
		// Google's testbench leaves the time out of its last reply.
		if attrs, err = object.Attrs(ctx); errors.Is(classify(err), store.ErrNotFound) {
			return 0, fmt.Errorf("the staged object %s was removed after its upload: %w", object.ObjectName(), err)
		} else if err != nil {
			return 0, classify(err)
		}
	}
	if attrs.Finalized.IsZero() || attrs.Size != int64(len(data)) || attrs.CRC32C != checksum {
		return 0, errors.New("the service did not confirm the upload's size and CRC32C")
	}
	return attrs.Generation, nil
}

// newWriter writes an absent object, and finalizes it on Close.
func newWriter(ctx context.Context, object *storage.ObjectHandle) *storage.Writer {
	writer := object.If(storage.Conditions{DoesNotExist: true}).NewWriter(ctx)
	writer.Append, writer.FinalizeOnClose = true, true
	writer.ContentType = "application/octet-stream"
	return writer
}

// discard reports whether it deleted a staged object. One that it misses is left to a later sweep.
func discard(ctx context.Context, staged *storage.ObjectHandle) bool {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	return staged.Delete(ctx) == nil
}

// sweep deletes what killed processes left staged, as far as it can.
func (s *rapidStore) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(store.Unwatched(ctx), tidyTimeout)
	defer cancel()
	objects, _ := s.listObjects(ctx, &storage.Query{Prefix: s.layout.Scratch})
	for _, attrs := range objects {
		if time.Since(attrs.Updated) > staleAfter {
			discard(ctx, s.bucket.Object(attrs.Name))
		}
	}
}
