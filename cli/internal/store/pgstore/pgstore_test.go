package pgstore

import (
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend/diy/postgres"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, newURL()) })
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	pgbouncer, err := server.StartPgBouncer(t.Context())
	require.NoError(t, err)
	storetest.Run(t, func(t *testing.T) store.Store {
		u := newURL()
		u.Host = pgbouncer
		return open(t, u)
	})
}

// A view can be written as a table can, and has no xmin.
func TestWithoutXminOnlyConditionsOnAVersionAreRefused(t *testing.T) {
	ctx, table, view := t.Context(), newURL(), newURL()
	open(t, table)
	execute(t, `CREATE VIEW `+tableOf(view)+` AS SELECT * FROM `+tableOf(table))
	s := open(t, view)
	version, err := s.Create(ctx, "a/key", []byte("one"))
	require.NoError(t, err)
	require.NoError(t, s.Copy(ctx, "a/copy", "a/key", version))
	require.NoError(t, s.Put(ctx, "a/key", []byte("two")))
	entry, err := store.Stat(ctx, s, "a/key")
	require.NoError(t, err)
	assert.NotEqual(t, version, entry.Version)

	_, err = s.Replace(ctx, "a/key", nil, entry.Version)
	require.ErrorIs(t, err, store.ErrUnsupported)
	assert.ErrorContains(t, err, "no xmin column")
	require.ErrorIs(t, s.DeleteVersion(ctx, "a/key", entry.Version), store.ErrUnsupported)
	assert.Equal(t, "two", read(t, s, "a/key"))
	require.NoError(t, s.Delete(ctx, "a/key"))
	assert.Equal(t, []string{"a/copy"}, storetest.ListKeys(t, s, "a/", store.Shallow))
}

func TestAMissingTableIsNotAMissingKey(t *testing.T) {
	u := newURL()
	s := open(t, u)
	execute(t, `DROP TABLE `+tableOf(u))
	_, err := s.Read(t.Context(), "key")
	require.ErrorIs(t, err, store.ErrRejected)
	assert.NotErrorIs(t, err, store.ErrNotFound)
}

func openUpstream(t *testing.T, u *url.URL) *blob.Bucket {
	t.Helper()
	bucket, err := postgres.NewPostgresBucket(t.Context(), with(u)) // It changes the URL that it is given.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, bucket.Close()) })
	return bucket.Bucket()
}

func TestTakesTurnsWithUpstream(t *testing.T) {
	ctx, u := t.Context(), newURL()
	ours, theirs := open(t, u), openUpstream(t, u)
	for _, text := range []string{"", "a", "ab", "abc", "\x00\xff\xfe<>&", strings.Repeat("state", 100_000)} {
		require.NoError(t, ours.Put(ctx, "ours", []byte(text)))
		got, err := theirs.ReadAll(ctx, "ours")
		require.NoError(t, err)
		assert.Equal(t, text, string(got))

		require.NoError(t, theirs.WriteAll(ctx, "theirs", []byte(text), nil))
		assert.Equal(t, text, read(t, ours, "theirs"))
		assert.Equal(t, "1", queryText(t, `SELECT count(DISTINCT data::text)::text FROM `+tableOf(u)))

		entries, err := ours.List(ctx, "theirs", store.Deep)
		require.NoError(t, err)
		assert.EqualValues(t, len(text), entries[0].Size)
	}
}

func TestCreatesUpstreamsTable(t *testing.T) {
	ours, theirs := newURL(), newURL()
	open(t, ours)
	openUpstream(t, theirs)
	describe := func(table string) string {
		return strings.ReplaceAll(queryText(t, `SELECT
			(SELECT string_agg(concat_ws(' ', column_name, data_type, is_nullable, column_default), ', '
				ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = '`+table+`') ||
			(SELECT string_agg(indexdef, ', ' ORDER BY indexname) FROM pg_indexes WHERE tablename = '`+table+`')`,
		), table, "T")
	}
	assert.Equal(t, describe(tableOf(theirs)), describe(tableOf(ours)))
}

