package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub/hubtest"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/rebase"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/watch"
)

var (
	newCommit  = strings.Repeat("b", 40)
	newArchive = strings.Repeat("d", 64)
)

func checksumsText(version string) string {
	text := strings.Repeat("e", 64) + "  pulumi-" + version + "-windows-x64.zip\r\n"
	for _, target := range platform.All() {
		text += fmt.Sprintf("%s *pulumi-%s-%s.tar.gz\r\n", newArchive, version, target)
	}
	return text
}

// onto returns the command for a rebase that needs no GitHub.
func onto(t *testing.T, version string) []string {
	path := filepath.Join(t.TempDir(), "checksums.txt")
	require.NoError(t, textfile.Write(path, []byte(checksumsText(version))))
	return []string{"rebase", version, "--commit", newCommit, "--checksums", path}
}

func TestRebaseRefreshesEverything(t *testing.T) {
	c := miniature(t)
	github := hubtest.New(t, rebase.UpstreamRepository)
	github.Tag(shifted, newCommit)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/pulumi-3.0.3-checksums.txt", r.URL.Path)
		fmt.Fprint(w, checksumsText(shifted))
	}))
	defer mirror.Close()
	c.env = append(c.env, "GITHUB_API_URL="+github.API)

	c.ok("rebase", "3.0.3", "--checksums", mirror.URL)
	assert.Equal(t, "v3.0.3+journaling.1 patched", c.says("bin/pulumi"))
	want := lock.Lock{
		Version: shifted, Revision: "1", Commit: newCommit, Archives: map[platform.Platform]string{},
		PkgSum: moduleSum(lock.PkgModule, shifted), SDKSum: moduleSum(lock.SDKModule, shifted),
	}
	for _, target := range platform.All() {
		want.Archives[target] = newArchive
	}
	assert.Equal(t, want, c.lock())
	assert.Equal(t, strings.NewReplacer("-9,7 +9,7", "-10,7 +10,7", "// three", "// 3").Replace(firstPatch), c.read("patches/first.patch"))
	assert.Equal(t, "go.mod\ngo.sum\npatches/first.patch\nupstream.lock", c.git(".", "diff", "--name-only"))
	assert.NoDirExists(t, c.path("build/rebase"))
	c.ok("deps")
	assert.Contains(t, c.ok("rebase", shifted).stderr, "already on")
}

func TestRebaseBackLowersDependencies(t *testing.T) {
	c := miniature(t)
	c.ok("prepare")
	c.ok(onto(t, older)...)
	assert.Contains(t, c.read("go.mod"), "example.com/dep v1.0.0")
	c.ok("deps")
}

func TestRebaseRepeatsUpstreamsReplacements(t *testing.T) {
	c := miniature(t)
	c.ok(onto(t, forked)...)
	assert.Contains(t, c.read("go.mod"), "replace example.com/dep => example.com/fork v1.0.0")
	c.ok("deps")
	c.ok(onto(t, pinned)...)
	assert.NotContains(t, c.read("go.mod"), "replace")
}

func TestRebaseSaysWhenTheReleasesGoIsTooOld(t *testing.T) {
	c := miniature(t)
	assert.NotContains(t, c.ok("rebase", shifted, "--check").stderr, project.GoVersionFile)
	c.write(project.GoVersionFile, "1.25.9\n")
	assert.Contains(t, c.ok(onto(t, shifted)...).stderr, "needs Go 1.26: raise "+project.GoVersionFile)
}

