package main

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub/hubtest"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
)

func TestDraftRerunFinishesTheJob(t *testing.T) {
	r := newRelease(t)
	first, third := r.names.Bundles[0], r.names.Bundles[2]
	r.github.Before(func(request *http.Request) int {
		if request.URL.Query().Get("name") != third {
			return 0
		}
		r.github.PutUnfinished(r.tag, third)
		return http.StatusBadGateway
	})
	assert.NotContains(t, r.refuses("uploading "+third, "draft").stderr, hubtest.Token)
	r.refuses("missing asset", r.command("verify")...)

	r.github.Before(nil)
	r.github.Put(r.tag, first, flipped(r.files[first]))
	r.github.TakeWrites()
	r.ok("draft")
	assert.Equal(t, r.files, r.github.Assets(r.tag))
	assert.NotContains(t, r.github.TakeWrites(), "POST "+r.names.Bundles[1])
	r.ok("draft")
	assert.Empty(t, r.github.TakeWrites())
	assert.False(t, r.github.Public(r.tag))
}

func TestDraftRefusals(t *testing.T) {
	r := newRelease(t)
	r.refuses(`downloads from "`+repository+`", not other/fork`, "draft", "--repository", "other/fork")
	r.github.Tag(r.tag, strings.Repeat("f", 40))
	r.refuses("build them from the tag", "draft")
	r.github.Tag(r.tag, r.head())
	r.github.AddDraft(r.tag)
	r.github.AddDraft(r.tag)
	r.refuses("more than one release", "draft")
	untagged := hubtest.New(t, repository)
	r.env = append(r.env, "GITHUB_API_URL="+untagged.API)
	r.refuses("push the tag", "draft")
	assert.Empty(t, append(r.github.TakeWrites(), untagged.TakeWrites()...))
}

func TestPromote(t *testing.T) {
	r := newRelease(t)
	r.upload()
	r.ok(r.command("promote", "--dry-run")...)
	assert.Empty(t, r.github.TakeWrites())
	assert.Empty(t, r.changes())
	assert.NoDirExists(t, r.path("dist/pypi"))

	r.write("dist/pypi/old.whl", "")
	r.refuses(`holds "old.whl"`, r.command("promote")...)
	require.NoError(t, os.RemoveAll(r.path("dist/pypi")))

	r.github.Before(func(request *http.Request) int {
		return map[string]int{http.MethodPatch: http.StatusBadGateway}[request.Method]
	})
	r.refuses("run the same command again", r.command("promote")...)
	assert.NoDirExists(t, r.path("dist/pypi"), "the wheel must not go out before the release")
	r.github.Before(nil)

	for _, writes := range []int{1, 0} {
		require.NoError(t, os.RemoveAll(r.path("dist")))
		r.ok(r.command("promote")...)
		assert.True(t, r.github.Public(r.tag))
		assert.Len(t, r.github.TakeWrites(), writes)
		assert.Len(t, must(os.ReadDir(r.path("dist/pypi"))), 2)
		for _, name := range r.names.Python() {
			assert.Equal(t, string(r.files[name]), r.read("dist/pypi/"+name))
		}
		assert.Equal(t, string(r.files[r.names.Manifest]), r.read("checksums/3.0.2.post3.json"))
	}
	r.save()
	r.refuses("already published", "draft")
}

func TestPromoteRefusesChangesAfterVerification(t *testing.T) {
	const wheel = "pulumi_journaling-3.0.2.post3-py3-none-any.whl"
	for name, c := range map[string]struct {
		want   string
		change func(*candidate)
	}{
		"replaced": {`assets changed after verification: "` + wheel, func(r *candidate) { r.github.Put(r.tag, wheel, flipped(r.files[wheel])) }},
		"removed":  {`assets changed after verification: "` + wheel, func(r *candidate) { r.github.Remove(r.tag, wheel) }},
		"added":    {`assets changed after verification: "new"`, func(r *candidate) { r.github.Put(r.tag, "new", nil) }},
		"retagged": {"the tag moved after verification", func(r *candidate) { r.github.Tag(r.tag, strings.Repeat("f", 40)) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRelease(t)
			r.upload()
			var downloads atomic.Int64
			r.github.Before(func(request *http.Request) int {
				if strings.HasPrefix(request.URL.Path, "/blobs/") && downloads.Add(1) == int64(len(r.files)) {
					c.change(r)
				}
				return 0
			})
			assert.NotContains(t, r.refuses("nothing was published: "+c.want, r.command("promote")...).stdout, "FAILED")
			assert.False(t, r.github.Public(r.tag))
			assert.NoDirExists(t, r.path("dist/pypi"))
		})
	}
}