func TestVersionChangesOnlyWhenARowIsWritten(t *testing.T) {
	ctx, u := t.Context(), newURL()
	s := open(t, u)
	version, err := s.Create(ctx, "key", []byte("same"))
	require.NoError(t, err)

	execute(t, `VACUUM (FULL, FREEZE) `+tableOf(u))
	version, err = open(t, with(u, "timezone", "Asia/Tokyo")).Replace(ctx, "key", []byte("same"), version)
	require.NoError(t, err)

	require.NoError(t, openUpstream(t, u).WriteAll(ctx, "key", []byte("same"), nil))
	_, err = s.Replace(ctx, "key", nil, version)
	require.ErrorIs(t, err, store.ErrConflict)

	object, err := s.Read(ctx, "key")
	require.NoError(t, err)
	execute(t, `UPDATE `+tableOf(u)+` SET data = '{"data":""}'`) // Leaves updated_at as it was.
	assert.ErrorIs(t, s.DeleteVersion(ctx, "key", object.Version), store.ErrConflict)
}

// writeEveryWay changes the table with each kind of write, a statement each.
func writeEveryWay(t *testing.T, s store.Store) (statements int) {
	t.Helper()
	ctx := t.Context()
	version, err := s.Create(ctx, "a", []byte("1"))
	require.NoError(t, err)
	version, err = s.Replace(ctx, "a", []byte("2"), version)
	require.NoError(t, err)
	require.NoError(t, s.Put(ctx, "b", []byte("3")))
	require.NoError(t, s.Copy(ctx, "c", "a", version))
	require.NoError(t, s.DeleteVersion(ctx, "a", version))
	require.NoError(t, s.Delete(ctx, "b", "c"))
	return 6
}

func TestCommitsAreDurableWhateverTheDefault(t *testing.T) {
	pgbouncer, err := server.StartPgBouncer(t.Context())
	require.NoError(t, err)
	for setting, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		database := newName()
		execute(t, `CREATE DATABASE `+database)
		execute(t, `ALTER DATABASE `+database+` SET synchronous_commit = `+setting)
		for route, host := range map[string]string{"direct": server.URL().Host, "PgBouncer": pgbouncer} {
			t.Run(setting+" "+route, func(t *testing.T) {
				u := newURL()
				u.Host, u.Path = host, "/"+database
				s := open(t, u)
				pool := s.(*pgStore).pool
				// A deferred trigger runs during COMMIT, so it sees the setting that decides.
				_, err := pool.Exec(t.Context(), strings.ReplaceAll(`
					CREATE TABLE @_commits (setting text);
					CREATE FUNCTION @_note() RETURNS trigger LANGUAGE plpgsql AS
						$$ BEGIN INSERT INTO @_commits VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
					CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON @
						INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION @_note()`, "@", tableOf(u)))
				require.NoError(t, err)

				writeEveryWay(t, s)
				var atCommit, afterwards string
				require.NoError(t, pool.QueryRow(t.Context(), `SELECT string_agg(DISTINCT setting, ','),
					current_setting('synchronous_commit') FROM `+tableOf(u)+`_commits`).Scan(&atCommit, &afterwards))
				assert.Equal(t, want, atCommit)
				assert.Equal(t, setting, afterwards, "a pooler gives the session to other clients")
			})
		}
	}
}

func TestEachCallIsOneRoundTrip(t *testing.T) {
	var trips atomic.Int64
	backend, err := server.NewBackend(t.Context(), servers.Options{OnRequest: func(int64) { trips.Add(1) }})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, backend.Close()) })
	u, err := url.Parse(backend.URL())
	require.NoError(t, err)
	s := open(t, u)
	require.NoError(t, backend.Put(t.Context(), "dir/key", []byte("put")))

	trips.Store(0)
	time.Sleep(1100 * time.Millisecond) // Long enough for pgx's default to ping first.
	writes := writeEveryWay(t, s)
	assert.Equal(t, "put", read(t, s, "postgres/dir/key"))
	assert.Equal(t, []string{"postgres/dir/"}, storetest.ListKeys(t, s, "postgres/", store.Shallow))
	assert.EqualValues(t, writes+2, trips.Load())
}

