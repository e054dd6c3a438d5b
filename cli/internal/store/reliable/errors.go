package reliable

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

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
