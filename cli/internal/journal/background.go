package journal

import "sync"

// background starts work, and returns a function that waits for its result.
func background[T any](work func() (T, error)) func() (T, error) {
	result := sync.OnceValues(work)
	go result() //nolint:errcheck // The caller gets the result.
	return result
}