func TestRebaseConflict(t *testing.T) {
	const conflict, file = "first.patch conflicts in " + mainFile, rebase.MergeDir + "/" + mainFile
	c := miniature(t)
	c.refuses(conflict, onto(t, conflicting)...)
	assert.Empty(t, c.changes())
	c.refuses("a rebase is in progress", onto(t, shifted)...)
	c.ok("rebase", "--abort")
	c.refuses("no rebase is in progress", "rebase", "--continue")

	c.refuses(conflict, onto(t, conflicting)...)
	assert.Contains(t, c.read(file), "<<<<<<<")
	c.git(rebase.MergeDir, "add", mainFile)
	c.refuses(conflict, "rebase", "--continue")
	c.write(file, strings.Replace(mainText, `"stock"`, "name(), 2", 1))

	c.edit("patches/second.patch", "+right", "+better")
	c.refuses("has changed since the rebase began", "rebase", "--continue")
	c.write("patches/second.patch", secondPatch)
	c.ok("rebase", "--continue")
	assert.Equal(t, "v3.0.4+journaling.1 patched 2", c.says("bin/pulumi"))
	assert.Equal(t, strings.NewReplacer(`"stock"`, `"stock", 2`, "name()", "name(), 2").Replace(firstPatch), c.read("patches/first.patch"))
}

func TestRebaseThatMergesButDoesNotBuild(t *testing.T) {
	const file = rebase.MergeDir + "/" + mainFile
	for name, goOn := range map[string]func(c *checkout, advice result) result{
		"as advised":         func(c *checkout, advice result) result { return c.follow(advice) },
		"forgetting --amend": func(c *checkout, _ result) result { return c.follow(c.refuses("in no patch", "rebase", "--continue")) },
		"with a fixup": func(c *checkout, _ result) result {
			c.git(rebase.MergeDir, "commit", "--all", "--fixup", ":/Patch: first")
			return c.release("rebase", "--continue")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := miniature(t)
			advice := c.refuses("does not build on "+breaking, onto(t, breaking)...)
			assert.Regexp(t, "(?m)^"+file+`:12:\d+: undefined: name`, advice.stderr)
			assert.Contains(t, advice.stderr, "Edit "+file+", at line 12")
			assert.Empty(t, c.changes())
			assert.Contains(t, c.git(rebase.MergeDir, "log", "--format=%s", tree.BaseTag), breaking, "the docs' base is the new version")
			c.refuses(`has no patch "third.patch"`, "rebase", "--continue", "--amend", "third.patch")

			c.edit(file, "name()", "title()")
			r := goOn(c, advice)
			require.Zero(t, r.code, r.stderr)
			assert.Equal(t, "v3.0.5+journaling.1 patched", c.says("bin/pulumi"))
			assert.Equal(t, strings.Replace(firstPatch, "name()", "title()", 1), c.read("patches/first.patch"))
			assert.Equal(t, secondPatch, c.read("patches/second.patch"))
		})
	}
}

func TestAPatchThatIsAmendedToNothingIsDropped(t *testing.T) {
	c := miniature(t)
	advice := c.refuses("does not build on "+breaking, onto(t, breaking)...)
	c.git(rebase.MergeDir, "restore", "--source", tree.BaseTag, "cmd")
	r := c.follow(advice)
	require.Zero(t, r.code, r.stderr)
	assert.Contains(t, r.stderr, "Dropping first.patch")
	assert.Equal(t, "# In order.\nsecond.patch\n", c.read("patches/series"))
	assert.Equal(t, secondPatch, c.read("patches/second.patch"))
}

func TestRebaseSendsYouToTheCheckoutForOurOwnCode(t *testing.T) {
	c := miniature(t)
	c.write("cli/seam/seam.go", "package seam\n\nvar _ = absent\n")
	advice := c.refuses("in your checkout", onto(t, shifted)...)
	c.write("cli/seam/seam.go", "package seam\n")
	assert.Zero(t, c.follow(advice).code)
}

