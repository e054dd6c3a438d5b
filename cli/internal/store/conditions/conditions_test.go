package conditions_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/conditions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/memstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
)

const key, scratch = "locks/mine", "locks/check/"

func newSubject(t *testing.T, raw store.Store, hook intercept.Hook) conditions.Subject {
	data := []byte("mine")
	version, err := raw.Create(t.Context(), key, data)
	require.NoError(t, err)
	wrapped := reliable.Wrap(intercept.Wrap(raw, hook), reliable.Options{FirstBackoff: time.Microsecond, MaxAttempts: 4})
	return conditions.Subject{Store: wrapped, Key: key, Data: data, Version: version, Scratch: scratch}
}

func kindOf(r intercept.Request) store.Falsehood {
	switch {
	case r.Op == intercept.Create:
		return store.CreatePresent
	case r.Op == intercept.Replace && r.Key == key:
		return store.ReplaceStale
	case r.Op == intercept.Replace:
		return store.ReplaceAbsent
	case r.Op == intercept.Copy:
		return store.CopyStale
	}
	return ""
}

func accept(ctx context.Context, raw store.Store, r intercept.Request) intercept.Reply {
	return intercept.Reply{Err: raw.Put(ctx, r.Key, r.Data)}
}

func requireOnlyTheSubject(t *testing.T, raw store.Store) {
	entries, err := raw.List(t.Context(), "", store.Deep)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	object, err := raw.Read(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, "mine", string(object.Data))
}

func TestASoundStoreTakesOneRoundTrip(t *testing.T) {
	var together sync.WaitGroup
	together.Add(len(conditions.Kinds))
	raw := memstore.New()
	// No request is answered until all have come, and one more would panic.
	subject := newSubject(t, raw, func(_ context.Context, r intercept.Request) intercept.Reply {
		together.Done()
		together.Wait()
		return r.Send()
	})
	results := subject.Check(t.Context())
	require.NoError(t, results.Err())
	require.NoError(t, subject.Tidy(t.Context(), results))
	for _, kind := range conditions.Kinds {
		assert.Equal(t, store.Refused, results[kind].Answer, kind)
	}
	requireOnlyTheSubject(t, raw)
}

func TestEachIgnoredConditionIsFoundBehindThrottling(t *testing.T) {
	for _, ignored := range conditions.Kinds {
		t.Run(string(ignored), func(t *testing.T) {
			raw := memstore.New()
			var attempts atomic.Int32
			subject := newSubject(t, raw, func(ctx context.Context, r intercept.Request) intercept.Reply {
				switch {
				case kindOf(r) != ignored:
					return r.Send()
				case ignored != store.CopyStale && attempts.Add(1) <= 2:
					return intercept.Reply{Err: errors.New("429")}
				}
				return accept(ctx, raw, r)
			})
			require.NoError(t, raw.Put(t.Context(), scratch+"left by a killed process", nil))
			results := subject.Check(t.Context())
			if ignored == store.CopyStale {
				require.NoError(t, results.Err())
				require.ErrorIs(t, subject.Store.Copy(t.Context(), "backup", key, "other"), store.ErrConflict)
			} else {
				require.ErrorIs(t, results.Err(), store.ErrUnsupported)
				require.ErrorContains(t, results.Err(), string(ignored))
			}
			require.NoError(t, subject.Tidy(t.Context(), results))
			if ignored == store.CopyStale || ignored == store.ReplaceAbsent {
				requireOnlyTheSubject(t, raw)
			}
		})
	}
}

func TestAnErrorIsNoRefusal(t *testing.T) {
	throttled := errors.New("429")
	for _, kind := range conditions.Kinds[:3] {
		subject := newSubject(t, memstore.New(), func(_ context.Context, r intercept.Request) intercept.Reply {
			if kindOf(r) == kind {
				return intercept.Reply{Err: throttled}
			}
			return r.Send()
		})
		err := subject.Check(t.Context()).Err()
		require.ErrorIs(t, err, throttled, kind)
		require.NotErrorIs(t, err, store.ErrUnsupported)
	}
}

func TestAProbeThatLandsUnseenCannotMakeItsOwnRefusal(t *testing.T) {
	raw := memstore.New()
	var lost atomic.Bool
	subject := newSubject(t, raw, func(ctx context.Context, r intercept.Request) intercept.Reply {
		if _, err := raw.Read(ctx, r.Key); kindOf(r) != store.ReplaceAbsent || err == nil {
			return r.Send()
		}
		reply := accept(ctx, raw, r)
		if !lost.Swap(true) {
			reply.Err = errors.New("connection reset")
		}
		return reply
	})
	results := subject.Check(t.Context())
	require.Equal(t, store.Accepted, results[store.ReplaceAbsent].Answer)
	require.NoError(t, subject.Tidy(t.Context(), results))
	requireOnlyTheSubject(t, raw)
}

func TestTheStoreIsNotBlamedForAKeyThatSomeoneRemoved(t *testing.T) {
	raw := memstore.New()
	subject := newSubject(t, raw, func(_ context.Context, r intercept.Request) intercept.Reply { return r.Send() })
	require.NoError(t, raw.Delete(t.Context(), key))
	err := subject.Check(t.Context()).Err()
	require.ErrorIs(t, err, conditions.ErrVanished)
	require.NotErrorIs(t, err, store.ErrUnsupported)
}

func TestARoleMayBeDeniedTheScratchFolder(t *testing.T) {
	var denied atomic.Int32
	subject := newSubject(t, memstore.New(), func(_ context.Context, r intercept.Request) intercept.Reply {
		if strings.HasPrefix(r.Key, scratch) {
			denied.Add(1)
			return intercept.Reply{Err: store.ErrDenied}
		}
		return r.Send()
	})
	results := subject.Check(t.Context())
	require.NoError(t, results.Err())
	require.NoError(t, subject.Tidy(t.Context(), results))
	require.EqualValues(t, 2, denied.Load(), "a refusal is not retried")
}

func TestAStaleVersionKeepsItsForm(t *testing.T) {
	for version, stale := range map[store.Version]store.Version{
		"1798193837000000": "1798193836000000", `"0x8DCA1F"`: `"0x8DCA0F"`, "731-1790": "731-1780", "abcdef": "1abcdef",
	} {
		assert.Equal(t, stale, conditions.Stale(version))
	}
}
