package store

import (
	"context"
	"io"
)

type progressKey struct{}

// WithProgress returns a context on which Progress calls report.
func WithProgress(ctx context.Context, report func(upcoming int64)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

// Progress restarts the deadline of the running operation, with time for that many bytes more. A store calls it
// whenever work whose size the caller could not know moves on: a chunk of a download, a page, a batch.
func Progress(ctx context.Context, upcoming int64) {
	if report, ok := ctx.Value(progressKey{}).(func(int64)); ok {
		report(upcoming)
	}
}

// ReadBody reads a download to its end, reporting progress and refusing more than MaxObjectSize. The size is what
// the store announced, or negative; it is only a hint.
func ReadBody(ctx context.Context, body io.Reader, size int64) ([]byte, error) {
	if size > MaxObjectSize {
		return nil, ErrTooLarge
	}
	const spare = 512 // Lets the read that finds the end happen without growing the buffer.
	data := make([]byte, 0, max(size, 0)+spare)
	for {
		Progress(ctx, 0)
		n, err := body.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case int64(len(data)) > MaxObjectSize:
			return nil, ErrTooLarge
		case err == io.EOF:
			return data, nil
		case err != nil:
			return nil, err
		case len(data) == cap(data):
			data = append(data, 0)[:len(data)]
		}
	}
}
