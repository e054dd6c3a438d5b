package store

import (
	"context"
	"io"
)

// Watcher keeps a running request's deadline, and is told how the request goes. Any goroutine may tell it.
type Watcher interface {
	// Moved restarts the deadline, with time for the store to work through that many bytes unseen.
	Moved(upcoming int64)
	// Sent says that the other end of the connection has taken more of an upload.
	Sent(bytes int64)
	// Suspend stops the deadline until resume is called.
	Suspend() (resume func())
}

type watcherKey struct{}

// Watch returns a context whose request reports to w. It travels this way to get through the clouds' SDKs.
func Watch(ctx context.Context, w Watcher) context.Context {
	return context.WithValue(ctx, watcherKey{}, w)
}

// Unwatched returns a context for side work that must not hold off its request's deadline.
func Unwatched(ctx context.Context) context.Context { return Watch(ctx, nil) }

// Progress is called whenever work moves on: a chunk of a download, a page, a batch. See [Watcher.Moved].
func Progress(ctx context.Context, upcoming int64) {
	if w, ok := ctx.Value(watcherKey{}).(Watcher); ok {
		w.Moved(upcoming)
	}
}

// Sent is called as an upload leaves this machine. Bytes that wait in the kernel's send buffer have not left.
func Sent(ctx context.Context, bytes int64) {
	if w, ok := ctx.Value(watcherKey{}).(Watcher); ok {
		w.Sent(bytes)
	}
}

// Untimed is called before work that takes as long as it takes, such as getting credentials from a person.
func Untimed(ctx context.Context) (resume func()) {
	if w, ok := ctx.Value(watcherKey{}).(Watcher); ok {
		return w.Suspend()
	}
	return func() {}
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
