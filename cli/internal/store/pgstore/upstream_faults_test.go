package pgstore

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

func TestUpstreamStillIgnoresConditionsOnPostgreSQL(t *testing.T) {
	theirs := openUpstream(t, newURL())
	require.NoError(t, theirs.WriteAll(t.Context(), "key", []byte("first"), nil))
	assert.NoError(t, theirs.WriteAll(t.Context(), "key", []byte("second"), &blob.WriterOptions{IfNotExist: true}), testbed.FixedUpstream)
}

func TestUpstreamStillTakesAPrefixForAPattern(t *testing.T) {
	theirs := openUpstream(t, newURL())
	require.NoError(t, theirs.WriteAll(t.Context(), "a-b.json", []byte("data"), nil))
	listed, _, err := theirs.ListPage(t.Context(), blob.FirstPageToken, 10, &blob.ListOptions{Prefix: "a_b"})
	require.NoError(t, err)
	assert.NotEmpty(t, listed, testbed.FixedUpstream)
}
