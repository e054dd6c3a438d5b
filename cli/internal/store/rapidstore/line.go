package rapidstore

import (
	"context"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// line joins the gRPC streams of an appender, which outlive its calls, to the call that is running. It is the
// store.Watcher of those streams.
type line struct {
	mu     sync.Mutex
	call   context.Context
	cancel context.CancelFunc
}

type lineKey struct{}

// newLine returns the context for a writer, through which the channel finds the line.
func newLine(ctx context.Context) (*line, context.Context) {
	l := &line{call: ctx, cancel: func() {}}
	return l, store.Watch(context.WithValue(context.WithoutCancel(ctx), lineKey{}, l), l)
}

// attach returns the context for a new stream.
func (l *line) attach(ctx context.Context) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, l.cancel = context.WithCancel(ctx)
	return ctx
}

// cut ends the current stream, as a lost connection would.
func (l *line) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel()
}

func (l *line) serve(call context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.call = call
}

func (l *line) current() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.call
}

func (l *line) Moved(upcoming int64)     { store.Progress(l.current(), upcoming) }
func (l *line) Sent(bytes int64)         { store.Sent(l.current(), bytes) }
func (l *line) Suspend() (resume func()) { return store.Untimed(l.current()) }
