// Package pgstore keeps objects in the PostgreSQL table of upstream's postgres:// backend, so that both CLIs
// can share a database.
//
// Every call is one round trip, and leaves no prepared statement or setting behind on its connection: a pooler
// in transaction mode may hand the next call to another session.
package pgstore

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// A row's version names the transaction that last wrote it, whichever CLI ran that. Transaction ids are reused
// after four billion, or in a restored copy of the database, so the time of the write is a part of it.
const (
	writeTime  = `(extract(epoch FROM updated_at) * 1000000)::bigint`
	rowVersion = `(xmin::text || '-' || ` + writeTime + `::text)`
	// versionWithoutXmin tells one content from another, but is not trusted as the condition of a write.
	versionWithoutXmin = `(md5(data::text) || '-' || ` + writeTime + `::text)`
)

var errNoXmin = fmt.Errorf("%w: the database has no xmin column, as YugabyteDB has none, so a write cannot be "+
	"made conditional", store.ErrUnsupported)

const overwrite = ` ON CONFLICT (key) DO UPDATE SET data = excluded.data, updated_at = now()`

type pgStore struct {
	*connections
	name pgx.Identifier
	// table is the name quoted, and safe to put in a statement.
	table     string
	mayCreate bool

	// opening is held by the request that looks for the table, and opened is set once one has found or made it.
	opening *semaphore.Weighted
	opened  atomic.Bool
	// made is set if this store has created the table.
	made atomic.Bool
	// version is SQL for a row's version. It is set before opened.
	version string
}

// Open returns the store of a postgres:// URL. Its first request connects, and creates the table if it is missing.
func Open(ctx context.Context, u *url.URL) (store.Store, error) { return newStore(ctx, u, true) }

// OpenExisting is Open, but its requests fail if the table is missing.
func OpenExisting(ctx context.Context, u *url.URL) (store.Store, error) {
	return newStore(ctx, u, false)
}

func newStore(ctx context.Context, u *url.URL, mayCreate bool) (store.Store, error) {
	name, err := parseTableName(u.Query().Get("table"))
	if err != nil {
		return nil, err
	}
	config, err := poolConfig(u)
	if err != nil {
		return nil, fmt.Errorf("check the PostgreSQL URL and the PG* variables: %w", err)
	}
	connections, err := newConnections(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connecting to PostgreSQL: %w", err)
	}
	return &pgStore{
		connections: connections, name: name, table: name.Sanitize(), mayCreate: mayCreate, opening: semaphore.NewWeighted(1),
	}, nil
}

// statement makes SQL from the expression for a row's version, which is known only once the table is open.
type statement func(version string) string

// request runs statements on the table.
func (s *pgStore) request(ctx context.Context, statements func(*pgx.Conn) error) error {
	if err := s.openTable(ctx); err != nil {
		return err
	}
	return s.use(ctx, statements)
}

// requireXmin comes before a write on the condition of a version.
func (s *pgStore) requireXmin(ctx context.Context) error {
	if err := s.openTable(ctx); err != nil || s.version == rowVersion {
		return err
	}
	return errNoXmin
}

func (s *pgStore) Read(ctx context.Context, key string) (store.Object, error) {
	return s.read(ctx, key, "data")
}

// ReadFront implements store.FrontReader.
func (s *pgStore) ReadFront(ctx context.Context, key string, size int64) (store.Object, error) {
	return s.read(ctx, key, frontOfRow(size))
}

func (s *pgStore) read(ctx context.Context, key, column string) (store.Object, error) {
	var row []byte
	var object store.Object
	err := s.request(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT `+column+`, `+s.version+` FROM `+s.table+` WHERE key = $1`, key).Scan(&row, &object.Version)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		err = store.ErrNotFound
	}
	if err == nil {
		object.Data, err = decodeRow(row)
	}
	if err != nil {
		return store.Object{}, s.failure("reading", key, err)
	}
	return object, nil
}

func (s *pgStore) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	return s.write(ctx, `INSERT INTO `+s.table+` (key, data) VALUES ($1, $2) ON CONFLICT (key) DO NOTHING`, key, data)
}

func (s *pgStore) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	if err := s.requireXmin(ctx); err != nil {
		return "", s.failure("writing", key, err)
	}
	return s.write(ctx, `UPDATE `+s.table+` SET data = $2, updated_at = now() WHERE key = $1 AND `+rowVersion+` = $3`,
		key, data, string(current))
}

func (s *pgStore) Put(ctx context.Context, key string, data []byte) error {
	_, err := s.write(ctx, `INSERT INTO `+s.table+` (key, data) VALUES ($1, $2)`+overwrite, key, data)
	return err
}

// write runs a statement that stores the row $2 under the key $1. If it touches no row, its condition failed.
func (s *pgStore) write(ctx context.Context, sql, key string, data []byte, more ...any) (store.Version, error) {
	row, err := encodeRow(data)
	if err != nil {
		return "", s.failure("writing", key, err)
	}
	returning := func(version string) string { return sql + ` RETURNING ` + version }
	version, err := s.commit(ctx, returning, append([]any{key, row}, more...)...)
	if err == nil && version == "" {
		err = store.ErrConflict
	}
	return version, s.failure("writing", key, err)
}

func (s *pgStore) Copy(ctx context.Context, dst, src string, version store.Version) error {
	found, err := s.commit(ctx, func(version string) string {
		return `
		WITH source AS (SELECT data, ` + version + ` AS version FROM ` + s.table + ` WHERE key = $2),
		copied AS (
			INSERT INTO ` + s.table + ` (key, data) SELECT $1, data FROM source WHERE $3 IN ('', version)` + overwrite + `
		)
		SELECT version FROM source`
	}, dst, src, string(version))
	switch {
	case err != nil:
	case found == "":
		err = store.ErrNotFound
	case version != "" && found != version:
		err = store.ErrConflict
	}
	return s.failure("copying", src+" to "+dst, err)
}

func (s *pgStore) Delete(ctx context.Context, keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	_, err := s.commit(ctx, func(string) string { return `DELETE FROM ` + s.table + ` WHERE key = ANY($1::text[])` }, keys)
	if len(keys) > 1 {
		return s.failure("deleting", fmt.Sprintf("%s and %d more", keys[0], len(keys)-1), err)
	}
	return s.failure("deleting", keys[0], err)
}

func (s *pgStore) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	if err := s.requireXmin(ctx); err != nil {
		return s.failure("deleting", key, err)
	}
	deleted, err := s.commit(ctx, func(version string) string {
		return `DELETE FROM ` + s.table + ` WHERE key = $1 AND ` + version + ` = $2 RETURNING ` + version
	}, key, string(current))
	if err == nil && deleted == "" {
		err = store.ErrConflict
	}
	return s.failure("deleting", key, err)
}

func (s *pgStore) Streams() store.Streams { return nil }
