package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var readingCommands = [][]string{{"stack", "ls", "--json"}, {"stack", "output", "--json", "--show-secrets"}, {"stack", "export"}}

// deployLarge makes a state of 2 MB, of which compression leaves over a third.
func (s *stack) deployLarge(cli testbed.CLI, colour string) {
	s.t.Helper()
	s.Program = testbed.Program{
		Resources: testbed.Resources(10, nil),
		Outputs:   testbed.Values{"colour": colour, "token": testbed.Secret("<hidden>")},
	}
	for i, resource := range s.Program.Resources {
		resource.Inputs["payload"] = testbed.Payload(100_000, uint64(i))
	}
	s.succeed(cli, "up")
}

func (s *stack) assertReadsAsUpstreamDoes(after string) {
	s.t.Helper()
	for _, args := range readingCommands {
		assert.True(s.t, s.succeed(upstream, args...).Stdout == s.succeed(ours, args...).Stdout, "%v differs after %s", args, after)
	}
}

type countingReply struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (c countingReply) Write(data []byte) (int, error) {
	c.bytes.Add(int64(len(data)))
	return c.ResponseWriter.Write(data)
}

func TestListingsAndOutputsLeaveMostOfACheckpointUnread(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{
		"plain": ours, "gzip": ours.With("PULUMI_DIY_BACKEND_GZIP=true"), "zstd": ours.With("PULUMI_DIY_BACKEND_ZSTD=true"),
	}, func(t *testing.T, cli testbed.CLI) {
		backend, tap := newTappedBackend(t)
		s := newStackOn(t, backend, testbed.StackOptions{})
		s.deployLarge(cli, "green")
		s.assertReadsAsUpstreamDoes("our update")
		s.succeed(cli, "state", "protect", urnOf("r1"), "--yes")

		var downloaded atomic.Int64
		tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			store.ServeHTTP(countingReply{w, &downloaded}, r)
		})
		for want, args := range map[string][]string{
			`"resourceCount": 12`: {"stack", "ls", "--json"},
			"dev: clean":          {"state", "journal", "status", "--all"},
			"green":               {"stack", "output", "colour"},
		} {
			assert.Contains(t, s.succeed(cli, args...).Stdout, want)
			assert.Less(t, downloaded.Swap(0), int64(200_000), args)
		}

		reader := newStackOn(t, backend, testbed.StackOptions{Project: "reader"})
		reader.Program.References = []string{s.FullName()}
		assert.Equal(t, "green", reader.succeed(ours, "preview").Referred[0]["colour"])
		assert.Less(t, downloaded.Load(), int64(200_000))
	})
}

func TestASummaryNeverOutlivesItsCheckpoint(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]servers.Kind{
		"files": servers.Files, "s3": servers.S3, "gcs": servers.GCS, "azure": servers.Azure, "postgres": servers.Postgres,
	}, func(t *testing.T, kind servers.Kind) {
		s := newStack(t, kind)
		s.deployLarge(ours, "green")
		key, summary := s.CheckpointKey(), s.CheckpointKey()+".summary"
		assert.Equal(t, "green\n", s.succeed(ours, "stack", "output", "colour").Stdout)

		// This keeps the length, leaves the front as it is, and makes the last two resources one.
		text := string(s.object(key))
		at := strings.LastIndex(text, `},{"urn"`)
		s.put(key, []byte(text[:at]+" , "+text[at+3:]))
		assert.Contains(t, s.succeed(ours, "stack", "ls", "--json").Stdout, `"resourceCount": 11`)

		// A later field overrides an earlier one, so here the front alone would mislead.
		const ending = `,"resources":[]}}}`
		at = strings.LastIndex(text, `"payload":"`) + len(`"payload":"`)
		s.put(key, []byte(text[:at]+text[at+len(ending)-3:len(text)-3]+ending))
		require.Len(t, s.object(key), len(text))
		assert.Equal(t, "{}\n", s.succeed(ours, "stack", "output", "--json").Stdout)
		if kind != servers.S3 {
			return
		}

		s.put(key, []byte(text))
		s.rewrite(summary, `"resources":12`, `"resources":13`)
		s.assertReadsAsUpstreamDoes("damage to the summary")
		s.deployLarge(ours, "green")
		s.deployLarge(upstream.SkippingCheckpoints(), "amber")
		s.assertReadsAsUpstreamDoes("upstream's update")

		s.succeed(ours, "stack", "rm", "--yes", "--force")
		assert.Empty(t, s.keys(summary))
	})
}

func TestARoleNeedsNoRightToASummary(t *testing.T) {
	t.Parallel()
	backend, tap := newTappedBackend(t)
	s := newStackOn(t, backend, testbed.StackOptions{})
	s.deployLarge(ours, "green")
	tap.refuse(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, ".summary") }, http.StatusForbidden, "AccessDenied")
	s.deployLarge(ours, "amber")
	s.assertReadsAsUpstreamDoes("a refusal")
}

func TestOneForbiddenStackHidesNoOtherFromAListing(t *testing.T) {
	t.Parallel()
	backend, tap := newTappedBackend(t)
	s := stageOn(t, backend, killed)
	newStackOn(t, backend, testbed.StackOptions{Name: "open"})
	newStackOn(t, backend, testbed.StackOptions{Name: "shut"})
	tap.refuse(func(r *http.Request) bool { return strings.Contains(r.URL.Path+r.URL.RawQuery, "shut") }, http.StatusForbidden, "AccessDenied")

	listed := s.succeed(ours, "stack", "ls")
	assert.Regexp(t, "(?s)dev.*open.*shut", listed.Stdout)
	assert.Contains(t, listed.Stderr, "organization/project/shut cannot be read")
	assert.Regexp(t, "(?s)dev: interrupted.*open: clean.*shut: damaged", s.fail(ours, "state", "journal", "status", "--all").Stdout)
	pruned := s.fail(ours, "state", "prune", "--all", "--keep", "1", "--dry-run")
	assert.Regexp(t, "(?s)dev: 0 history.*open: 0 history", pruned.Stdout)
	assert.Contains(t, pruned.Stderr, "organization/project/shut cannot be read")
}

func TestOneForbiddenProjectHidesNoOtherInAFolder(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	newStackOn(t, s.backend, testbed.StackOptions{Project: "shut"})
	shut := filepath.Join(strings.TrimPrefix(s.backend.URL(), "file://"), ".pulumi/stacks/shut")
	require.NoError(t, os.Chmod(shut, 0))
	t.Cleanup(func() { assert.NoError(t, os.Chmod(shut, 0o700)) })
	ours, upstream := ours, upstream
	if os.Geteuid() == 0 {
		ours.Wrapper = []string{"setpriv", "--bounding-set=-dac_override,-dac_read_search"}
		upstream.Wrapper = ours.Wrapper
	}

	const warning = "the stacks of project shut cannot be listed"
	listed := s.succeed(ours, "stack", "ls", "--all", "--json")
	assert.Equal(t, s.succeed(upstream, "stack", "ls", "--all", "--json").Stdout, listed.Stdout)
	assert.Contains(t, listed.Stdout, `"resourceCount"`)
	assert.Contains(t, listed.Stderr, warning)
	for _, args := range [][]string{{"journal", "status"}, {"verify"}, {"prune", "--keep", "1", "--dry-run"}} {
		result := s.fail(ours, append(append([]string{"state"}, args...), "--all")...)
		assert.Contains(t, result.Stdout, s.FullName(), args)
		assert.Contains(t, result.Stderr, warning, args)
	}
}
