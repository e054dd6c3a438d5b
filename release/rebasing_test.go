package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub/hubtest"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/rebase"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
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
	c := miniature(t)
	assert.Contains(t, c.refuses("does not build on "+breaking, onto(t, breaking)...).stderr, "undefined: name")
	assert.Empty(t, c.changes())
	c.edit(rebase.MergeDir+"/"+mainFile, "name()", "title()")
	c.refuses("commit these changes", "rebase", "--continue")
	c.git(rebase.MergeDir, "commit", "--all", "--amend", "--no-edit")
	c.ok("rebase", "--continue")
	assert.Equal(t, "v3.0.5+journaling.1 patched", c.says("bin/pulumi"))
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
