package pgstore

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
)

// session returns the TLS version and the application name that the server sees.
func session(t *testing.T, u *url.URL) (tlsVersion, application string) {
	t.Helper()
	require.NoError(t, open(t, u).(*pgStore).pool.QueryRow(t.Context(), `SELECT coalesce(version, 'none'),
		current_setting('application_name') FROM pg_stat_ssl WHERE pid = pg_backend_pid()`).Scan(&tlsVersion, &application))
	return tlsVersion, application
}

func TestTLSIsRequiredByDefault(t *testing.T) {
	u := with(newURL(), "sslmode", "")
	version, _ := session(t, u)
	assert.NotEqual(t, "none", version)

	withoutTLS, err := server.StartPgBouncer(t.Context())
	require.NoError(t, err)
	u.Host = withoutTLS
	_, err = tryOpen(t, u)
	require.ErrorContains(t, err, "add sslmode=disable")

	t.Setenv("PGSSLMODE", "disable")
	open(t, u)
}

func TestCertificates(t *testing.T) {
	u := with(newURL(), "sslmode", "verify-full")
	certificate, err := os.ReadFile(server.CertificateFile())
	require.NoError(t, err)

	open(t, with(u, "sslrootcert", server.CertificateFile()))
	open(t, with(u, "sslinline", "true", "sslrootcert", string(certificate)))
	open(t, with(u, "sslmode", "require", "sslinline", "true", "sslrootcert", string(certificate)))
	open(t, with(u, "sslmode", "require", "sslrootcert", filepath.Join(t.TempDir(), "absent")))

	_, err = tryOpen(t, u)
	require.ErrorContains(t, err, "certificate")
	require.ErrorIs(t, err, store.ErrRejected)
	_, err = tryOpen(t, with(u, "sslinline", "true", "sslrootcert", "not PEM"))
	assert.ErrorContains(t, err, "PEM certificate")
}

func TestUpstreamsParameters(t *testing.T) {
	u := with(newURL(), "binary_parameters", "yes", "disable_prepared_binary_result", "yes",
		"fallback_application_name", `it's \ me`, "connect_timeout", "60", "client_encoding", "UTF8",
		"sslmode", "require", "ssl_max_protocol_version", "TLSv1.2", "target_session_attrs", "read-write",
		"load_balance_hosts", "random", "hostaddr", "127.0.0.1", "search_path", "public")
	version, application := session(t, u)
	assert.Equal(t, "TLSv1.2", version)
	assert.Equal(t, `it's \ me`, application)
	openUpstream(t, u)
}

func TestHostaddrNeedsNoLookup(t *testing.T) {
	u := with(newURL(), "hostaddr", "127.0.0.9")
	u.Host = "localhost"
	config, err := poolConfig(u)
	require.NoError(t, err)
	addresses, err := config.ConnConfig.LookupFunc(t.Context(), config.ConnConfig.Host)
	require.NoError(t, err)
	assert.Equal(t, []string{"127.0.0.9"}, addresses)
}

func TestVariablesAndPasswordFile(t *testing.T) {
	full := server.URL()
	password, _ := full.User.Password()
	bare := &url.URL{Scheme: "postgres", Path: full.Path, RawQuery: "table=" + newName()}
	t.Setenv("PGHOST", full.Hostname())
	t.Setenv("PGPORT", full.Port())
	t.Setenv("PGUSER", full.User.Username())
	t.Setenv("PGAPPNAME", "from the environment")

	file := filepath.Join(t.TempDir(), "pgpass")
	require.NoError(t, os.WriteFile(file, []byte("*:*:*:*:"+password+"\n"), 0o600))
	open(t, with(bare, "passfile", file))

	t.Setenv("PGPASSWORD", password)
	_, application := session(t, bare)
	assert.Equal(t, "from the environment", application)
}

func TestConnectTimeoutEndsAnUnansweredLogin(t *testing.T) {
	var proxy faultproxy.Proxy
	u := behind(t, &proxy)
	proxy.Begin(faultproxy.BlackHole)
	_, err := tryOpen(t, with(u, "connect_timeout", "1"))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestErrorsHoldNoPassword(t *testing.T) {
	const password = `hunter2' swordfish@/\`
	inUser := newURL()
	inUser.User = url.UserPassword("pulumi", password)
	_, err := tryOpen(t, inUser)
	require.ErrorIs(t, err, store.ErrDenied)

	inQuery := with(newURL(), "password", password)
	inQuery.User = url.User("pulumi")
	for _, u := range []*url.URL{inUser, inQuery} {
		for _, bad := range []*url.URL{
			u, with(u, "sslmode", "maybe"), with(u, "connect_timeout", "soon"), with(u, "channel_binding", "perhaps"),
			with(u, "sslmode", "verify-ca", "sslrootcert", filepath.Join(t.TempDir(), "absent")), with(u, "a b", "c"),
		} {
			_, err := tryOpen(t, bad)
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "hunter2")
			assert.NotContains(t, err.Error(), "swordfish")
		}
	}
}