func TestRebaseReportsChangesToWhatIsWatched(t *testing.T) {
	c := miniature(t)
	r := c.ok("rebase", breaking, "--check", "--no-build")
	assert.Equal(t, "The series merges onto v3.0.5\n", r.stdout)
	assert.Contains(t, r.stderr, "  The name: check cli/seam\n    pkg/cmd/pulumi/main.go: name (gone), title (new)\n  The version: no change\n")
	assert.Contains(t, c.read(watch.DiffFile), "+func title() string")

	assert.Contains(t, c.ok("rebase", shifted, "--check", "--no-build").stderr, "The name: no change")
	assert.Empty(t, c.read(watch.DiffFile))

	c.write(watch.ListFile, "topic Output\nours cli\npkg cmd/ println(\n")
	assert.Contains(t, c.refuses("conflicts", "rebase", conflicting, "--check").stderr, "main.go: main\n")
	c.write(watch.ListFile, "pkg cmd/\n")
	c.refuses("line 1: write `topic TITLE`", "rebase", shifted, "--check")
}

func TestAllThatIsWatchedExists(t *testing.T) {
	t.Parallel()
	p := must(project.Find(".", io.Discard))
	upstream := watch.Upstream{Pkg: must(tree.Pinned(t.Context(), p, lock.PkgModule)).Dir, SDK: must(tree.Pinned(t.Context(), p, lock.SDKModule)).Dir}
	for _, topic := range must(watch.ReadList(p.Path(watch.ListFile))) {
		for _, path := range topic.Ours {
			_, err := os.Stat(p.Path(path))
			assert.NoError(t, err)
		}
		for _, spot := range topic.Spots {
			found := must(upstream.Declarations(spot))
			assert.NotEmpty(t, found, "%v", spot)
			for _, selector := range spot.Selectors {
				alone, matches := watch.Spot{Selectors: []string{selector}}, false
				for d, text := range found {
					matches = matches || alone.Selects(d.Name, text)
				}
				assert.True(t, matches, "%s has no %s", spot.Path, selector)
			}
		}
	}
}

func TestRebaseDropsWhatUpstreamTook(t *testing.T) {
	c := miniature(t)
	assert.Contains(t, c.ok(onto(t, absorbing)...).stderr, "Dropping second.patch")
	assert.Equal(t, "# In order.\nfirst.patch\n", c.read("patches/series"))
}

func TestRebaseAsksAboutADeletedFile(t *testing.T) {
	c := miniature(t)
	c.refuses("second.patch conflicts in notes.txt", onto(t, deleting)...)
	c.refuses("second.patch conflicts in notes.txt", "rebase", "--continue")
	c.git(rebase.MergeDir, "rm", "notes.txt")
	assert.Contains(t, c.ok("rebase", "--continue").stderr, "Dropping second.patch")
}

func TestRebaseCheckOnlyReports(t *testing.T) {
	c := miniature(t)
	assert.Equal(t, "The series merges and builds on v3.0.3\n", c.ok("rebase", shifted, "--check").stdout)
	c.refuses("first.patch conflicts in "+mainFile, "rebase", conflicting, "--check")
	c.refuses("does not build on "+breaking, "rebase", breaking, "--check")
	assert.Empty(t, c.changes())
	assert.NoDirExists(t, c.path("bin"))
	assert.NoDirExists(t, c.path("build/rebase-check"))
	c.refuses("no rebase is in progress", "rebase", "--abort")
	c.refuses("does not merge onto "+deleting, "rebase", "latest", "--check")
}

func TestRebaseRefusesBadInput(t *testing.T) {
	c := miniature(t)
	c.refuses("give either a version", "rebase")
	c.refuses(`"main" is not an upstream release`, "rebase", "main")
	c.refuses("give all 40", append(onto(t, shifted), "--commit", "bbbbbbb")...)
	c.refuses("has no SHA-256 for pulumi-v3.0.3-linux-x64.tar.gz", append([]string{"rebase", shifted}, onto(t, older)[2:]...)...)
	c.refuses("downloading "+lock.PkgModule+"@v3.9.9", onto(t, "v3.9.9")...)
	c.ok("prepare")
	c.write(tree.Dir+"/new", "edit")
	c.refuses("has edits that are not in patches/", onto(t, shifted)...)
	assert.Empty(t, c.changes())
	assert.NoDirExists(t, c.path("build/rebase"))
}
