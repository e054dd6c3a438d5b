package fetch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLocate(t *testing.T) {
	dir := t.TempDir()
	for source, want := range map[string]string{
		"https://m.invalid/v1/":         "https://m.invalid/v1/a.tar.gz",
		"https://m.invalid/v1.2.0?k=v":  "https://m.invalid/v1.2.0/a.tar.gz?k=v",
		"https://m.invalid/b.tar.gz?k=": "https://m.invalid/b.tar.gz?k=",
		dir + "\n":                      filepath.Join(dir, "a.tar.gz"),
		"file://" + dir:                 filepath.Join(dir, "a.tar.gz"),
		"100%/copy.tgz":                 "100%/copy.tgz",
	} {
		assert.Equal(t, want, Locate(source, "a.tar.gz"))
	}
}

func TestStalledServerIsGivenUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/midway" {
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	for _, path := range []string{"/at-once", "/midway"} {
		body, err := open(t.Context(), server.URL+path, 200*time.Millisecond)
		if err == nil {
			_, err = io.ReadAll(body)
			require.NoError(t, body.Close())
		}
		assert.ErrorIs(t, err, errStalled, path)
		assert.True(t, worthRetrying(err), path)
	}
}
