// Package storetest is the conformance suite that every store passes.
package storetest

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// Run checks a store against the contract of store.Store. open returns an empty store for each case; Run closes it.
// Copy may return ErrUnsupported, since the reliable layer then copies for it.
func Run(t *testing.T, open func(t *testing.T) store.Store) { RunWithRounds(t, rounds, open) }

// RunWithRounds is Run with a given number of rounds in each race, for a server that is slow to decide them.
func RunWithRounds(t *testing.T, raceRounds int, open func(t *testing.T) store.Store) {
	type testCase struct {
		name string
		run  func(*testing.T, store.Store)
	}
	cases := []testCase{
		{"AbsentKey", absentKey},
		{"Create", create},
		{"Replace", replace},
		{"Put", put},
		{"BytesAreOpaque", bytesAreOpaque},
		{"Copy", copyObject},
		{"Delete", deleteKeys},
		{"DeleteVersion", deleteVersion},
		{"Cancellation", cancellation},
		{"LargeObject", largeObject},
		{"ReadFront", readFront},
		{"Names", names},
		{"SimilarPrefixes", similarPrefixes},
		{"List", list},
		{"ManyKeys", manyKeys},
		{"RacingCreators", func(t *testing.T, s store.Store) { racingCreators(t, s, raceRounds) }},
		{"RacingReplacers", func(t *testing.T, s store.Store) { racingReplacers(t, s, raceRounds) }},
		{"ReadsAreAtomic", readsAreAtomic},
		{"LostReplies", lostReplies},
	}
	probe := open(t)
	if probe.Streams() != nil {
		cases = append(cases,
			testCase{"StreamAppend", streamAppend},
			testCase{"StreamSeal", streamSeal},
			testCase{"StreamDelete", streamDelete},
			testCase{"StreamSealRacesAppend", streamSealRacesAppend},
			testCase{"RacingStreamStarts", racingStreamStarts})
	}
	require.NoError(t, probe.Close())
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := open(t)
			defer func() { require.NoError(t, s.Close()) }()
			c.run(t, s)
		})
	}
}

func mustCreate(t *testing.T, s store.Store, key, data string) store.Version {
	t.Helper()
	version, err := s.Create(t.Context(), key, []byte(data))
	require.NoError(t, err, key)
	require.NotEmpty(t, version)
	return version
}

// requireHolds checks a key's bytes and returns its version.
func requireHolds(t *testing.T, s store.Store, key, want string) store.Version {
	t.Helper()
	object, err := s.Read(t.Context(), key)
	require.NoError(t, err, key)
	require.True(t, bytes.Equal([]byte(want), object.Data),
		"%s holds %d bytes %.40q, want %d bytes %.40q", key, len(object.Data), object.Data, len(want), want)
	return object.Version
}

func requireAbsent(t *testing.T, s store.Store, key string) {
	t.Helper()
	_, err := s.Read(t.Context(), key)
	require.ErrorIs(t, err, store.ErrNotFound, key)
	_, err = store.Stat(t.Context(), s, key)
	require.ErrorIs(t, err, store.ErrNotFound, key)
}

// ListKeys returns the keys of a listing.
func ListKeys(t *testing.T, s store.Store, prefix string, depth store.Depth) []string {
	t.Helper()
	entries, err := s.List(t.Context(), prefix, depth)
	require.NoError(t, err)
	var keys []string
	for _, entry := range entries {
		keys = append(keys, entry.Key)
	}
	return keys
}

// soleWinner returns the index of the one nil error, and requires all the others to be conflicts.
func soleWinner(t *testing.T, results []error) int {
	t.Helper()
	var winners []int
	for i, err := range results {
		if !errors.Is(err, store.ErrConflict) {
			require.NoError(t, err)
			winners = append(winners, i)
		}
	}
	require.Len(t, winners, 1)
	return winners[0]
}
