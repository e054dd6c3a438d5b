package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const (
	deployment = `{"resources":[{"urn":"urn:pulumi:dev::app::a:b:C::<é>", "type":"a:b:C"}]}`
	body       = `{"stack":"dev","latest":` + deployment + `}`
	epochText  = "0123456789abcdef0123456789abcdef"
)

var epoch, _ = wal.ParseID(epochText)

var compressions = []encoding.Compression{encoding.CompressionNone, encoding.CompressionGzip, encoding.CompressionZstd}

func clean() *Checkpoint {
	return &Checkpoint{Version: 4, Features: []string{"taint"}, Body: []byte(body), Consumed: epoch}
}

func guarded() *Checkpoint {
	c := clean().Unguarded()
	c.Guard = &Guard{Format: Format, Epoch: epoch, BodySHA256: c.Hash(), Version: c.Version, Features: c.Features}
	return c
}

func encode(t testing.TB, c *Checkpoint, compression encoding.Compression) []byte {
	t.Helper()
	stored, err := c.Encode(compression)
	require.NoError(t, err)
	return stored
}

func upstreamReads(stored []byte) error {
	marshaler := encoding.Compress(encoding.JSON, encoding.DetectCompression(stored))
	_, _, _, err := stack.UnmarshalVersionedCheckpointToLatestCheckpoint(marshaler, stored)
	return err
}

func TestUpstreamReadsACleanCheckpointAndRefusesAGuard(t *testing.T) {
	for _, compression := range compressions {
		assert.NoError(t, upstreamReads(encode(t, clean(), compression)))
		assert.ErrorContains(t, upstreamReads(encode(t, guarded(), compression)), guardFeature)
		for _, c := range []*Checkpoint{clean(), guarded()} {
			decoded, err := Decode(encode(t, c, compression))
			require.NoError(t, err)
			assert.False(t, decoded.ChangedOutside())
			decoded.storedHash = ""
			assert.Equal(t, c, decoded)
		}
	}
}

func TestAnEpochIsStoredAsItsDigits(t *testing.T) {
	assert.Equal(t, `{"version":4,"features":["taint"],"consumedJournal":"`+epochText+`","bodySha256":"`+clean().Hash()+
		`","checkpoint":`+body+`}`, string(clean().plain()))
	assert.Equal(t, `{"version":4,"features":["taint"],"checkpoint":`+body+`}`, string(clean().Unguarded().plain()))
	assert.Contains(t, string(guarded().plain()), `"unfinishedJournal":{"format":1,"epoch":"`+epochText+`","bodySha256":"`)
}

func TestADamagedEpochHidesNothingElse(t *testing.T) {
	for _, damage := range []string{"", "0123", "not hex", epochText + "00", strings.ToUpper(epochText)} {
		c, err := Decode(bytes.Replace(clean().plain(), []byte(epochText), []byte(damage), 1))
		require.NoError(t, err)
		assert.Equal(t, string(clean().Unguarded().plain()), string(c.plain()))

		_, err = Decode(bytes.Replace(guarded().plain(), []byte(epochText), []byte(damage), 1))
		var torn *GuardError
		require.ErrorAs(t, err, &torn)
		assert.Equal(t, guarded().Hash(), torn.Checkpoint.Guard.BodySHA256)
	}
}

func TestOtherWritersGuardsAreNamed(t *testing.T) {
	_, err := Decode([]byte(`{"version":4,"features":["pulumiJournalingV1"],"checkpoint":{}}`))
	assert.ErrorIs(t, err, ErrForeignGuard)
	newer := strings.NewReplacer("-v1", "-v2", `"format":1`, `"format":2`).Replace(string(guarded().plain()))
	_, err = Decode([]byte(newer))
	assert.ErrorIs(t, err, ErrNewerFormat)
}

// requireNoOtherState accepts a refusal, or a guard on the body that was written.
func requireNoOtherState(t *testing.T, damaged []byte) {
	t.Helper()
	c, err := Decode(damaged)
	if err != nil {
		return
	}
	require.NotNil(t, c.Guard, "%q", damaged)
	require.Equal(t, body, string(c.Body))
}

func TestADamagedGuardNeverGivesAnotherState(t *testing.T) {
	for _, compression := range compressions {
		whole := encode(t, guarded(), compression)
		for offset := range whole {
			_, err := Decode(whole[:offset])
			require.Error(t, err, "cut at %d", offset)
			for bit := range 8 {
				flipped := bytes.Clone(whole)
				flipped[offset] ^= 1 << bit
				requireNoOtherState(t, flipped)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, compression := range compressions {
		f.Add(encode(f, guarded(), compression))
		f.Add(encode(f, clean(), compression))
	}
	for _, odd := range []string{"null", `{"version":1,"checkpoint":null}`, `{"version":2,"checkpoint":{"latest":{}}}`, `{"version":3}`} {
		f.Add([]byte(odd))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		c, err := Decode(stored)
		if torn, ok := errors.AsType[*GuardError](err); ok {
			require.NotNil(t, torn.Checkpoint.Guard)
		}
		if err != nil {
			return
		}
		if c.Guard != nil {
			require.Equal(t, c.Guard.BodySHA256, c.Hash())
			require.Error(t, upstreamReads(stored))
		}
		if _, err := c.State(); err == nil {
			again, err := Decode(c.plain())
			require.NoError(t, err)
			require.Equal(t, c.Body, again.Body)
		}
	})
}

func TestDecompressionIsBounded(t *testing.T) {
	const trusted, limit = 1 << 10, 64 << 20
	for _, compression := range compressions[1:] {
		// Both formats allow members to follow one another.
		megabyte, err := Compress(make([]byte, 1<<20), compression)
		require.NoError(t, err)

		var before, after runtime.MemStats
		bomb := bytes.Repeat(megabyte, 4096)
		runtime.ReadMemStats(&before)
		_, err = decompress(bomb, trusted, limit)
		runtime.ReadMemStats(&after)
		assert.ErrorIs(t, err, store.ErrTooLarge)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(limit/4))

		exact, err := decompress(bytes.Repeat(megabyte, 2), trusted, 2<<20)
		require.NoError(t, err)
		assert.Len(t, exact, 2<<20)
		_, err = decompress(bytes.Repeat(megabyte, 2), trusted, 2<<20-1)
		assert.ErrorIs(t, err, store.ErrTooLarge)
	}
}

func TestAHugeZstdWindowIsRefused(t *testing.T) {
	const oneGiB = (30 - 10) << 3
	_, err := Decompress([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, oneGiB, 1, 0, 0})
	assert.ErrorContains(t, err, "window size")
}

func TestAChangeToACleanBodyIsKnownUnlessItIsWhiteSpace(t *testing.T) {
	written := clean()
	written.Body = bytes.ReplaceAll(written.Body, []byte(" "), nil)
	stored := encode(t, written, encoding.CompressionNone)
	changed := func(data []byte) bool {
		decoded, err := Decode(data)
		require.NoError(t, err)
		return decoded.ChangedOutside()
	}
	var indented bytes.Buffer
	require.NoError(t, json.Indent(&indented, stored, "", "  "))
	assert.False(t, changed(indented.Bytes()))
	assert.True(t, changed(bytes.Replace(stored, []byte(`"dev"`), []byte(`"prod"`), 1)))
}
