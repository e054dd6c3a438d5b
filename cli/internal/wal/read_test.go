package wal

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

// requireRefused checks that damage names its object, changes nothing, and is refused again.
func requireRefused(t *testing.T, log Log, key, reason string) {
	t.Helper()
	before := snapshot(t, log.Store)
	for range 2 {
		_, err := log.Seal(ctx, accept)
		damage, ok := errors.AsType[*DamageError](err)
		require.True(t, ok, "got %v", err)
		require.Equal(t, key, damage.Key)
		require.Contains(t, damage.Reason, reason)
	}
	require.Equal(t, before, snapshot(t, log.Store))
}

// resigned sets header bytes, and mends the header's checksum.
func resigned(data []byte, offset int, value ...byte) []byte {
	data = bytes.Clone(data)
	copy(data[offset:], value)
	binary.BigEndian.PutUint32(data[60:], crc32.Checksum(data[:60], castagnoli))
	return data
}

func TestDamageIsRefused(t *testing.T) {
	header := func(offset int, value ...byte) func([]byte) []byte {
		return func(data []byte) []byte { return resigned(data, offset, value...) }
	}
	for reason, c := range map[string]struct {
		slot uint64
		// damage is nil to delete the slot.
		damage func([]byte) []byte
	}{
		"manifest is missing":                   {0, nil},
		"segment 3 records that it was written": {2, nil},
		"not a journal segment":                 {2, func([]byte) []byte { return bytes.Repeat([]byte("<html>"), 20) }},
		"bytes after its end":                   {3, func(data []byte) []byte { return append(data, '\n') }},
		"a newer release may read it":           {1, header(4, 2)},
		"unknown kind 9":                        {1, header(5, 9)},
		"of journal 07":                         {2, header(8, 7)},
		"not written by the process":            {2, header(24, 1, 2, 3, 4, 5, 6, 7, 8)},
		"belongs in slot 9":                     {2, header(47, 9)},
		"the limit is":                          {2, header(56, 0xff, 0xff, 0xff, 0xff)},
		"cut short":                             {2, header(56, 0x7f, 0, 0, 0)},
	} {
		t.Run(reason, func(t *testing.T) {
			log := logIn(memstore.New())
			writeLog(t, log, 3)
			key := log.slotKey(c.slot)
			if c.damage == nil {
				require.NoError(t, log.Store.Delete(ctx, key))
			} else {
				require.NoError(t, log.Store.Put(ctx, key, c.damage(read(t, log, key))))
			}
			requireRefused(t, log, key, reason)
		})
	}
}

func TestAFenceDoesNotHideALostSegment(t *testing.T) {
	log := logIn(memstore.New())
	writeLog(t, log, 3)
	require.NoError(t, log.Store.Delete(ctx, log.slotKey(2)))
	require.NoError(t, log.FenceAll(ctx))
	requireRefused(t, log, log.slotKey(2), "it is missing")
}

func TestAMissingStreamIsRefused(t *testing.T) {
	log := logIn(memstore.NewWithStreams())
	writeLog(t, log, 1)
	require.NoError(t, log.Store.Delete(ctx, log.streamKey()))
	requireRefused(t, log, log.streamKey(), "stream is missing")
}

func TestASlotThatAListingMissedIsNotLost(t *testing.T) {
	log := logIn(memstore.New())
	writeLog(t, log, 3)
	contents, err := log.through(func(_ context.Context, r intercept.Request) intercept.Reply {
		reply := r.Send()
		if entries, ok := reply.Value.([]store.Entry); ok {
			reply.Value = slices.Delete(entries, 2, 3)
		}
		return reply
	}).Read(ctx)
	require.NoError(t, err)
	assert.Equal(t, records(3), contents.Records)
}

func TestEveryFlippedBitIsRefused(t *testing.T) {
	onBothKinds(t, func(t *testing.T, log Log) {
		writeLog(t, log, 2)
		_, err := log.Seal(ctx, accept)
		require.NoError(t, err)
		for key := range snapshot(t, log.Store) {
			whole := read(t, log, key)
			for bit := range 8 * len(whole) {
				flipped := bytes.Clone(whole)
				flipped[bit/8] ^= 1 << (bit % 8)
				require.NoError(t, log.Store.Put(ctx, key, flipped))
				requireRefused(t, log, key, "")
			}
			require.NoError(t, log.Store.Put(ctx, key, whole))
		}
	})
}

func TestEveryTruncationIsRefusedOrIsAStreamsPrefix(t *testing.T) {
	onBothKinds(t, func(t *testing.T, log Log) {
		writeLog(t, log, 3)
		for key := range snapshot(t, log.Store) {
			whole := read(t, log, key)
			for size := range len(whole) {
				require.NoError(t, log.Store.Put(ctx, key, whole[:size]))
				if key != log.streamKey() {
					requireRefused(t, log, key, "cut short")
					continue
				}
				contents, err := log.Read(ctx)
				require.NoError(t, err)
				require.Equal(t, records(size/(len(whole)/3)), contents.Records)
			}
			require.NoError(t, log.Store.Put(ctx, key, whole))
		}
	})
}

func TestSalvageReadsAcrossDamage(t *testing.T) {
	log := logIn(memstore.New())
	writeLog(t, log, 3)
	require.NoError(t, log.Store.Put(ctx, log.slotKey(2), []byte("junk")))
	scan, err := log.Scan(ctx)
	require.NoError(t, err)
	salvaged, intact := scan.Salvage()
	assert.Equal(t, slices.Delete(records(3), 1, 2), salvaged)
	assert.Equal(t, 1, intact)
}
