package s3store_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/conditions"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// check probes the server as a run does, and leaves no key.
func check(t *testing.T, s store.Store) conditions.Results {
	version, err := s.Create(t.Context(), "subject", data)
	require.NoError(t, err)
	subject := conditions.Subject{Store: s, Key: "subject", Data: data, Version: version, Scratch: "scratch/"}
	results := subject.Check(t.Context())
	require.NoError(t, subject.Tidy(t.Context(), results))
	require.NoError(t, s.Delete(t.Context(), "subject"))
	return results
}

func checked(t *testing.T, s store.Store) store.Store {
	require.NoError(t, check(t, s).Err())
	return s
}

func openQuirky(t *testing.T, quirks servers.S3Quirks) store.Store {
	backend := emulated.NewWith(t, emulated.Start(t, servers.S3), servers.Options{Intercept: quirks.Intercept})
	return openURL(t, backend.URL())
}

func TestConformanceDespiteEveryQuirkThatHasAWorkaround(t *testing.T) {
	const quirks = servers.IgnoresIfMatchOnAbsentKey | servers.IgnoresCopyCondition | servers.MatchesOnlyBareETags |
		servers.WeakensETags | servers.RequiresChecksums | servers.RejectsConditionalDeletes
	storetest.RunWithRounds(t, 2, func(t *testing.T) store.Store { return checked(t, openQuirky(t, quirks)) })
}

func TestAServerIsDoubtedUntilItHasRefused(t *testing.T) {
	ctx := t.Context()
	s := openQuirky(t, servers.IgnoresIfMatchOnAbsentKey|servers.IgnoresCopyCondition)
	_, err := s.Replace(ctx, "key", data, "1")
	require.ErrorIs(t, err, store.ErrConflict)
	require.NoError(t, s.Put(ctx, "key", data))
	require.ErrorIs(t, reliable.Wrap(s, reliable.Options{}).Copy(ctx, "copy", "key", "1"), store.ErrConflict)

	results := check(t, s)
	require.Equal(t, store.WorkedAround, results[store.ReplaceAbsent].Answer)
	require.Equal(t, store.WorkedAround, results[store.CopyStale].Answer)
}

func TestOnlyTheServersOwnRefusalCounts(t *testing.T) {
	for status, code := range map[int]string{
		http.StatusTooManyRequests: "TooManyRequests", http.StatusConflict: "ConditionalRequestConflict",
		http.StatusServiceUnavailable: "SlowDown", http.StatusForbidden: "AccessDenied", http.StatusNotFound: "NoSuchBucket",
	} {
		s, _ := open(t, refuse(status, code))
		for _, kind := range conditions.Kinds {
			answer, err := store.Probe{Kind: kind, Key: "key", Source: "source", Version: "1"}.Send(t.Context(), s)
			require.Error(t, err, code)
			require.Equal(t, store.NoAnswer, answer, code)
		}
	}

	// This is how Amazon S3 refuses a replace of an absent key. Of a copy, it says only that the source is gone.
	s, _ := open(t, refuse(http.StatusNotFound, "NoSuchKey"))
	answer, err := store.Probe{Kind: store.ReplaceAbsent, Key: "key", Version: "1"}.Send(t.Context(), s)
	require.NoError(t, err)
	require.Equal(t, store.Refused, answer)
	_, err = store.Probe{Kind: store.CopyStale, Key: "key", Source: "source", Version: "1"}.Send(t.Context(), s)
	require.ErrorIs(t, err, store.ErrNotFound)
}

func TestAServerThatRefusesATrueConditionIsBlamed(t *testing.T) {
	s := reliable.Wrap(openQuirky(t, servers.FailsEveryIfMatch), reliable.Options{})
	version, err := s.Create(t.Context(), "key", []byte("one"))
	require.NoError(t, err)
	_, err = s.Replace(t.Context(), "key", data, version)
	require.ErrorIs(t, err, store.ErrUnsupported)
	require.NotContains(t, err.Error(), "another writer")
}