func TestPromoteWithholdsTheWheelAfterALastMomentChange(t *testing.T) {
	r := newRelease(t)
	r.upload()
	r.github.Before(func(request *http.Request) int {
		if request.Method == http.MethodPatch {
			r.github.Put(r.tag, r.names.Bundles[0], []byte("replaced"))
		}
		return 0
	})
	assert.Contains(t, r.refuses("Python files are withheld", r.command("promote")...).stderr, r.names.Bundles[0])
	assert.NoDirExists(t, r.path("dist/pypi"))
}

func TestPromotionRunsOnlyOnTheTag(t *testing.T) {
	r := newRelease(t)
	r.upload()
	r.env = append(r.env, "GITHUB_REF=refs/heads/main")
	r.refuses("with --ref "+r.tag, r.command("promote")...)
	r.env = append(r.env, "GITHUB_REF=refs/tags/"+r.tag)
	r.commit(".", "Move on")
	r.refuses("`git switch --detach "+r.tag+"`", r.command("promote")...)
	assert.Empty(t, r.github.TakeWrites())
	r.git(".", "switch", "--detach", r.tag)
	r.ok(r.command("promote")...)
}

func TestTheListOfReleasesMayLag(t *testing.T) {
	r := newRelease(t)
	r.github.AddDraft(r.tag)
	r.github.DeleteDraft(r.tag)
	r.ok("draft")
	r.ok("draft")
	r.ok(r.command("promote")...)
	r.refuses("already published", "draft")
	assert.True(t, r.github.Public(r.tag))
	assert.Len(t, r.github.TakeWrites(), 1+len(r.files)+1, "one draft, its files and one edit")
}

func TestTheLoopbackGitHubDropsATagThatAnEditLeavesOut(t *testing.T) {
	server := hubtest.New(t, repository)
	server.AddDraft("v1")
	client := must(hub.New(server.API, repository, hubtest.Token))
	draft := must(client.Find(t.Context(), "v1"))
	edit := must(http.NewRequest(http.MethodPatch, fmt.Sprintf("%s/repos/%s/releases/%d", server.API, repository, draft.ID),
		strings.NewReader(`{"draft": false}`)))
	edit.Header.Set("Authorization", "Bearer "+hubtest.Token)
	response, err := http.DefaultClient.Do(edit)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Regexp(t, "^untagged-", must(client.Get(t.Context(), draft.ID)).Tag)
}

func TestTheLastStepOfAReleaseWorksAsWritten(t *testing.T) {
	r := newRelease(t)
	r.upload()
	r.clone(t).ok(r.command("promote")...)
	r.git(".", "branch", "--move", "main")
	r.git(".", "remote", "set-url", "origin", "git@github.com:"+repository+".git")
	r.env = append(r.env, "GITHUB_REPOSITORY=", "GITHUB_TOKEN=")
	step := codeBlocks("docs/dev/releasing.md", "Record the release's manifest", "sh")[0]
	self := must(os.Executable())
	step = regexp.MustCompile(`v[\d.]+\+journaling\.\d+`).ReplaceAllLiteralString(step, r.tag)
	step = strings.ReplaceAll(step, "go run ./release promote",
		fmt.Sprintf("%s=release '%s' promote --trusted-root '%s'", roleVariable, self, r.sigstore.RootFile))
	shell := run.Git(r.root).With(r.env...).With("GITHUB_REF=", "GH_TOKEN=", "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@test.invalid")
	shell.Program = "sh"
	require.NoError(t, shell.Run(t.Context(), "-ec", step))
	assert.Equal(t, string(r.files[r.names.Manifest]), r.git(".", "show", "main:checksums/3.0.2.post3.json")+"\n")
}
