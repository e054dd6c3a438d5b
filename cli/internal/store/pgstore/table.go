package pgstore

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const defaultTable = "pulumi_state"

// namePart matches a quoted or a bare identifier, and the dot after it.
var namePart = regexp.MustCompile(`^\s*(?:"((?:[^"\x00]|"")+)"|([^".\s\x00][^".\x00]*?))\s*(\.|$)`)

// parseTableName reads a name as the server would in upstream's statements, which do not quote it: dots
// separate a database and a schema, and a part is folded to lower case unless it is in double quotes.
func parseTableName(name string) (pgx.Identifier, error) {
	if name == "" {
		return pgx.Identifier{defaultTable}, nil
	}
	var parts pgx.Identifier
	for rest := name; len(parts) < 3; {
		match := namePart.FindStringSubmatch(rest)
		if match == nil {
			break
		}
		quoted, bare, dot := match[1], match[2], match[3]
		parts = append(parts, strings.ReplaceAll(quoted, `""`, `"`)+strings.Map(lowerASCII, bare))
		if dot == "" {
			return parts, nil
		}
		rest = rest[len(match[0]):]
	}
	return nil, fmt.Errorf("the URL's table %q is not a PostgreSQL table name; write it as name or schema.name", name)
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}

// openTable is a part of the first request, so that it has that request's deadline and retries.
func (s *pgStore) openTable(ctx context.Context) error {
	if s.opened.Load() {
		return nil
	}
	if err := s.opening.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.opening.Release(1)
	if s.opened.Load() {
		return nil
	}
	return s.use(ctx, func(conn *pgx.Conn) error {
		// It looks before it creates, because even CREATE IF NOT EXISTS is refused to a read-only role.
		found, err := s.inspect(ctx, conn)
		if err == nil && !found.exists && !s.mayCreate {
			return fmt.Errorf("%w: there is no table %s yet", store.ErrRejected, s.table)
		}
		if err == nil && !found.exists {
			// IF NOT EXISTS still fails when it races another creator, but only once that one has committed.
			createErr := s.createTable(ctx, conn)
			s.made.Store(createErr == nil)
			if found, err = s.inspect(ctx, conn); createErr != nil && !found.exists {
				err = fmt.Errorf("creating table %s: %w", s.table, createErr)
			}
		}
		if err == nil {
			s.fit(found.serverLimit)
			s.version = found.version
			s.opened.Store(true)
		}
		return err
	})
}

// MadeTable returns the table's name if this store has created it, and otherwise "".
func (s *pgStore) MadeTable() string {
	if s.made.Load() {
		return s.table
	}
	return ""
}

// GrantStatement returns SQL that gives privileges on a URL's table to the role that it connects as. The URL is one
// that [Open] has accepted.
func GrantStatement(u *url.URL, privileges string) string {
	table, _ := parseTableName(u.Query().Get("table"))
	role := "ROLE"
	if config, err := poolConfig(u); err == nil {
		role = pgx.Identifier{config.ConnConfig.User}.Sanitize()
	}
	return fmt.Sprintf("GRANT %s ON %s TO %s;", privileges, table.Sanitize(), role)
}

type inspection struct {
	exists      bool
	serverLimit int
	version     string
}

// inspect is one round trip. It tries xmin, because YugabyteDB lists that column and refuses to read it.
func (s *pgStore) inspect(ctx context.Context, conn *pgx.Conn) (inspection, error) {
	found := inspection{version: rowVersion}
	var batch pgx.Batch
	batch.Queue(`SELECT to_regclass($1) IS NOT NULL, coalesce(current_setting('max_connections', true)::int, 0)`, s.table).
		QueryRow(func(row pgx.Row) error { return row.Scan(&found.exists, &found.serverLimit) })
	batch.Queue(`SELECT xmin::text FROM ` + s.table + ` WHERE key = ''`)
	err := conn.SendBatch(ctx, &batch).Close()
	switch code := codeOf(err); {
	case code == undefinedTable, code == insufficientPrivilege && found.exists:
		return found, nil
	case (code == undefinedColumn || code == featureNotSupported) && strings.Contains(err.Error(), "xmin"):
		found.version = versionWithoutXmin
		return found, nil
	}
	return found, err
}

func (s *pgStore) createTable(ctx context.Context, conn *pgx.Conn) error {
	index := pgx.Identifier{s.name[len(s.name)-1] + "_key_prefix_idx"}.Sanitize()
	_, err := conn.Exec(ctx, `
		CREATE TABLE IF NOT EXISTS `+s.table+` (
			key text PRIMARY KEY,
			data json NOT NULL,
			updated_at timestamptz NOT NULL DEFAULT now()
		);
		CREATE INDEX IF NOT EXISTS `+index+` ON `+s.table+` (key text_pattern_ops)`)
	return err
}
