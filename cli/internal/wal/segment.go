package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

type kind byte

const (
	kindManifest kind = iota + 1
	kindStreamManifest
	kindRecords
	kindFence
)

const (
	magic        = "PJWL"
	format       = 1
	headerSize   = 64
	checksumSize = 4
	lengthSize   = 4
	fenceSize    = headerSize + checksumSize
	maxPayload   = store.MaxObjectSize - fenceSize
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errTruncated = errors.New("it is cut short")
	errChecksum  = errors.New("its checksum does not match")
)

type segment struct {
	kind    kind
	epoch   ID
	nonce   ID
	slot    uint64
	durable uint64
	// records holds the manifest, alone, in a segment of either manifest kind.
	records [][]byte
}

func (s segment) encode() []byte {
	size := 0
	for _, record := range s.records {
		size += len(record)
		if s.kind == kindRecords {
			size += lengthSize
		}
	}
	out := make([]byte, 0, fenceSize+size)
	out = append(out, magic...)
	out = append(out, format, byte(s.kind), 0, 0)
	out = append(out, s.epoch[:]...)
	out = append(out, s.nonce[:]...)
	out = binary.BigEndian.AppendUint64(out, s.slot)
	out = binary.BigEndian.AppendUint64(out, s.durable)
	out = binary.BigEndian.AppendUint32(out, uint32(size))
	out = binary.BigEndian.AppendUint32(out, crc32.Checksum(out, castagnoli))
	for _, record := range s.records {
		if s.kind == kindRecords {
			out = binary.BigEndian.AppendUint32(out, uint32(len(record)))
		}
		out = append(out, record...)
	}
	return binary.BigEndian.AppendUint32(out, crc32.Checksum(out[headerSize:], castagnoli))
}

// decodeFrame reads the segment at the start of data, and returns the bytes after it.
func decodeFrame(data []byte) (segment, []byte, error) {
	if len(data) < headerSize {
		return segment{}, nil, errTruncated
	}
	if string(data[:4]) != magic {
		return segment{}, nil, errors.New("it is not a journal segment")
	}
	if data[4] != format {
		return segment{}, nil, fmt.Errorf("it is in format %d and this CLI reads format %d; a newer release may read it",
			data[4], format)
	}
	if !checksumFollows(data, headerSize-checksumSize) {
		return segment{}, nil, errChecksum
	}
	if data[6] != 0 || data[7] != 0 {
		return segment{}, nil, errors.New("it has flags that this CLI does not know; a newer release may read it")
	}
	size := int64(binary.BigEndian.Uint32(data[56:]))
	if size > maxPayload {
		return segment{}, nil, fmt.Errorf("it claims %d bytes, and the limit is %d", size, maxPayload)
	}
	body := data[headerSize:]
	if int64(len(body)) < size+checksumSize {
		return segment{}, nil, errTruncated
	}
	if !checksumFollows(body, int(size)) {
		return segment{}, nil, errChecksum
	}
	s := segment{
		kind:    kind(data[5]),
		epoch:   ID(data[8:24]),
		nonce:   ID(data[24:40]),
		slot:    binary.BigEndian.Uint64(data[40:]),
		durable: binary.BigEndian.Uint64(data[48:]),
	}
	var err error
	s.records, err = decodePayload(s.kind, body[:size:size])
	return s, body[size+checksumSize:], err
}

func checksumFollows(data []byte, size int) bool {
	return crc32.Checksum(data[:size], castagnoli) == binary.BigEndian.Uint32(data[size:])
}

func decodePayload(k kind, payload []byte) ([][]byte, error) {
	switch k {
	case kindManifest, kindStreamManifest:
		return [][]byte{payload}, nil
	case kindFence:
		if len(payload) > 0 {
			return nil, errors.New("it is a fence with a payload")
		}
		return nil, nil
	case kindRecords:
		var records [][]byte
		for len(payload) > 0 {
			if len(payload) < lengthSize || int64(binary.BigEndian.Uint32(payload)) > int64(len(payload)-lengthSize) {
				return nil, errors.New("a record runs past its end")
			}
			end := lengthSize + int(binary.BigEndian.Uint32(payload))
			records = append(records, payload[lengthSize:end:end])
			payload = payload[end:]
		}
		return records, nil
	default:
		return nil, fmt.Errorf("it is of the unknown kind %d", k)
	}
}

// decodeSlot reads an object that must be exactly the segment for one slot of one epoch.
func decodeSlot(data []byte, epoch ID, slot uint64) (segment, error) {
	s, rest, err := decodeFrame(data)
	if err != nil {
		return segment{}, err
	}
	if len(rest) > 0 {
		return segment{}, errors.New("it has bytes after its end")
	}
	return s, s.belongsAt(epoch, slot)
}

// decodeStream reads a stream's frames. A last frame that is cut short was never acknowledged, and is dropped.
func decodeStream(data []byte, epoch ID) ([]segment, error) {
	var frames []segment
	for len(data) > 0 {
		slot := uint64(len(frames) + 1)
		frame, rest, err := decodeFrame(data)
		if errors.Is(err, errTruncated) {
			break
		}
		if err == nil {
			err = frame.belongsAt(epoch, slot)
		}
		if err != nil {
			return nil, fmt.Errorf("frame %d: %w", slot, err)
		}
		frames = append(frames, frame)
		data = rest
	}
	return frames, nil
}

func (s segment) belongsAt(epoch ID, slot uint64) error {
	isManifest := s.kind == kindManifest || s.kind == kindStreamManifest
	if s.epoch != epoch || s.slot != slot || isManifest != (slot == 0) {
		return fmt.Errorf("it belongs in slot %d of journal %s", s.slot, s.epoch)
	}
	return nil
}
