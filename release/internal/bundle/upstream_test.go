package bundle

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
)

func TestOnlyAnUnreachableGitHubIsDoneWithout(t *testing.T) {
	var archive bytes.Buffer
	require.NoError(t, Files{"host": {}}.Write(&archive))
	target := platform.All()[0]
	p := &project.Project{Log: io.Discard, Lock: lock.Lock{
		Version: "v3.0.0", Archives: map[platform.Platform]string{target: fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))},
	}}
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	breakOff := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") }
	gone := httptest.NewServer(nil)
	gone.Close()
	unreachable := http.RedirectHandler(gone.URL, http.StatusFound).ServeHTTP
	const always = 100
	for name, c := range map[string]struct {
		fault   http.HandlerFunc
		times   int64
		named   bool
		outcome string
	}{
		"one 502":          {status(502), 1, false, "read"},
		"one hang-up":      {hangUp, 1, true, "read"},
		"one short reply":  {breakOff, 1, true, "read"},
		"a failing GitHub": {status(503), always, false, "failed"},
		"GitHub hangs up":  {hangUp, always, false, "failed"},
		"no connection":    {unreachable, always, false, "done without"},
		"a blocked GitHub": {status(403), always, false, "done without"},
		"a blocked mirror": {status(403), always, true, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) <= c.times {
					c.fault(w, r)
				} else {
					_, _ = w.Write(archive.Bytes())
				}
			}))
			defer server.Close()
			files, err := readArchive(t.Context(), p, target, server.URL, !c.named)
			switch c.outcome {
			case "read":
				require.NoError(t, err)
				assert.Contains(t, files, "host")
			case "done without":
				assert.ErrorIs(t, err, errDoWithout)
			default:
				assert.ErrorContains(t, err, ArchiveVariable)
				assert.NotErrorIs(t, err, errDoWithout)
			}
		})
	}
}
