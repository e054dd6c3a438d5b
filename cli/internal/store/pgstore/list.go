package pgstore

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

func (s *pgStore) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	// Folders are folded by the server, from keys alone: no value below one is fetched.
	const slash = `strpos(substr(key, length($2::text) + 1), '/')`
	sql := func(version string) string { return s.selectEntries(version, `key LIKE $1`) }
	args := []any{likeEscaper.Replace(prefix) + "%"}
	if depth == store.Shallow {
		sql = func(version string) string {
			return s.selectEntries(version, `key LIKE $1 AND `+slash+` = 0`) + `
			UNION ALL
			SELECT DISTINCT left(key, length($2::text) + ` + slash + `), true, 0, 0, ''
			FROM ` + s.table + ` WHERE key LIKE $1 AND ` + slash + ` > 0`
		}
		args = append(args, prefix)
	}
	entries, err := s.queryEntries(ctx, sql, args...)
	// Sorted here, because the database's collation is seldom byte order.
	return store.Arrange(entries, prefix, depth), s.failure("listing", prefix, err)
}

// Stat implements store.Stater.
func (s *pgStore) Stat(ctx context.Context, key string) (store.Entry, error) {
	entries, err := s.queryEntries(ctx, func(version string) string { return s.selectEntries(version, `key = $1`) }, key)
	if len(entries) == 0 {
		return store.Entry{}, s.failure("describing", key, cmp.Or(err, store.ErrNotFound))
	}
	return entries[0], nil
}

// selectEntries describes the rows that meet a condition. OFFSET 0 keeps the planner from repeating the cast,
// which fetches the value, for each use of it.
func (s *pgStore) selectEntries(version, condition string) string {
	return `SELECT key, false, ` + writeTime + `, ` + decodedSize + `, version
		FROM (SELECT key, updated_at, data::text AS body, ` + version + ` AS version
			FROM ` + s.table + ` WHERE ` + condition + ` OFFSET 0) AS found`
}

func (s *pgStore) queryEntries(ctx context.Context, sql statement, args ...any) (entries []store.Entry, err error) {
	err = s.request(ctx, func(conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, sql(s.version), args...)
		if err == nil {
			entries, err = pgx.CollectRows(rows, scanEntry)
		}
		return err
	})
	return entries, err
}

func scanEntry(row pgx.CollectableRow) (store.Entry, error) {
	var entry store.Entry
	var modified int64
	err := row.Scan(&entry.Key, &entry.IsFolder, &modified, &entry.Size, &entry.Version)
	if !entry.IsFolder {
		entry.ModTime = time.UnixMicro(modified)
	}
	return entry, err
}
