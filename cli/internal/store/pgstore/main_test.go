package pgstore

import (
	"context"
	"crypto/rand"
	"log"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var server *servers.PostgresServer

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			os.Unsetenv(name)
		}
	}
	var err error
	if server, err = servers.StartPostgres(context.Background()); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
}

func newName() string { return "t" + strings.ToLower(rand.Text()) }

// newURL names a table that does not exist yet.
func newURL() *url.URL { return with(server.URL(), "table", newName()) }

// with returns a copy of u with parameters set from name and value pairs. An empty value removes one.
func with(u *url.URL, pairs ...string) *url.URL {
	changed, query := *u, u.Query()
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	changed.RawQuery = query.Encode()
	return &changed
}

func tableOf(u *url.URL) string { return u.Query().Get("table") }

// tryOpen connects too, which Open leaves to the first request.
func tryOpen(t *testing.T, u *url.URL) (store.Store, error) {
	s, err := Open(t.Context(), u)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	opened := s.(*pgStore)
	return s, opened.failure("opening", opened.table, opened.openTable(t.Context()))
}

func open(t *testing.T, u *url.URL) store.Store {
	t.Helper()
	s, err := tryOpen(t, u)
	require.NoError(t, err)
	return s
}

func execute(t *testing.T, sql string) {
	t.Helper()
	_, err := server.Admin().Exec(t.Context(), sql)
	require.NoError(t, err)
}

func queryText(t *testing.T, sql string) string {
	t.Helper()
	var text string
	require.NoError(t, server.Admin().QueryRow(t.Context(), sql).Scan(&text))
	return text
}

func read(t *testing.T, s store.Store, key string) string {
	t.Helper()
	object, err := s.Read(t.Context(), key)
	require.NoError(t, err)
	return string(object.Data)
}
