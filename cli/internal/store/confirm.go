package store

import "context"

// Confirmer is a Store in which a read can show a write that is not yet durable.
type Confirmer interface {
	// Confirm returns once all that reads have shown so far is durable. It needs the right to write beside key.
	Confirm(ctx context.Context, key string) error
}

// ConfirmerOf returns nil for a store whose reads show only what is durable.
func ConfirmerOf(s Store) Confirmer {
	if p, ok := s.(prefixed); ok {
		if inner := ConfirmerOf(p.inner); inner != nil {
			return prefixedConfirmer{inner, p.prefix}
		}
	}
	confirmer, _ := s.(Confirmer)
	return confirmer
}

type prefixedConfirmer struct {
	inner  Confirmer
	prefix string
}

func (p prefixedConfirmer) Confirm(ctx context.Context, key string) error {
	return p.inner.Confirm(ctx, p.prefix+key)
}
