// Package intercept lets a test decide when, and whether, each request reaches a store.
package intercept

import (
	"context"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Op is a kind of request.
type Op string

// The requests of a store, its streams and their appenders.
const (
	Read          Op = "read"
	List          Op = "list"
	Create        Op = "create"
	Replace       Op = "replace"
	Put           Op = "put"
	Copy          Op = "copy"
	Delete        Op = "delete"
	DeleteVersion Op = "delete-version"
	Start         Op = "start"
	Seal          Op = "seal"
	Append        Op = "append"
	Close         Op = "close"
)

// Request is one request that has not been sent yet.
type Request struct {
	Op Op
	// Key is the destination of a copy, and the prefix of a listing.
	Key  string
	Data []byte
	// Send applies the request. It may be called after the caller has given up.
	Send func() Reply
	// SendHalf applies the first half of an append. It is nil for the other requests, which are atomic.
	SendHalf func() Reply
}

// Writes reports whether the request can change the store.
func (r Request) Writes() bool { return r.Op != Read && r.Op != List }

// Reply is what the caller gets.
type Reply struct {
	Value any
	Err   error
}

// Hook answers a request. It is called from the caller's goroutine.
type Hook func(ctx context.Context, request Request) Reply

// Wrap sends every request to s through hook. A batch of deletes becomes one request for each key.
func Wrap(s store.Store, hook Hook) store.Store { return hooked{s, hook} }

type hooked struct {
	inner store.Store
	hook  Hook
}

func call[T any](ctx context.Context, hook Hook, r Request, send func(context.Context) (T, error)) (T, error) {
	r.Send = func() Reply {
		value, err := send(context.Background())
		return Reply{value, err}
	}
	reply := hook(ctx, r)
	value, _ := reply.Value.(T)
	return value, reply.Err
}

func do(ctx context.Context, hook Hook, r Request, send func(context.Context) error) error {
	_, err := call(ctx, hook, r, func(ctx context.Context) (any, error) { return nil, send(ctx) })
	return err
}

func (h hooked) Read(ctx context.Context, key string) (store.Object, error) {
	return call(ctx, h.hook, Request{Op: Read, Key: key},
		func(ctx context.Context) (store.Object, error) { return h.inner.Read(ctx, key) })
}

func (h hooked) List(ctx context.Context, prefix string, depth store.Depth) ([]store.Entry, error) {
	return call(ctx, h.hook, Request{Op: List, Key: prefix},
		func(ctx context.Context) ([]store.Entry, error) { return h.inner.List(ctx, prefix, depth) })
}

func (h hooked) Create(ctx context.Context, key string, data []byte) (store.Version, error) {
	return call(ctx, h.hook, Request{Op: Create, Key: key, Data: data},
		func(ctx context.Context) (store.Version, error) { return h.inner.Create(ctx, key, data) })
}

func (h hooked) Replace(ctx context.Context, key string, data []byte, current store.Version) (store.Version, error) {
	return call(ctx, h.hook, Request{Op: Replace, Key: key, Data: data},
		func(ctx context.Context) (store.Version, error) { return h.inner.Replace(ctx, key, data, current) })
}

func (h hooked) Put(ctx context.Context, key string, data []byte) error {
	return do(ctx, h.hook, Request{Op: Put, Key: key, Data: data},
		func(ctx context.Context) error { return h.inner.Put(ctx, key, data) })
}

func (h hooked) Copy(ctx context.Context, dst, src string, version store.Version) error {
	return do(ctx, h.hook, Request{Op: Copy, Key: dst},
		func(ctx context.Context) error { return h.inner.Copy(ctx, dst, src, version) })
}

func (h hooked) Delete(ctx context.Context, keys ...string) error {
	replies := make(chan error)
	for _, key := range keys {
		go func() {
			replies <- do(ctx, h.hook, Request{Op: Delete, Key: key},
				func(ctx context.Context) error { return h.inner.Delete(ctx, key) })
		}()
	}
	var failure error
	for range keys {
		if err := <-replies; err != nil {
			failure = err
		}
	}
	return failure
}

func (h hooked) DeleteVersion(ctx context.Context, key string, current store.Version) error {
	return do(ctx, h.hook, Request{Op: DeleteVersion, Key: key},
		func(ctx context.Context) error { return h.inner.DeleteVersion(ctx, key, current) })
}

func (h hooked) Close() error { return h.inner.Close() }

func (h hooked) Streams() store.Streams {
	if h.inner.Streams() == nil {
		return nil
	}
	return h
}

func (h hooked) Start(ctx context.Context, key string) (store.Appender, error) {
	return call(ctx, h.hook, Request{Op: Start, Key: key}, func(ctx context.Context) (store.Appender, error) {
		inner, err := h.inner.Streams().Start(ctx, key)
		return &appender{inner: inner, key: key, hook: h.hook}, err
	})
}

func (h hooked) Seal(ctx context.Context, key string) error {
	return do(ctx, h.hook, Request{Op: Seal, Key: key},
		func(ctx context.Context) error { return h.inner.Streams().Seal(ctx, key) })
}

// appender sends bytes at explicit offsets, as Rapid's client does, so that a repeated append stores nothing twice.
type appender struct {
	inner store.Appender
	key   string
	hook  Hook

	mu                   sync.Mutex
	acknowledged, stored int
}

func (a *appender) Append(ctx context.Context, data []byte) error {
	offset := a.acknowledged
	half := func() Reply { return Reply{Err: a.appendAt(context.Background(), offset, data[:len(data)/2])} }
	err := do(ctx, a.hook, Request{Op: Append, Key: a.key, Data: data, SendHalf: half},
		func(ctx context.Context) error { return a.appendAt(ctx, offset, data) })
	if err == nil {
		a.acknowledged += len(data)
	}
	return err
}

func (a *appender) appendAt(ctx context.Context, offset int, data []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	missing := data[min(a.stored-offset, len(data)):]
	err := a.inner.Append(ctx, missing)
	if err == nil {
		a.stored += len(missing)
	}
	return err
}

func (a *appender) Close(ctx context.Context) error {
	return do(ctx, a.hook, Request{Op: Close, Key: a.key}, a.inner.Close)
}
