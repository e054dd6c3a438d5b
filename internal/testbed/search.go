package testbed

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"regexp"

	"github.com/klauspost/compress/zstd"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// Search lists the keys under prefix whose objects reveal text to someone who has no key.
func Search(ctx context.Context, objects servers.Objects, prefix, text string) ([]string, error) {
	keys, err := objects.Keys(ctx, prefix)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, key := range keys {
		data, err := objects.Get(ctx, key)
		// A dead process's last delete may still land.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if Reveals(data, text) {
			found = append(found, key)
		}
	}
	return found, nil
}

// Reveals reports whether data holds text: as it is, or inside gzip, zstd or base64, nested and at any offset.
func Reveals(data []byte, text string) bool {
	const maxNesting = 3
	return reveals(data, []byte(text), maxNesting)
}

func reveals(data, text []byte, depth int) bool {
	if bytes.Contains(data, text) {
		return true
	}
	if depth == 0 {
		return false
	}
	for _, decode := range []func([]byte) [][]byte{gzipParts, zstdParts, base64Parts} {
		for _, part := range decode(data) {
			if reveals(part, text, depth-1) {
				return true
			}
		}
	}
	return false
}

// The decoders below ignore errors: what comes before trailing bytes or a torn end is still readable.

func gzipParts(data []byte) [][]byte {
	return partsAt(data, "\x1f\x8b\x08", func(from io.Reader) []byte {
		reader, err := gzip.NewReader(from)
		if err != nil {
			return nil
		}
		part, _ := io.ReadAll(reader)
		return part
	})
}

func zstdParts(data []byte) [][]byte {
	return partsAt(data, "\x28\xb5\x2f\xfd", func(from io.Reader) []byte {
		reader, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil
		}
		defer reader.Close()
		part, _ := io.ReadAll(reader)
		return part
	})
}

func partsAt(data []byte, magic string, decode func(io.Reader) []byte) [][]byte {
	var parts [][]byte
	for {
		i := bytes.Index(data, []byte(magic))
		if i < 0 {
			return parts
		}
		parts = append(parts, decode(bytes.NewReader(data[i:])))
		data = data[i+1:]
	}
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{12,}`)

func base64Parts(data []byte) [][]byte {
	var parts [][]byte
	for _, run := range base64Run.FindAll(data, -1) {
		// Other letters may come right before the encoded ones.
		for offset := range 4 {
			part, _ := base64.RawStdEncoding.AppendDecode(nil, run[offset:])
			parts = append(parts, part)
		}
	}
	return parts
}
