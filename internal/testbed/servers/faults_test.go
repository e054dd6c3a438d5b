package servers

import (
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
)

func TestAfterAFailoverOnlyNewConnectionsCanWrite(t *testing.T) {
	server, err := StartPostgres(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	var proxy faultproxy.Proxy
	backend, err := server.NewBackend(t.Context(), Options{Proxy: &proxy})
	require.NoError(t, err)
	t.Cleanup(func() {
		proxy.Close()
		assert.NoError(t, backend.Close())
	})
	location, err := url.Parse(backend.URL())
	require.NoError(t, err)

	connect := func() *pgx.Conn {
		conn, err := pgx.Connect(t.Context(), postgresURL(location.Host).String())
		require.NoError(t, err)
		return conn
	}
	write := func(conn *pgx.Conn) error {
		_, err := conn.Exec(t.Context(), "DELETE FROM "+location.Query().Get("table")+" WHERE key = $1", "key")
		return err
	}
	assertReadOnly := func(conn *pgx.Conn) {
		var refusal *pgconn.PgError
		require.ErrorAs(t, write(conn), &refusal)
		assert.Equal(t, "25006", refusal.Code)
		assert.NoError(t, conn.Ping(t.Context()))
	}

	before := connect()
	require.NoError(t, write(before))
	proxy.Begin(faultproxy.Failover)
	during := connect()
	assertReadOnly(before)
	assertReadOnly(during)
	proxy.End()
	assertReadOnly(before)
	assertReadOnly(during)
	assert.NoError(t, write(connect()))
}
