package checkpoint

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// trustedExpansion is how much output is kept before the whole is known to be within the limit.
const trustedExpansion = 128 << 20

// verbatim lets upstream's compressors work on bytes that are already marshalled.
type verbatim struct{ encoding.Marshaler }

func (verbatim) Marshal(data any) ([]byte, error) { return data.([]byte), nil }

// Compress packs data as upstream would. It refuses what [Decompress] could not read back.
func Compress(data []byte, compression encoding.Compression) ([]byte, error) {
	if len(data) > store.MaxObjectSize {
		return nil, tooLarge(store.MaxObjectSize)
	}
	return encoding.Compress(verbatim{}, compression).Marshal(data)
}

// Decompress unpacks gzip or zstd, and returns anything else as it is.
func Decompress(data []byte) ([]byte, error) {
	return decompress(data, trustedExpansion, store.MaxObjectSize)
}

func decompress(data []byte, trusted, limit int64) ([]byte, error) {
	if encoding.DetectCompression(data) == encoding.CompressionNone {
		return data, nil
	}
	var out bytes.Buffer
	size, err := expand(&out, data, trusted+1)
	if err != nil || size <= trusted {
		return out.Bytes(), err
	}
	// Measuring first means that a small object which expands without end costs time, and no memory.
	out = bytes.Buffer{}
	if size, err = expand(io.Discard, data, limit+1); err != nil {
		return nil, err
	}
	if size > limit {
		return nil, tooLarge(limit)
	}
	out.Grow(int(size) + bytes.MinRead)
	_, err = expand(&out, data, size)
	return out.Bytes(), err
}

func expand(out io.Writer, data []byte, limit int64) (int64, error) {
	source, err := decompressing(data)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	return io.Copy(out, io.LimitReader(source, limit))
}

func decompressing(data []byte) (io.ReadCloser, error) {
	switch encoding.DetectCompression(data) {
	case encoding.CompressionGzip:
		return gzip.NewReader(bytes.NewReader(data))
	case encoding.CompressionZstd:
		reader, err := zstd.NewReader(bytes.NewReader(data),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(trustedExpansion))
		if err != nil {
			return nil, err
		}
		return reader.IOReadCloser(), nil
	default:
		return io.NopCloser(bytes.NewReader(data)), nil
	}
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: a checkpoint may hold %d MiB before compression", store.ErrTooLarge, limit>>20)
}
