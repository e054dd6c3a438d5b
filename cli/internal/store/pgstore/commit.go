package pgstore

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// A commit that stops waiting for a synchronous standby is visible, and is on no standby. Our own timeout can cause
// that, and so can an administrator, in which case the server reports success with a warning.
var errUnreplicated = errors.New("the server's wait for its synchronous standby was cancelled")

// unreplicated is set in a connection's custom data by that warning.
const unreplicated = "unreplicated"

// noteUnreplicated goes by the name of the server's function, which is not translated as its message is.
func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[unreplicated] = true
	}
}

// commit runs one statement in a durable transaction, and returns the version that it yields, if any.
func (s *pgStore) commit(ctx context.Context, sql statement, args ...any) (version store.Version, err error) {
	err = s.transact(ctx, func(batch *pgx.Batch) {
		batch.Queue(sql(s.version), args...).Query(func(rows pgx.Rows) error {
			if rows.Next() {
				return rows.Scan(&version)
			}
			return nil
		})
	})
	if err != nil {
		return "", err
	}
	return version, nil
}

// Confirm implements store.Confirmer. The server's log is replicated in order, so an acknowledged commit covers all
// that came before. Only a transaction that has written to that log waits, hence the row that is taken back.
func (s *pgStore) Confirm(ctx context.Context, key string) error {
	return s.failure("confirming", key, s.transact(ctx, func(batch *pgx.Batch) {
		batch.Queue(`SAVEPOINT scratch`)
		batch.Queue(`INSERT INTO `+s.table+` (key, data) VALUES ($1, $2)`, key+"~"+rand.Text(), rowStart+rowEnd)
		batch.Queue(`ROLLBACK TO SAVEPOINT scratch`)
	}))
}

// transact returns nil only if the server has acknowledged the commit.
func (s *pgStore) transact(ctx context.Context, queue func(*pgx.Batch)) error {
	return s.request(ctx, func(conn *pgx.Conn) error {
		var batch pgx.Batch
		// At a stricter level, the loser of a race would get a serialization failure and not a failed condition.
		batch.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
		// Every other value waits for the disk, and says how far the administrator wants a commit replicated.
		batch.Queue(`SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`)
		batch.Queue(`SELECT set_config('client_min_messages', 'warning', true) WHERE current_setting('client_min_messages') = 'error'`)
		queue(&batch)
		batch.Queue(`COMMIT`)
		notes := conn.PgConn().CustomData()
		delete(notes, unreplicated)
		err := conn.SendBatch(ctx, &batch).Close()
		if err == nil && notes[unreplicated] != nil {
			return errUnreplicated
		}
		return err
	})
}
