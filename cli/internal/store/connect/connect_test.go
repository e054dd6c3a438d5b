package connect_test

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/asbucket"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/connect"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func open(t *testing.T, rawURL string) *connect.Connection {
	connection, err := connect.Open(t.Context(), emulated.Mux(t, rawURL), rawURL)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, connection.Store.Close()) })
	return connection
}

func edit(t *testing.T, rawURL, folder, parameter, value string) string {
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	u.Path += folder
	query := u.Query()
	query.Set(parameter, value)
	u.RawQuery = query.Encode()
	return u.String()
}

func TestKeysLandWhereUpstreamLooks(t *testing.T) {
	hasAPathAlready := func(kind servers.Kind) bool { return kind == servers.SeaweedFS || kind == servers.MinIO }
	for _, kind := range slices.DeleteFunc(servers.Kinds(), hasAPathAlready) {
		t.Run(string(kind), func(t *testing.T) {
			ctx := t.Context()
			var requests atomic.Int32
			var options servers.Options
			if kind != servers.Files {
				options.OnRequest = func(int64) { requests.Add(1) }
			}
			backend := emulated.NewWith(t, emulated.Start(t, kind), options)
			connection := open(t, backend.URL())
			require.Zero(t, requests.Load(), "opening makes no request")
			require.Equal(t, kind == servers.Rapid, connection.Store.Streams() != nil)

			keys := []string{".pulumi/stacks/p/dev.json"}
			if kind != servers.Postgres && kind != servers.Rapid {
				// The backend's own Objects use gocloud.dev's drivers, so these compare our escaping with theirs.
				keys = append(keys, "history/a../1", "history/__0x41__", "history/100%?#\\\n")
			}
			bucket := asbucket.New(connection.Store, connection.Signer)
			for _, key := range keys {
				require.NoError(t, bucket.WriteAll(ctx, key, []byte(key), nil))
				reference := backend.Get
				if kind == servers.Files {
					upstream, _ := emulated.OpenBucket(t, backend.URL())
					reference = upstream.ReadAll
				}
				data, err := reference(ctx, key)
				require.NoError(t, err, key)
				require.Equal(t, key, string(data))

				folder, _ := path.Split(key)
				entries, err := connection.Store.List(ctx, folder, store.Shallow)
				require.NoError(t, err)
				require.True(t, slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Key == key }), key)
			}

			if kind == servers.Files || kind == servers.Postgres {
				return // Their paths name the folder and the database.
			}
			_, err := open(t, edit(t, backend.URL(), "/team/prod", "prefix", "outer/")).Store.Create(ctx, "key", nil)
			require.NoError(t, err)
			found, err := backend.Keys(ctx, "outer/")
			require.NoError(t, err)
			require.Equal(t, []string{"outer/team/prod/key"}, found)
		})
	}
}

func TestSignedURLsIncludeThePrefix(t *testing.T) {
	emulated.Isolate(t)
	connection := open(t, "s3://state/team/?region=us-east-1&endpoint=http://127.0.0.1:1&use_path_style=true")
	link, err := asbucket.New(connection.Store, connection.Signer).SignedURL(t.Context(), "dev.json", nil)
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(link, "http://127.0.0.1:1/state/team/dev.json?"), link)
}

func TestFileParameters(t *testing.T) {
	root := filepath.Join(t.TempDir(), "new state")
	_, err := connect.Open(t.Context(), blob.DefaultURLMux(), "file://"+root)
	require.ErrorIs(t, err, fs.ErrNotExist)

	s := open(t, "file://"+root+"?create_dir=true&dir_file_mode=0700&no_tmp_dir=true&metadata=skip&prefix=team/").Store
	require.NoError(t, s.Put(t.Context(), "key", nil))
	require.FileExists(t, filepath.Join(root, "team/key"))
	folder, err := os.Stat(filepath.Join(root, "team"))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o700), folder.Mode().Perm())
}

func TestBadURLs(t *testing.T) {
	emulated.Isolate(t, "STORAGE_EMULATOR_HOST=127.0.0.1:1")
	for rawURL, want := range map[string]string{
		"gs://state?gcs_api=grpc":          `use "json" (the default) or, for a zonal bucket, "rapid"`,
		"s3://state?gcs_api=json":          `unknown query parameter "gcs_api"`,
		"file:///?colour=red":              `invalid query parameter "colour"`,
		"ftp://state":                      "no store for ftp://",
		"file:///?key=one":                 "remove it",
		"postgres://me:SECRET@host:port/x": "invalid backend URL",
	} {
		_, err := connect.Open(t.Context(), emulated.Mux(t, rawURL), rawURL)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "SECRET")
	}
	require.Nil(t, open(t, "gs://state?gcs_api=json").Store.Streams())
}

func TestRegisterSchemes(t *testing.T) {
	connect.RegisterSchemes()
	connect.RegisterSchemes()
	require.True(t, blob.DefaultURLMux().ValidBucketScheme("postgres"))
}