func TestLosersOfARaceConflictAtAnyDefaultIsolation(t *testing.T) {
	ctx, u := t.Context(), with(newURL(), "default_transaction_isolation", "serializable")
	s := open(t, u)
	version, err := s.Create(ctx, "key", nil)
	require.NoError(t, err)

	winner, err := server.Admin().Begin(ctx)
	require.NoError(t, err)
	_, err = winner.Exec(ctx, `UPDATE `+tableOf(u)+` SET updated_at = now()`)
	require.NoError(t, err)
	lost := make(chan error)
	go func() {
		_, err := s.Replace(ctx, "key", nil, version)
		lost <- err
	}()
	for queryText(t, `SELECT count(*)::text FROM pg_locks WHERE NOT granted`) == "0" {
		time.Sleep(5 * time.Millisecond)
	}
	require.NoError(t, winner.Commit(ctx))
	assert.ErrorIs(t, <-lost, store.ErrConflict)
}

func TestRoles(t *testing.T) {
	ctx, u := t.Context(), newURL()
	require.NoError(t, open(t, u).Put(ctx, "key", []byte("state")))
	as := func(privileges string) *url.URL {
		role, login := newName(), *u
		execute(t, fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD 'pw'; GRANT %s ON %s TO %[1]s`, role, privileges, tableOf(u)))
		login.User = url.UserPassword(role, "pw")
		return &login
	}

	for cause, readOnly := range map[string]*url.URL{
		store.ErrDenied.Error():        as("SELECT"),
		"point the URL at the primary": with(u, "default_transaction_read_only", "on"),
	} {
		s := open(t, readOnly)
		require.ErrorContains(t, s.Put(ctx, "key", nil), cause)
		assert.Equal(t, "state", read(t, s, "key"))
		assert.Equal(t, []string{"key"}, storetest.ListKeys(t, s, "", store.Shallow))
	}

	_, err := open(t, as("INSERT")).Read(ctx, "absent")
	require.ErrorIs(t, err, store.ErrDenied)
	assert.NotErrorIs(t, err, store.ErrNotFound)

	writeEveryWay(t, open(t, as("SELECT, INSERT, UPDATE, DELETE")))
}

func TestRacingTableCreation(t *testing.T) {
	for range 3 {
		u := newURL()
		var group errgroup.Group
		for range 8 {
			group.Go(func() error {
				s, err := Open(t.Context(), u)
				if err != nil {
					return err
				}
				defer s.Close()
				return s.Put(t.Context(), "key", nil)
			})
		}
		require.NoError(t, group.Wait())
	}
}

func TestTableNames(t *testing.T) {
	execute(t, `CREATE SCHEMA IF NOT EXISTS infra`)
	for name, want := range map[string]struct {
		table       string
		upstreamToo bool
	}{
		``:                  {`public.pulumi_state`, true},
		`MixedCase`:         {`public.mixedcase`, true},
		`"Kept.Case"`:       {`public."Kept.Case"`, true},
		`Infra.State`:       {`infra.state`, true},
		`postgres.infra.db`: {`infra.db`, true},
		` infra . "a""b" `:  {`infra."a""b"`, true},
		`my-state`:          {`public."my-state"`, false},
		`select`:            {`public."select"`, false},
		`a; DROP TABLE $1`:  {`public."a; drop table $1"`, false},
	} {
		u := with(server.URL(), "table", name)
		require.NoError(t, open(t, u).Put(t.Context(), "key", []byte(name)), name)
		assert.Equal(t, "key", queryText(t, `SELECT key FROM `+want.table), name)
		if want.upstreamToo {
			got, err := openUpstream(t, u).ReadAll(t.Context(), "key")
			require.NoError(t, err, name)
			assert.Equal(t, name, string(got))
		}
	}
	for _, name := range []string{`a.`, `.a`, `a..b`, `a.b.c.d`, `"open`, `a"b`, `""`, " ", "a\x00b"} {
		_, err := Open(t.Context(), with(server.URL(), "table", name))
		assert.ErrorContains(t, err, "name or schema.name", name)
	}
}

func TestListingIsLiteralAndInByteOrder(t *testing.T) {
	u := newURL()
	s := open(t, u)
	execute(t, `ALTER TABLE `+tableOf(u)+` ALTER key TYPE text COLLATE "en-x-icu"`)
	keys := []string{"B/1", "a%b/1", "a-b/1", `a\b/1`, "a_b.json", "a_b/1", "a_b/é/2", "é/ü/3"}
	for _, key := range keys {
		require.NoError(t, s.Put(t.Context(), key, nil))
	}
	assert.Equal(t, keys, storetest.ListKeys(t, s, "", store.Deep))
	assert.Equal(t, []string{"a_b.json", "a_b/"}, storetest.ListKeys(t, s, "a_b", store.Shallow))
	assert.Equal(t, []string{"a%b/1"}, storetest.ListKeys(t, s, "a%", store.Deep))
	assert.Equal(t, []string{`a\b/1`}, storetest.ListKeys(t, s, `a\`, store.Deep))
	assert.Equal(t, []string{"é/ü/"}, storetest.ListKeys(t, s, "é/", store.Shallow))

	var group errgroup.Group
	for range 16 {
		group.Go(func() error {
			entries, err := s.List(t.Context(), "", store.Deep)
			assert.Len(t, entries, len(keys))
			return err
		})
	}
	require.NoError(t, group.Wait())
}

func TestListingFetchesAValueOnceAndNoneBelowAFolder(t *testing.T) {
	fetchesBy := func(prefix string) string {
		u := with(newURL(), "application_name", "listing")
		s := open(t, u)
		execute(t, `ALTER TABLE `+tableOf(u)+` ALTER data SET STORAGE EXTERNAL`)
		require.NoError(t, s.Put(t.Context(), "folder/big", make([]byte, 100_000)))
		scans := `SELECT pg_stat_get_numscans(indexrelid) FROM pg_index JOIN pg_class c ON indrelid = c.reltoastrelid
			WHERE c.relname = '` + tableOf(u) + `'`
		// A session has reported its statistics by the time that it has ended.
		endSessions := func() {
			require.NoError(t, s.Close())
			execute(t, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'listing'`)
		}
		endSessions()
		before := queryText(t, `SELECT (`+scans+`)::text`)
		s = open(t, u)
		require.Len(t, storetest.ListKeys(t, s, prefix, store.Shallow), 1)
		endSessions()
		return queryText(t, `SELECT ((`+scans+`) - `+before+`)::text`)
	}
	assert.Equal(t, "0", fetchesBy(""))
	assert.Equal(t, "1", fetchesBy("folder/"))
}

