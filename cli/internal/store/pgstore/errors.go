package pgstore

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// SQLSTATE codes.
const (
	readOnlyTransaction   = "25006"
	invalidAuthorization  = "28000"
	invalidPassword       = "28P01"
	insufficientPrivilege = "42501"
	undefinedTable        = "42P01"
	undefinedColumn       = "42703"
	featureNotSupported   = "0A000"
	programLimitExceeded  = "54000"
	adminShutdown         = "57P01"
	diskFull              = "53100"
)

// lastingClasses are the SQLSTATE classes that a retry would meet again: unsupported features, bad data, broken
// constraints, and missing databases, schemas, tables or columns.
var lastingClasses = []string{"0A", "22", "23", "3D", "3F", "42"}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// failure names what failed, and marks the errors that callers tell apart. It returns nil for nil.
func (s *pgStore) failure(verb, subject string, err error) error {
	if err == nil {
		return nil
	}
	switch code := codeOf(err); {
	case code == invalidAuthorization, code == invalidPassword, code == insufficientPrivilege:
		err = store.Mark(store.ErrDenied, err)
	case code == readOnlyTransaction, strings.Contains(err.Error(), "read only connection"):
		// In a failover the old primary says this until new connections reach its successor.
		s.metReadOnly.Store(true)
		s.pool.Reset()
		err = fmt.Errorf("the server is read-only; unless it is failing over, point the URL at the primary: %w", err)
	case code == programLimitExceeded:
		err = store.Mark(store.ErrTooLarge, err)
	case code == diskFull, len(code) > 2 && slices.Contains(lastingClasses, code[:2]):
		err = store.Mark(store.ErrRejected, err)
	case code == adminShutdown, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		// After a restart the idle connections are dead too, and each would use up one retry.
		s.pool.Reset()
	case strings.Contains(err.Error(), "server refused TLS"):
		err = fmt.Errorf("%w: %w; turn on TLS in the server, or add sslmode=disable to the URL", store.ErrRejected, err)
	case strings.Contains(err.Error(), "x509: "):
		err = store.Mark(store.ErrRejected, err)
	}
	return fmt.Errorf("%s %s in PostgreSQL: %w", verb, subject, err)
}
