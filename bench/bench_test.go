package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// The tests of this file run the built CLIs on tiny cases, and assert nothing about speed.

func TestMain(m *testing.M) {
	wrapIfAsked()
	os.Exit(m.Run())
}

func measure(t *testing.T, options options, cases ...benchCase) results {
	t.Helper()
	options.runs, options.progress = 1, io.Discard
	var known results
	require.NoError(t, measureAll(t.Context(), cases, options, known.add))
	return known
}

func TestContendersEndWithEqualStates(t *testing.T) {
	t.Parallel()
	known := measure(t, options{roles: allRoles},
		createCase(mainSuite, 3).chained().on(servers.S3, time.Millisecond),
		refreshCase(mainSuite, 2).on(servers.S3, time.Millisecond),
		recoverCase(3).on(servers.S3, time.Millisecond),
		resolveCase(2).on(servers.S3, time.Millisecond))
	require.Len(t, known, 8)
	for _, r := range known {
		for _, m := range []metric{seconds, requests, uploaded, memory} {
			assert.Positive(t, m.of(r), "%s of %s in %s", m.name, r.label, r.caseID)
		}
	}
	assert.NotEqual(t, known[0].digest, known[6].digest, "a chain has dependencies, and the other stack has none")
}

func TestOwnBackendIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	other := filepath.Join(dir, ".pulumi", "stacks", "journaling-bench", "prod.json")
	require.NoError(t, os.MkdirAll(filepath.Dir(other), 0o700))
	require.NoError(t, os.WriteFile(other, []byte("someone's stack"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".pulumi", "meta.yaml"), []byte("version: 1\n"), 0o600))

	cases, err := onOwnBackend([]benchCase{changeCase(mainSuite, 1, 2)})
	require.NoError(t, err)
	assert.Len(t, measure(t, options{roles: []string{upstreamRole, oursRole}, backendURL: "file://" + dir}, cases...), 2)

	var left []string
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		// The empty files that writers lock belong to the backend, and stay.
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), "lock-") {
			left = append(left, strings.TrimPrefix(path, dir))
		}
		return err
	}))
	assert.Equal(t, []string{"/.pulumi/meta.yaml", "/.pulumi/stacks/journaling-bench/prod.json"}, left)
}
