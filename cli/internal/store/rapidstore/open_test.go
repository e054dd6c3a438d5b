package rapidstore

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/option"
	"google.golang.org/api/transport"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers/rapidserver"
)

func TestDirectPath(t *testing.T) {
	bucket := newBucket(t, rapidserver.Options{})
	u := bucketURL(bucket.Name, "")
	for value, want := range map[string]string{
		"required":     "direct connectivity not detected",
		" Required \n": "direct connectivity not detected",
		"true":         `PULUMI_GCS_DIRECT_PATH is "true"; set it to "required", or leave it unset`,
	} {
		t.Setenv(directPathVariable, value)
		_, err := Open(t.Context(), u, layout.Bucket(""))
		assert.ErrorContains(t, err, want)
	}
	t.Setenv(directPathVariable, " ")
	assert.NoError(t, open(t, u).Put(t.Context(), checkpoint, nil))
}

func TestParameters(t *testing.T) {
	u := bucketURL(newBucket(t, rapidserver.Options{}).Name, "")
	u.RawQuery = "gcs_api=rapid&anonymous=true&access_id=me&private_key_path=&universe_domain=googleapis.com"
	require.NoError(t, open(t, u).Put(t.Context(), checkpoint, nil))

	for query, want := range map[string]string{"region=x": `unknown parameter "region"`, "anonymous=x": "true or false"} {
		u.RawQuery = query
		_, err := Open(t.Context(), u, layout.Bucket(""))
		assert.ErrorContains(t, err, want)
	}
	_, err := Open(t.Context(), bucketURL("", "/path"), layout.Bucket(""))
	assert.ErrorContains(t, err, "names no bucket")
}

// TestCredentials makes no client: without the emulator's variable, one would reach for the real service.
func TestCredentials(t *testing.T) {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"expires_in": 3600, "access_token": "` + r.FormValue("refresh_token") + `"}`))
	}))
	defer issuer.Close()
	user := func(token string) string {
		return `{"type": "authorized_user", "token_uri": "` + issuer.URL + `", "refresh_token": "` + token + `"}`
	}
	token := func() string {
		options, _, err := clientOptions(t.Context(), nil)
		require.NoError(t, err)
		credentials, err := transport.Creds(t.Context(), options...)
		require.NoError(t, err)
		token, err := credentials.TokenSource.Token()
		require.NoError(t, err)
		return token.AccessToken
	}
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
	for _, name := range []string{emulatorVariable, "GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_CREDENTIALS"} {
		t.Setenv(name, "")
	}

	file := filepath.Join(t.TempDir(), "credentials.json")
	require.NoError(t, os.WriteFile(file, []byte(user("from-file")), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	assert.Equal(t, "from-file", token())
	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "from-token")
	assert.Equal(t, "from-token", token())
	t.Setenv("GOOGLE_CREDENTIALS", user("from-json"))
	assert.Equal(t, "from-json", token())

	t.Setenv("GOOGLE_CREDENTIALS", "not JSON")
	_, _, err := clientOptions(t.Context(), nil)
	require.ErrorContains(t, err, "$GOOGLE_CREDENTIALS")
	options, _, err := clientOptions(t.Context(), url.Values{"anonymous": {"true"}})
	require.NoError(t, err)
	assert.Equal(t, []option.ClientOption{option.WithoutAuthentication()}, options)
}

func TestAnOrdinaryBucketIsAnErrorAndNotAFallBack(t *testing.T) {
	bucket := newBucket(t, rapidserver.Options{})
	json := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the JSON API was asked for %s", r.URL)
	}))
	defer json.Close()
	t.Setenv("STORAGE_EMULATOR_HOST", json.URL)
	s := open(t, bucketURL(bucket.Name, ""))
	bucket.SetFaults(rapidserver.Faults{Before: first(isUpload, func() error {
		return status.Error(codes.FailedPrecondition, "The storage class of this bucket does not support appendable objects.")
	})})
	_, err := s.Create(t.Context(), checkpoint, []byte("state"))
	require.ErrorIs(t, err, store.ErrUnsupported)
	assert.ErrorContains(t, err, "needs a zonal bucket")
	assert.Empty(t, bucket.Names())
}
