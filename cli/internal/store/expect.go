package store

import "context"

type expectConflictKey struct{}

// ExpectConflict marks a write whose condition is known to be false. Its refusal is then taken at its word,
// without the requests that would otherwise check it.
func ExpectConflict(ctx context.Context) context.Context {
	return context.WithValue(ctx, expectConflictKey{}, true)
}

// ConflictExpected reports whether ctx came from [ExpectConflict].
func ConflictExpected(ctx context.Context) bool { return ctx.Value(expectConflictKey{}) != nil }
