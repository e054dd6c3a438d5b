package store

import "context"

// FrontReader is a Store that can download the start of an object alone.
type FrontReader interface {
	// ReadFront is Read, but may stop after size bytes. The version is that of the whole object.
	ReadFront(ctx context.Context, key string, size int64) (Object, error)
}

// ReadFront returns at least the first size bytes of an object that is not empty, or all of a shorter one.
func ReadFront(ctx context.Context, s Store, key string, size int64) (Object, error) {
	if reader, ok := s.(FrontReader); ok {
		return reader.ReadFront(ctx, key, size)
	}
	return s.Read(ctx, key)
}

func (p prefixed) ReadFront(ctx context.Context, key string, size int64) (Object, error) {
	return ReadFront(ctx, p.inner, p.prefix+key, size)
}
