package testbed

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRevealsLooksInsideEncodings(t *testing.T) {
	encoders := map[string]func([]byte) []byte{
		"base64": func(data []byte) []byte { return base64.StdEncoding.AppendEncode(nil, data) },
		"gzip": func(data []byte) []byte {
			var buffer bytes.Buffer
			writer := gzip.NewWriter(&buffer)
			_, err := writer.Write(data)
			require.NoError(t, err)
			require.NoError(t, writer.Close())
			return buffer.Bytes()
		},
		"zstd": func(data []byte) []byte {
			writer, err := zstd.NewWriter(nil)
			require.NoError(t, err)
			return writer.EncodeAll(data, nil)
		},
	}
	const secret = "swordfish-swordfish-swordfish"
	plain := []byte(strings.Repeat(`{"password": "`+secret+`"}`, 50))
	framed := func(data []byte) []byte { return []byte("frame" + string(data) + "\x00checksum") }
	for outerName, outer := range encoders {
		for innerName, inner := range encoders {
			data := framed(outer(framed(inner(plain))))
			require.NotContains(t, string(data), secret)
			assert.True(t, Reveals(data, secret), "%s inside %s", innerName, outerName)
			assert.False(t, Reveals(data, "another secret"), "%s inside %s", innerName, outerName)
		}
	}
}
