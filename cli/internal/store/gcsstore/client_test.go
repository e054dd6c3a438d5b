package gcsstore

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
)

// TestTokens sends its own requests, since the client sends no token to an emulator.
func TestTokens(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Seen", r.Header.Get("Authorization"))
		switch grant := r.FormValue("refresh_token"); grant {
		case "revoked":
			w.WriteHeader(http.StatusBadRequest)
		case "outage":
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprintf(w, `{"expires_in": 3600, "access_token": %q}`, grant)
		}
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "credentials.json")
	login := func(grant string) {
		require.NoError(t, os.WriteFile(file,
			fmt.Appendf(nil, `{"type": "authorized_user", "token_uri": %q, "refresh_token": %q}`, server.URL, grant), 0o600))
	}
	emulated.Isolate(t, "STORAGE_EMULATOR_HOST=", "GOOGLE_OAUTH_ACCESS_TOKEN=", "GOOGLE_APPLICATION_CREDENTIALS="+file)
	var watcher storetest.Watcher
	tokenSent := func(c *connection) (string, error) {
		request, _ := http.NewRequestWithContext(store.Watch(t.Context(), &watcher), http.MethodGet, server.URL, nil)
		response, err := c.RoundTrip(request)
		if err != nil {
			return "", err
		}
		return response.Header.Get("Seen"), response.Body.Close()
	}

	login("revoked")
	c, _ := connect(&url.URL{})
	_, err := tokenSent(c)
	require.ErrorIs(t, err, store.ErrDenied)
	login("outage")
	_, err = tokenSent(c)
	require.ErrorContains(t, err, "could not get Google Cloud credentials")
	require.NotErrorIs(t, err, store.ErrDenied)
	assert.EqualValues(t, 2, watcher.Suspensions.Load())

	for _, step := range [][2]string{{"first", "first"}, {"second", "second"}, {"revoked", "second"}} {
		login(step[0])
		c.Reauthenticate()
		require.Eventually(t, func() bool {
			token, err := tokenSent(c)
			return assert.NoError(t, err) && token == "Bearer "+step[1]
		}, time.Minute, time.Millisecond)
	}

	anonymous, _ := connect(&url.URL{RawQuery: "anonymous=true"})
	token, err := tokenSent(anonymous)
	require.NoError(t, err)
	assert.Empty(t, token)
}
