package s3store_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
)

func TestCredentialSources(t *testing.T) {
	_, backend := open(t, nil)
	folder := t.TempDir()
	write := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		return filepath.Join(folder, name)
	}
	openWith := func(t *testing.T, env ...string) store.Store {
		emulated.Isolate(t, append(env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")...)
		return openURL(t, backend.URL())
	}
	keyUsed := func(t *testing.T, s store.Store) string {
		require.NoError(t, s.Put(t.Context(), "key", data))
		return regexp.MustCompile(`Credential=(\w+)`).FindStringSubmatch(backend.Requests()[0].Header.Get("Authorization"))[1]
	}
	// A renewal goes on in the background, and requests wait for it only so long.
	renewed := func(t *testing.T, s store.Store, want string) {
		s.(store.Reconnecter).Reauthenticate()
		require.Eventually(t, func() bool { return keyUsed(t, s) == want }, time.Minute, time.Millisecond)
	}

	t.Run("ARewrittenFileIsReadAgain", func(t *testing.T) {
		const profile = "[default]\naws_secret_access_key = secret\naws_access_key_id = "
		s := openWith(t, "AWS_SHARED_CREDENTIALS_FILE="+write("credentials", profile+"first"))
		write("credentials", profile+"second")
		assert.Equal(t, "first", keyUsed(t, s))
		renewed(t, s, "second")
		write("credentials", "")
		renewed(t, s, "second")
	})

	t.Run("AHelperIsUntimedAndIsRunAgain", func(t *testing.T) {
		answer := func(key string) string {
			return write("answer", fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": "SECRET"}`, key))
		}
		config := "AWS_CONFIG_FILE=" + write("config", fmt.Sprintf("[default]\ncredential_process = cat '%s'", answer("first")))
		s := openWith(t, config)
		var watcher storetest.Watcher
		require.NoError(t, s.Put(store.Watch(t.Context(), &watcher), "key", data))
		assert.Positive(t, watcher.Suspensions.Load())
		backend.Requests()
		assert.Equal(t, "first", keyUsed(t, s))
		answer("second")
		renewed(t, s, "second")

		write("answer", `{"SecretAccessKey": "SECRET",`)
		err := openWith(t, config).Put(t.Context(), "key", data)
		require.ErrorIs(t, err, store.ErrDenied)
		assert.ErrorContains(t, err, "could not get AWS credentials")
		assert.NotContains(t, err.Error(), "SECRET")
	})

	t.Run("AnUnreachableTokenServiceIsNotARefusal", func(t *testing.T) {
		err := openWith(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://127.0.0.1:1/").Put(t.Context(), "key", data)
		require.ErrorContains(t, err, "could not get AWS credentials")
		assert.NotErrorIs(t, err, store.ErrDenied)
	})
}

func TestTheCABundleOutlastsAReconnect(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	bundle := filepath.Join(t.TempDir(), "bundle.pem")
	require.NoError(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	emulated.Isolate(t, "AWS_CA_BUNDLE="+bundle)
	s := openURL(t, "s3://state?region=us-east-1&use_path_style=true&endpoint="+server.URL)
	for range 2 {
		require.NoError(t, s.Put(t.Context(), "key", data))
		s.(store.Reconnecter).Reconnect()
	}
}
