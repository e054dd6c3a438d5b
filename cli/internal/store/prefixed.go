package store

import (
	"context"
	"strings"
)

// Prefixed returns the part of s whose keys start with prefix, with the prefix hidden. Closing it closes s.
func Prefixed(s Store, prefix string) Store {
	if prefix == "" {
		return s
	}
	return prefixed{s, prefix}
}

type prefixed struct {
	inner  Store
	prefix string
}

func (p prefixed) Read(ctx context.Context, key string) (Object, error) {
	return p.inner.Read(ctx, p.prefix+key)
}

func (p prefixed) Stat(ctx context.Context, key string) (Entry, error) {
	entry, err := Stat(ctx, p.inner, p.prefix+key)
	entry.Key = strings.TrimPrefix(entry.Key, p.prefix)
	return entry, err
}

func (p prefixed) Create(ctx context.Context, key string, data []byte) (Version, error) {
	return p.inner.Create(ctx, p.prefix+key, data)
}

func (p prefixed) Replace(ctx context.Context, key string, data []byte, current Version) (Version, error) {
	return p.inner.Replace(ctx, p.prefix+key, data, current)
}

func (p prefixed) Put(ctx context.Context, key string, data []byte) error {
	return p.inner.Put(ctx, p.prefix+key, data)
}

func (p prefixed) Copy(ctx context.Context, dst, src string, version Version) error {
	return p.inner.Copy(ctx, p.prefix+dst, p.prefix+src, version)
}

func (p prefixed) List(ctx context.Context, prefix string, depth Depth) ([]Entry, error) {
	entries, err := p.inner.List(ctx, p.prefix+prefix, depth)
	for i := range entries {
		entries[i].Key = strings.TrimPrefix(entries[i].Key, p.prefix)
	}
	return entries, err
}

func (p prefixed) Delete(ctx context.Context, keys ...string) error {
	full := make([]string, len(keys))
	for i, key := range keys {
		full[i] = p.prefix + key
	}
	return p.inner.Delete(ctx, full...)
}

func (p prefixed) DeleteVersion(ctx context.Context, key string, current Version) error {
	return p.inner.DeleteVersion(ctx, p.prefix+key, current)
}

func (p prefixed) Streams() Streams {
	if inner := p.inner.Streams(); inner != nil {
		return prefixedStreams{inner, p.prefix}
	}
	return nil
}

func (p prefixed) Reconnect() {
	if inner, ok := p.inner.(Reconnecter); ok {
		inner.Reconnect()
	}
}

func (p prefixed) Reauthenticate() {
	if inner, ok := p.inner.(Reconnecter); ok {
		inner.Reauthenticate()
	}
}

func (p prefixed) Close() error { return p.inner.Close() }

type prefixedStreams struct {
	inner  Streams
	prefix string
}

func (p prefixedStreams) Start(ctx context.Context, key string) (Appender, error) {
	return p.inner.Start(ctx, p.prefix+key)
}

func (p prefixedStreams) Seal(ctx context.Context, key string) error {
	return p.inner.Seal(ctx, p.prefix+key)
}
