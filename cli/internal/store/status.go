package store

import "net/http"

// KindOfStatus returns the error that an HTTP status stands for, or nil for one that may pass if retried.
// It never returns ErrNotFound: a 404 may as well mean a missing bucket or a wrong endpoint.
func KindOfStatus(status int) error {
	switch status {
	case http.StatusPreconditionFailed:
		return ErrConflict
	case http.StatusUnauthorized, http.StatusForbidden:
		return ErrDenied
	case http.StatusNotImplemented, http.StatusMethodNotAllowed:
		return ErrUnsupported
	case http.StatusRequestEntityTooLarge:
		return ErrTooLarge
	case http.StatusMovedPermanently, http.StatusBadRequest, http.StatusNotFound, http.StatusLengthRequired:
		return ErrRejected
	}
	return nil
}
