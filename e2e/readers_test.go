package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestReadersSeeTheLastCleanStateAndWriteNothing(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, unfinished)

	preview := s.succeed(ours, "preview").Output()
	assert.Contains(t, preview, "warning: "+s.FullName()+" has an unfinished update")
	assert.Contains(t, preview, "3 to create")
	assert.Contains(t, s.succeed(ours, "destroy", "--preview-only", "--yes=false", "--skip-preview=false").Output(), "3 to delete")
	assert.Equal(t, "r0-1\n", s.succeed(ours, "stack", "output", "first").Stdout)
	assert.Equal(t, []struct{ ResourceCount int }{{4}},
		parseJSON[[]struct{ ResourceCount int }](t, s.succeed(ours, "stack", "ls", "--json").Stdout))

	assert.Contains(t, s.succeed(ours, "stack", "export").Stderr, "what a recovery would give now")
	assert.Empty(t, tap.takeWrites())
}

func TestAStackReferenceDoesNotRecoverItsTarget(t *testing.T) {
	t.Parallel()
	target := stage(t, servers.Files, unfinished)
	before := target.contents("")
	reader := newStackOn(t, target.backend, testbed.StackOptions{Project: "reader"})
	reader.file("Pulumi.yaml", []byte(`name: reader
runtime: yaml
resources:
  target:
    type: pulumi:pulumi:StackReference
    properties: {name: `+target.FullName()+`}
outputs:
  borrowed: ${target.outputs["first"]}
`))
	// The flag in front keeps the testbed from supplying a program.
	assert.Contains(t, reader.succeed(ours, "--non-interactive", "up", "--yes").Stdout, `borrowed: "r0-1"`)
	assert.Subset(t, target.contents(""), before)
	assert.True(t, target.checkpoint().IsGuarded())
}

func TestWhatUpstreamDoesToAnUnfinishedStack(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)
	before := s.contents("")
	for _, args := range [][]string{{"stack", "ls"}, {"stack", "output"}, {"stack", "rm", "--yes", "--force"}} {
		assert.Contains(t, s.fail(upstream, args...).Output(), "unfinished-journal-v1", args)
	}
	assert.Equal(t, before, s.contents(""))

	s.succeed(upstream, "stack", "import", "--file", s.file("empty.json", []byte(`{"version":3,"deployment":{}}`)))
	assert.Contains(t, s.succeed(ours, "refresh").Output(), "They were moved to .pulumi/backups/project/dev/journal-")
	assert.NotEmpty(t, s.keys(".pulumi/backups/project/dev/journal-"))
}

func TestAReaderNeedsNoRightToList(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, unfinished)
	var refused atomic.Int64
	tap.refuse(func(r *http.Request) bool { return r.URL.Query().Has("list-type") && refused.Add(1) > 0 }, http.StatusForbidden, "AccessDenied")
	assert.Equal(t, "r0-1\n", s.succeed(ours, "stack", "output", "first").Stdout)
	assert.EqualValues(t, 2, refused.Load(), "one is upstream's look for legacy stacks, and one is for this stack")
	assert.Len(t, slices.DeleteFunc(tap.take(), func(r tapped) bool { return !strings.Contains(r.path, s.CheckpointKey()) }), 1)

	export := s.succeed(ours, "stack", "export")
	assert.Contains(t, export.Stderr, "lacks its changes")
	assert.Contains(t, export.Stdout, "r1-1")
}
