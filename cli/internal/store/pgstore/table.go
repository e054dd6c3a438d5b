package pgstore

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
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

// ensureTable looks before it creates, because even CREATE IF NOT EXISTS is refused to a read-only role.
func (s *pgStore) ensureTable(ctx context.Context, name pgx.Identifier) error {
	if exists, err := s.tableExists(ctx); err != nil || exists {
		return s.failure("opening table", s.table, err)
	}
	index := pgx.Identifier{name[len(name)-1] + "_key_prefix_idx"}.Sanitize()
	_, err := s.pool.Exec(ctx, `
		CREATE TABLE IF NOT EXISTS `+s.table+` (
			key text PRIMARY KEY,
			data json NOT NULL,
			updated_at timestamptz NOT NULL DEFAULT now()
		);
		CREATE INDEX IF NOT EXISTS `+index+` ON `+s.table+` (key text_pattern_ops)`)
	if err != nil {
		// IF NOT EXISTS still fails when it races another creator, but only once that one has committed.
		if exists, _ := s.tableExists(ctx); exists {
			return nil
		}
	}
	return s.failure("creating table", s.table, err)
}

func (s *pgStore) tableExists(ctx context.Context) (bool, error) {
	var exists bool
	err := s.pool.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, s.table).Scan(&exists)
	return exists, err
}
