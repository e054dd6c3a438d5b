package reliable

import (
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// ErrReadOnly is the answer to any write after [Store.SetReadOnly].
var ErrReadOnly = errors.New("this command only looks, and may not write")

// Error is what every failed operation returns. Its text holds no URL's password or query.
type Error struct {
	Operation string
	Key       string
	Attempts  int
	Err       error
}

func (e *Error) Error() string {
	attempts := ""
	if e.Attempts > 1 {
		attempts = fmt.Sprintf(" (%d attempts)", e.Attempts)
	}
	return fmt.Sprintf("%s %q%s: %s", e.Operation, e.Key, attempts, redact(e.Err))
}

func (e *Error) Unwrap() error { return e.Err }

// Transport errors quote the request's URL, and signatures travel in its query.
var (
	urlQuery    = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*`)
	urlUserinfo = regexp.MustCompile(`://[^\s"/]*@`)
)

func redact(err error) string {
	return urlUserinfo.ReplaceAllString(urlQuery.ReplaceAllString(err.Error(), "$1"), "://")
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// isAnswer reports whether an error is the store's word on a key, and so no failure of the store.
func isAnswer(err error) bool { return isAny(err, store.ErrNotFound, store.ErrConflict) }

func isRefusal(err error) bool { return isAny(err, store.ErrDenied, store.ErrRejected) }

// isBrokenConnection reports a failure that the pool's other connections are likely to share.
func isBrokenConnection(err error) bool {
	return errors.As(err, new(*net.OpError)) || isAny(err, io.EOF, io.ErrUnexpectedEOF)
}
