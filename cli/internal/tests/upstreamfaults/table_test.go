package upstreamfaults

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

const fixed = testbed.FixedUpstream

func TestTheTableNamesEveryTestAndRealPlaces(t *testing.T) {
	root, err := testbed.Root()
	require.NoError(t, err)
	matches := func(path, pattern string) (found []string) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			found = append(found, string(match[1]))
		}
		return found
	}
	var tests []string
	for _, folder := range []string{"cli", "e2e"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(root, folder), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, "_test.go") {
				tests = append(tests, matches(path, `(?m)^func TestUpstreamStill(\w+)`)...)
			}
			return err
		}))
	}
	table := filepath.Join(root, "docs/dev/upstream-faults.md")
	assert.ElementsMatch(t, tests, matches(table, "(?m)`…(\\w+)` \\|$"))
	for _, place := range matches(table, "`([a-z]+/[\\w/.-]+)`") {
		_, inCLI := os.Stat(filepath.Join(root, "cli/internal", place))
		_, inRoot := os.Stat(filepath.Join(root, place))
		assert.True(t, inCLI == nil || inRoot == nil, "%s is not there", place)
	}
}
