package gcsstore_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/gcsstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func openURL(t *testing.T, rawURL string) store.Store {
	_, u := emulated.OpenBucket(t, rawURL)
	s, err := gcsstore.Open(t.Context(), u, layout.Bucket(""))
	require.NoError(t, err)
	return s
}

func TestGCS(t *testing.T) {
	server := emulated.Start(t, servers.GCS)
	open := func(t *testing.T, intercept emulated.Intercept) (store.Store, *emulated.Backend) {
		backend := emulated.New(t, server, intercept)
		return openURL(t, backend.URL()), backend
	}
	data := []byte(`{"version": 3}`)

	t.Run("Conformance", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store {
			s, _ := open(t, nil)
			return s
		})
	})

	t.Run("RefusalsSayNothingAboutAKey", func(t *testing.T) {
		for status, kind := range map[int]error{401: store.ErrDenied, 403: store.ErrDenied, 429: nil, 503: nil} {
			s, _ := open(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { servers.WriteGCSError(w, status) })
			storetest.RequireEveryCallFails(t, s, kind)
		}
	})

	t.Run("AMissingBucketIsNotAMissingKey", func(t *testing.T) {
		s, _ := open(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			servers.WriteGCSError(w, http.StatusNotFound)
		})
		storetest.RequireEveryCallFails(t, s, store.ErrRejected)
	})

	t.Run("EachCallIsOneRequest", func(t *testing.T) {
		s, backend := open(t, nil)
		require.NoError(t, backend.Put(t.Context(), "key", data))
		object, err := s.Read(t.Context(), "key")
		require.NoError(t, err)
		_, err = s.Read(t.Context(), "absent")
		require.ErrorIs(t, err, store.ErrNotFound)
		version, err := s.Replace(t.Context(), "key", make([]byte, 17<<20), object.Version)
		require.NoError(t, err)
		require.NoError(t, s.DeleteVersion(t.Context(), "key", version))
		require.Equal(t, []string{"GET", "GET", "POST", "DELETE"}, backend.Methods())
	})

	t.Run("UploadsCarryCRC32CAndAContentType", func(t *testing.T) {
		sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
		s, _ := open(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			body, _ := io.ReadAll(r.Body)
			assert.Contains(t, string(body), `"crc32c":"`+base64.StdEncoding.EncodeToString(sum))
			assert.Contains(t, string(body), `"contentType":"text/plain; charset=utf-8"`)
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		})
		require.NoError(t, s.Put(t.Context(), "key", data))
	})

	t.Run("ASmallUploadAllocatesNoChunkBuffer", func(t *testing.T) {
		s, _ := open(t, nil)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, s.Put(t.Context(), "key", data))
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
	})

	t.Run("OnlyAHierarchicalNamespaceHasItsEmptyFoldersRemoved", func(t *testing.T) {
		for _, hierarchical := range []bool{true, false} {
			var removed []string
			s, backend := open(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if _, folder, found := strings.Cut(r.URL.Path, "/folders/"); found && r.Method == http.MethodDelete {
					removed = append(removed, folder)
					w.WriteHeader(http.StatusNoContent)
				} else if strings.HasSuffix(r.URL.Path, "/storageLayout") {
					fmt.Fprintf(w, `{"hierarchicalNamespace": {"enabled": %t}}`, hierarchical)
				} else {
					next.ServeHTTP(w, r)
				}
			})
			const epoch = ".pulumi/journal/p/s/epoch/"
			require.NoError(t, backend.Put(t.Context(), "key", data))
			_, err := s.Read(t.Context(), "key")
			require.NoError(t, err)
			require.NoError(t, s.Delete(t.Context(), ".pulumi/locks/p/s/lock.json"))
			require.Equal(t, []string{"GET", "DELETE"}, backend.Methods())
			require.NoError(t, s.Delete(t.Context(), epoch+"1", epoch+"2"))
			require.Equal(t, map[bool][]string{true: {epoch}}[hierarchical], removed)
		}
	})

	t.Run("AThrottledWriteIsRetried", func(t *testing.T) {
		var uploads atomic.Int32
		s, backend := open(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPost && uploads.Add(1) == 2 {
				servers.WriteGCSError(w, http.StatusTooManyRequests)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		s = reliable.Wrap(s, reliable.Options{})
		version, err := s.Create(t.Context(), "key", []byte("guard"))
		require.NoError(t, err)
		_, err = s.Replace(t.Context(), "key", data, version)
		require.NoError(t, err)
		require.Equal(t, []string{"POST", "POST", "GET", "POST"}, backend.Methods())
	})
}
