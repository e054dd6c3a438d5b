package azurestore_test

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/azurestore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
)

func TestCredentials(t *testing.T) {
	var last atomic.Pointer[http.Request]
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store(r)
		w.WriteHeader(http.StatusCreated)
	}))
	defer server.Close()
	// The SDK sends tokens only over TLS. This makes the test's certificate the process's only root.
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	t.Setenv("GODEBUG", "x509usefallbackroots=1")
	trust.Do(func() { x509.SetFallbackRoots(roots) })

	open := func(t *testing.T, env ...string) *azurestore.Store {
		emulated.Isolate(t, env...)
		s, err := openURL(t, "azblob://state?domain="+server.Listener.Addr().String())
		require.NoError(t, err)
		return s
	}
	var watcher storetest.Watcher
	put := func(t *testing.T, s store.Store) *http.Request {
		require.NoError(t, s.Put(store.Watch(t.Context(), &watcher), "key", nil))
		return last.Load()
	}

	t.Run("Variables", func(t *testing.T) {
		const signature, noKey = "AZURE_STORAGE_SAS_TOKEN=sig=variable", "AZURE_STORAGE_KEY="
		settings := "AZURE_STORAGE_CONNECTION_STRING=BlobEndpoint=" + server.URL + "/other;SharedAccessSignature=sig=settings"
		assert.Contains(t, put(t, open(t, signature, settings)).Header.Get("Authorization"), "SharedKey ")
		assert.Equal(t, "sig=variable", put(t, open(t, noKey, signature, settings)).URL.RawQuery)
		assert.Equal(t, "/other/state/key?sig=settings", put(t, open(t, noKey, settings)).RequestURI)
	})

	t.Run("TheAzureCLI", func(t *testing.T) {
		folder := t.TempDir()
		az := func(script string) {
			require.NoError(t, os.WriteFile(filepath.Join(folder, "az"), []byte("#!/bin/sh\n"+script), 0o700))
		}
		const loggedOut = "echo 'Please run az login' >&2; exit 1"
		loggedIn := func(token string) string {
			return fmt.Sprintf(`echo '{"accessToken": %q, "expires_on": %d}'`, token, time.Now().Add(time.Hour).Unix())
		}
		az(loggedOut)
		s := open(t, "AZURE_STORAGE_KEY=", "AZURE_TOKEN_CREDENTIALS=AzureCLICredential", "PATH="+folder)
		err := s.Put(t.Context(), "key", nil)
		require.ErrorIs(t, err, store.ErrDenied)
		assert.ErrorContains(t, err, "could not get Azure credentials")

		for _, step := range [][2]string{{loggedIn("first"), "first"}, {loggedIn("second"), "second"}, {loggedOut, "second"}} {
			az(step[0])
			s.Reauthenticate()
			require.Eventually(t, func() bool { return put(t, s).Header.Get("Authorization") == "Bearer "+step[1] },
				time.Minute, time.Millisecond)
		}
		assert.Positive(t, watcher.Suspensions.Load())
	})
}

// trust guards a call that a process may make only once.
var trust sync.Once
