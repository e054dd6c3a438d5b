package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
)

func TestArchiveRoundTripAndTruncation(t *testing.T) {
	files := bundle.Files{"pulumi": {Data: []byte("program"), Executable: true}, "LICENSE": {Data: []byte("text")}}
	var packed bytes.Buffer
	require.NoError(t, files.Write(&packed))
	again, err := bundle.Read(bytes.NewReader(packed.Bytes()))
	require.NoError(t, err)
	assert.Equal(t, files, again)
	for size := range packed.Len() {
		_, err := bundle.Read(bytes.NewReader(packed.Bytes()[:size]))
		require.Error(t, err, "cut to %d bytes", size)
	}
}

func TestOnlyAFlatFolderOfPlainFilesIsRead(t *testing.T) {
	const notPlain = "is not a plain file directly under pulumi/"
	for _, c := range []struct {
		want    string
		headers []tar.Header
	}{
		{notPlain, []tar.Header{{Name: "pulumi/../outside"}}},
		{notPlain, []tar.Header{{Name: "/pulumi/absolute"}}},
		{notPlain, []tar.Header{{Name: "pulumi/bin/nested"}}},
		{notPlain, []tar.Header{{Name: "pulumi/link", Typeflag: tar.TypeSymlink, Linkname: "pulumi"}}},
		{"twice", []tar.Header{{Name: "pulumi/a"}, {Name: "./pulumi/a"}}},
		{"too large", []tar.Header{{Name: "pulumi/a", Size: 1 << 40}}},
	} {
		var packed bytes.Buffer
		zipped := gzip.NewWriter(&packed)
		archive := tar.NewWriter(zipped)
		for _, header := range c.headers {
			require.NoError(t, archive.WriteHeader(&header))
		}
		require.NoError(t, zipped.Close())
		_, err := bundle.Read(&packed)
		assert.ErrorContains(t, err, c.want, c.headers[0].Name)
	}
}
