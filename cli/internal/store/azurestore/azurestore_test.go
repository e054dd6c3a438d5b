package azurestore_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/azurestore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func openURL(t *testing.T, rawURL string) (*azurestore.Store, error) {
	bucket, u := emulated.OpenBucket(t, rawURL)
	return azurestore.New(bucket, u, layout.Bucket(""))
}

func TestAzure(t *testing.T) {
	server := emulated.Start(t, servers.Azure)
	open := func(t *testing.T, intercept emulated.Intercept) (store.Store, *emulated.Backend) {
		backend := emulated.New(t, server, intercept)
		s, err := openURL(t, backend.URL())
		require.NoError(t, err)
		return s, backend
	}

	t.Run("Conformance", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store {
			s, _ := open(t, nil)
			return s
		})
	})

	t.Run("RefusalsSayNothingAboutAKey", func(t *testing.T) {
		for _, c := range []struct {
			status int
			code   string
			kind   error
		}{
			{403, "AuthorizationPermissionMismatch", store.ErrDenied},
			{404, "ContainerNotFound", store.ErrRejected},
			{404, "ResourceNotFound", store.ErrRejected},
			{412, "LeaseIdMissing", store.ErrRejected},
			{503, "ServerBusy", nil},
		} {
			s, _ := open(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				servers.WriteAzureError(w, c.status, c.code)
			})
			storetest.RequireEveryCallFails(t, s, c.kind)
		}
	})

	t.Run("EachCallIsOneRequest", func(t *testing.T) {
		s, backend := open(t, nil)
		version, err := s.Create(t.Context(), "key", make([]byte, 9<<20))
		require.NoError(t, err)
		require.NoError(t, s.Copy(t.Context(), "copy", "key", version))
		require.NoError(t, s.DeleteVersion(t.Context(), "key", version))
		require.Equal(t, []string{"PUT", "PUT", "DELETE"}, backend.Methods())
	})

	t.Run("CopyWaitsForItsOutcome", func(t *testing.T) {
		for outcome, succeeds := range map[string]bool{"success": true, "failed": false} {
			var requests atomic.Int32
			s, backend := open(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				w.Header().Set("X-Ms-Copy-Status", []string{"pending", "pending", outcome}[requests.Add(1)-1])
				if r.Method == http.MethodPut {
					w.WriteHeader(http.StatusAccepted)
				}
			})
			err := s.Copy(t.Context(), "dst", "src", "")
			require.Equal(t, succeeds, err == nil, "%v", err)
			require.Equal(t, []string{"PUT", "HEAD", "HEAD"}, backend.Methods())
		}
	})

	t.Run("OnlyAHierarchicalNamespaceHasItsEmptyFoldersRemoved", func(t *testing.T) {
		const epoch = ".pulumi/journal/p/s/epoch"
		for resourceType, want := range map[string][]string{"file": {epoch + "/1", epoch}, "": {epoch + "/1"}} {
			var deleted []string
			s, _ := open(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				if r.Method == http.MethodDelete {
					deleted = append(deleted, r.URL.Path[strings.Index(r.URL.Path, ".pulumi"):])
					w.WriteHeader(http.StatusAccepted)
				} else {
					w.Header().Set("X-Ms-Resource-Type", resourceType)
				}
			})
			_, err := s.Read(t.Context(), ".pulumi/meta.yaml")
			require.NoError(t, err)
			require.NoError(t, s.Delete(t.Context(), epoch+"/1"))
			require.Equal(t, want, deleted)
		}
	})

	t.Run("FoldersOfAHierarchicalNamespaceAreNotKeys", func(t *testing.T) {
		s, _ := open(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			fmt.Fprint(w, `<EnumerationResults><Blobs>
				<Blob><Name>a</Name><Properties><ResourceType>directory</ResourceType></Properties></Blob>
				<Blob><Name>a/b</Name><Properties><ResourceType>file</ResourceType></Properties></Blob>
				</Blobs></EnumerationResults>`)
		})
		entries, err := s.List(t.Context(), "", store.Deep)
		require.NoError(t, err)
		require.Equal(t, []store.Entry{{Key: "a/b"}}, entries)
	})
}

func TestAnUnreachableAccountIsNotAMissingKey(t *testing.T) {
	emulated.Isolate(t, "AZURE_STORAGE_KEY=", "AZURE_STORAGE_SAS_TOKEN=sig=SECRET")
	s, err := openURL(t, "azblob://state?protocol=http&domain=127.0.0.1:1")
	require.NoError(t, err)
	storetest.RequireEveryCallFails(t, s, nil)

	err = reliable.Wrap(s, reliable.Options{MaxAttempts: 1}).Put(t.Context(), "dev.json", nil)
	require.ErrorContains(t, err, `put "dev.json"`)
	require.ErrorContains(t, err, "connection refused")
	require.NotContains(t, err.Error(), "SECRET")
}
