package wal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func frame(slot uint64, records ...[]byte) []byte {
	return segment{kind: kindRecords, epoch: testEpoch, slot: slot, records: records}.encode()
}

// FuzzSegment mends the checksums, which no fuzzer could guess, to reach what lies behind them.
func FuzzSegment(f *testing.F) {
	f.Add(frame(1, records(3)...))
	f.Add(segment{kind: kindManifest, records: records(1)}.encode())
	f.Add(segment{kind: kindFence, slot: 4}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) >= fenceSize {
			end := len(data) - checksumSize
			data = resigned(data, 56, binary.BigEndian.AppendUint32(nil, uint32(end-headerSize))...)
			binary.BigEndian.PutUint32(data[end:], crc32.Checksum(data[headerSize:end], castagnoli))
		}
		if decoded, _, err := decodeFrame(data); err == nil {
			require.Equal(t, data, decoded.encode(), "one segment must have one encoding")
		}
	})
}

// FuzzStream overwrites part of a stream and cuts it short.
func FuzzStream(f *testing.F) {
	f.Add([]byte("record"), uint16(0), []byte{}, uint16(999))
	f.Add([]byte("PJWL"), uint16(130), []byte{0xff, 0xff}, uint16(200))
	f.Fuzz(func(t *testing.T, record []byte, offset uint16, noise []byte, size uint16) {
		frames := [][]byte{frame(1, record), frame(2, nil, record), frame(3, record, record)}
		stream := slices.Concat(frames...)
		copy(stream[int(offset)%len(stream):], noise)
		stream = stream[:min(int(size), len(stream))]
		decoded, err := decodeStream(stream, testEpoch)
		if err != nil {
			require.NotEmpty(t, noise)
			return
		}
		for i, got := range decoded {
			// Noise that is itself a whole frame is a forgery, which checksums do not claim to find.
			require.True(t, len(noise) >= fenceSize || bytes.Equal(frames[i], got.encode()), "frame %d changed", i+1)
		}
	})
}
