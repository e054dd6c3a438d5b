package main

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/rebase"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/watch"
)

// These tests are of the real series.

func TestTheSeriesIsSmallAndStartsWithWhatCouldGoUpstream(t *testing.T) {
	t.Parallel()
	changed, seams := 0, false
	for _, patch := range must(must(project.Find(".", io.Discard)).Series()) {
		diff := strings.TrimPrefix(patch.Text, patch.Header())
		changed += len(regexp.MustCompile(`(?m)^[+-]`).FindAllString(diff, -1)) - 2*strings.Count(diff, "\ndiff --git ")
		upstreamable := strings.HasSuffix(patch.Header(), "it could go upstream as it is")
		assert.False(t, upstreamable && (seams || strings.Contains(diff, "seam")), "%s must come before the seams, and use none", patch.Name)
		seams = seams || !upstreamable
	}
	assert.Less(t, changed, 250)
}

func TestTheSeriesMergesOntoNeighbouringVersions(t *testing.T) {
	t.Parallel()
	source := must(project.Find(".", io.Discard))
	// In a copy, since a check uses build/.
	p := &project.Project{Root: t.TempDir(), Lock: source.Lock, Log: io.Discard}
	for _, name := range []string{"go.mod", "go.sum", watch.ListFile} {
		require.NoError(t, textfile.Copy(source.Path(name), p.Path(name)))
	}
	require.NoError(t, must(source.Series()).Write(p.Path("patches")))
	for _, version := range []string{"v3.274.1", "v3.277.0", "v3.280.0"} {
		assert.NoError(t, rebase.Check(t.Context(), p, version, false))
	}
}