func TestRowsThatUpstreamDidNotWrite(t *testing.T) {
	u := newURL()
	s := open(t, u)
	execute(t, `INSERT INTO `+tableOf(u)+` (key, data) VALUES
		('reformatted', '{ "data": "YWI=" }'), ('z-no-data', '{}'), ('z-not-base64', '{"data":"?"}')`)
	assert.Equal(t, "ab", read(t, s, "reformatted"))
	entries, err := s.List(t.Context(), "", store.Deep)
	require.NoError(t, err)
	assert.EqualValues(t, 2, entries[0].Size)
	for _, key := range []string{"z-no-data", "z-not-base64"} {
		_, err := s.Read(t.Context(), key)
		assert.ErrorContains(t, err, key+` in PostgreSQL: rejected by the store: the row is not {"data"`)
	}
}

func TestRefusesAnObjectThatNoRowCanHold(t *testing.T) {
	err := open(t, newURL()).Put(t.Context(), "key", make([]byte, maxObjectSize+1))
	assert.ErrorIs(t, err, store.ErrTooLarge)
}

func TestOneFailureDropsAllDeadConnections(t *testing.T) {
	name := newName()
	s := open(t, with(newURL(), "application_name", name)).(*pgStore)
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			_, err := s.pool.Exec(t.Context(), `SELECT pg_sleep(0.2)`)
			return err
		})
	}
	require.NoError(t, group.Wait())
	execute(t, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = '`+name+`'`)

	_, err := s.Read(t.Context(), "key")
	require.Error(t, err)
	assert.NotErrorIs(t, err, store.ErrNotFound)
	assert.NoError(t, s.Put(t.Context(), "key", nil))
}
