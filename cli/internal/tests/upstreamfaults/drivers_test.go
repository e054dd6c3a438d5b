package upstreamfaults

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// forbidden opens, with upstream's driver, a bucket that refuses every request.
func forbidden(t *testing.T, kind servers.Kind) *blob.Bucket {
	backend := emulated.New(t, emulated.Start(t, kind), func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusForbidden)
	})
	bucket, _ := emulated.OpenBucket(t, backend.URL())
	return bucket
}

func TestUpstreamStillTakesARefusalOnGCSForAbsence(t *testing.T) {
	_, err := forbidden(t, servers.GCS).ReadAll(t.Context(), "key")
	assert.Equal(t, gcerrors.NotFound, gcerrors.Code(err), fixed)
}

func TestUpstreamStillPanicsOnAFailedUploadToAzure(t *testing.T) {
	bucket := forbidden(t, servers.Azure)
	assert.Panics(t, func() { _ = bucket.WriteAll(t.Context(), "key", []byte("data"), nil) }, fixed)
}

func TestUpstreamStillCannotReadAFileBesideATornSidecar(t *testing.T) {
	dir := t.TempDir()
	bucket, err := fileblob.OpenBucket(dir, &fileblob.Options{NoTempDir: true})
	require.NoError(t, err)
	defer bucket.Close()
	require.NoError(t, bucket.WriteAll(t.Context(), "key", []byte("data"), nil))
	require.NoError(t, os.Truncate(filepath.Join(dir, "key.attrs"), 5))
	_, err = bucket.ReadAll(t.Context(), "key")
	assert.Error(t, err, fixed)
}
