package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

const patchedMain = tree.Dir + "/" + mainFile

func TestBuild(t *testing.T) {
	c := miniature(t)
	assert.Empty(t, c.ok("build").stdout)
	assert.Equal(t, "v3.0.2+journaling.3 patched", c.says("bin/pulumi"))
	assert.Equal(t, "yaml", c.says("bin/pulumi-language-yaml"))
	assert.Equal(t, "a\r\nb\n", c.read(tree.Dir+"/testdata/ignored file"))
	assert.Empty(t, c.changes())

	linked := must(os.Stat(c.path("bin/pulumi")))
	assert.NotContains(t, c.ok("build").stderr, "Applying")
	assert.True(t, os.SameFile(linked, must(os.Stat(c.path("bin/pulumi")))), "the CLI was linked again")

	c.edit(patchedMain, `"patched"`, `"edited"`)
	assert.Contains(t, c.ok("build").stderr, "this build includes them")
	assert.Equal(t, "v3.0.2+journaling.3 edited", c.says("bin/pulumi"))

	c.ok("build", "--stock")
	assert.Equal(t, "v3.0.2 stock", c.says("build/stock/pulumi"))
	assert.FileExists(t, c.path("build/stock/pulumi-language-yaml"))
}

func TestACloneThatConvertsLineEndingsBuilds(t *testing.T) {
	c := miniature(t).clone(t, "--config", "core.autocrlf=true")
	assert.Equal(t, firstPatch, c.read("patches/first.patch"))
	// So does a copy that something else has converted.
	c.write("patches/first.patch", strings.ReplaceAll(firstPatch, "\n", "\r\n"))
	c.ok("build")
	assert.Equal(t, "v3.0.2+journaling.3 patched", c.says("bin/pulumi"))
}

func TestPrepareFollowsTheSeries(t *testing.T) {
	c := miniature(t)
	c.ok("prepare")
	assert.Equal(t, "right\n", c.read(tree.Dir+"/notes.txt"))
	require.NoError(t, os.RemoveAll(c.path("patches")))
	c.ok("prepare")
	assert.Equal(t, mainText, c.read(patchedMain))
	assert.NoFileExists(t, c.path(tree.Dir+"/cmd/pulumi/seam.go"))
}

func TestRejectedHunkLeavesNoHalfPatchedTree(t *testing.T) {
	c := miniature(t)
	c.edit("patches/second.patch", "-wrong", "-other")
	assert.Contains(t, c.refuses("patches/second.patch does not apply", "prepare").stderr, "notes.txt")
	assert.NoDirExists(t, c.path(tree.Dir))

	c.write("patches/second.patch", secondPatch)
	c.ok("prepare")
	before := c.read(patchedMain)
	// patch(1) would take this with a fuzz of 1.
	c.edit("patches/first.patch", " // three", " // 3")
	assert.Contains(t, c.refuses("patches/first.patch does not apply", "prepare").stderr, mainFile)
	assert.Equal(t, before, c.read(patchedMain))
}

func TestPrepareHoldsTheModulesToTheLock(t *testing.T) {
	c := miniature(t)
	sum, other := c.lock().PkgSum, moduleSum(lock.PkgModule, shifted)
	c.edit(lock.FileName, sum, other)
	c.refuses("go.sum does not give "+lock.PkgModule, "prepare")
	c.edit(lock.FileName, "version "+pinned, "version "+shifted)
	c.refuses("go.mod does not require "+lock.PkgModule+" "+shifted, "prepare")
	c.git(".", "checkout", ".")

	// The go command trusts what it recorded about an archive that is already in its cache.
	cache := must(os.MkdirTemp(scratch, "modules-"))
	c.env = append(c.env, "GOMODCACHE="+cache)
	c.goCommand(".", "mod", "download", lock.PkgModule)
	cached := filepath.Join(cache, "cache/download", lock.PkgModule, "@v", pinned+".zip")
	require.NoError(t, os.WriteFile(cached, must(os.ReadFile(filepath.Join(proxyDir(), lock.PkgModule, "@v", shifted+".zip"))), 0o644))
	c.refuses(cached+" hashes to "+other, "prepare")
	assert.NoDirExists(t, c.path(tree.Dir))
}

func TestUnexportedEditsAreNeverOverwritten(t *testing.T) {
	for name, edit := range map[string]func(*checkout){
		"changed file": func(c *checkout) { c.write(patchedMain, "edited") },
		"new file":     func(c *checkout) { c.write(tree.Dir+"/new.go", "edited") },
		"ignored file": func(c *checkout) { c.write(tree.Dir+"/testdata/new", "edited") },
		"crashed git":  func(c *checkout) { c.write(patchedMain, "half"); c.write(tree.Dir+"/.git/index.lock", "") },
		"commit":       func(c *checkout) { c.write(patchedMain, "edited"); c.commit(tree.Dir, "Edit") },
		"stash":        func(c *checkout) { c.write(patchedMain, "edited"); c.git(tree.Dir, "stash") },
		"not our copy": func(c *checkout) { require.NoError(c.t, os.RemoveAll(c.path(tree.Dir+"/.git"))) },
	} {
		t.Run(name, func(t *testing.T) {
			c := miniature(t)
			c.ok("prepare")
			edit(c)
			c.edit("patches/second.patch", "+right", "+better")
			c.refuses("has edits that are not in patches/", "prepare")
			assert.Equal(t, "right\n", c.read(tree.Dir+"/notes.txt"))
			c.ok("prepare", "--discard-edits")
			assert.Equal(t, "better\n", c.read(tree.Dir+"/notes.txt"))
			assert.NotContains(t, c.ok("build").stderr, "warning")
		})
	}
}

func TestExportIsByteStable(t *testing.T) {
	c := miniature(t)
	settings := filepath.Join(t.TempDir(), ".gitconfig")
	require.NoError(t, os.WriteFile(settings, []byte("[diff]\nsuppressBlankEmpty = true\n[core]\nautocrlf = true\n"), 0o644))
	c.env = append(c.env, "GIT_CONFIG_GLOBAL="+settings, "GIT_DIR="+c.path(".git"))
	c.ok("prepare")
	c.ok("patches", "export")
	assert.Empty(t, c.changes())

	c.git(tree.Dir, "reset", "--hard", "HEAD^")
	c.write(tree.Dir+"/new.txt", "no final newline")
	c.refuses("commit these changes", "patches", "export")
	c.commit(tree.Dir, "Add a file")
	c.refuses("add-a-file.patch does not say why it exists", "patches", "export")
	c.git(tree.Dir, "commit", "--amend", "--message", "Add a file\n\nIt is needed.")
	c.ok("patches", "export")
	assert.Equal(t, "first.patch: Say that the CLI is patched\nadd-a-file.patch: Add a file\n", c.ok("patches").stdout)
	assert.Equal(t, "# In order.\nfirst.patch\nadd-a-file.patch\n", c.read("patches/series"))
	assert.Equal(t, firstPatch, c.read("patches/first.patch"))
	assert.NoFileExists(t, c.path("patches/second.patch"))
	assert.Empty(t, c.ok("prepare").stderr)

	c.commit(".", "Export")
	elsewhere := c.clone(t)
	elsewhere.ok("prepare")
	elsewhere.ok("patches", "export")
	assert.Empty(t, elsewhere.changes())
	assert.Equal(t, "no final newline", elsewhere.read(tree.Dir+"/new.txt"))
}

func TestExportRefusals(t *testing.T) {
	c := miniature(t)
	c.refuses("nothing to export", "patches", "export")
	c.ok("prepare")
	for want, commit := range map[string]struct{ text, message string }{
		"it is a fixup":           {"text\n", "fixup! Correct the notes"},
		"cannot carry a binary":   {"\x00", "Add\n\nWhy."},
		"are named second.patch":  {"text\n", "Add\n\nWhy.\n\nPatch: second.patch"},
		`"../x" cannot name a pa`: {"text\n", "Add\n\nWhy.\n\nPatch: ../x"},
	} {
		c.write(tree.Dir+"/new", commit.text)
		c.commit(tree.Dir, commit.message)
		c.refuses(want, "patches", "export")
		assert.Empty(t, c.changes())
		c.git(tree.Dir, "reset", "--hard", "HEAD^")
	}
	c.edit("patches/second.patch", "+right", "+better")
	c.refuses("patches/ has changed", "patches", "export")
	c.ok("patches", "export", "--force")
	assert.Empty(t, c.changes())
}

func TestQuiltAndTheToolAgree(t *testing.T) {
	_, err := exec.LookPath("quilt")
	require.NoError(t, err, "run `make quilt`")
	c := miniature(t)
	c.ok("prepare")
	c.git(".", "clone", "--quiet", "--no-checkout", tree.Dir, "build/quilt")
	c.write("build/quilt/.git/info/attributes", "* -text !eol\n")
	c.git("build/quilt", "checkout", "--quiet", tree.BaseTag)
	quilt := func(args ...string) {
		cmd := run.Cmd{Program: "quilt", Dir: c.path("build/quilt")}.With("QUILT_PATCHES=../../patches")
		out, err := cmd.Output(t.Context(), append([]string{"--quiltrc=-"}, args...)...)
		require.NoError(t, err, out)
		require.NotContains(t, out, "offset")
	}
	quilt("push", "-a", "--fuzz=0")
	for _, name := range []string{mainFile, "cmd/pulumi/seam.go", "notes.txt"} {
		assert.Equal(t, c.read(tree.Dir+"/"+name), c.read("build/quilt/"+name))
	}
	c.write("build/quilt/notes.txt", "from quilt\n")
	quilt("refresh")
	c.ok("prepare")
	assert.Equal(t, "from quilt\n", c.read(tree.Dir+"/notes.txt"))
	c.ok("patches", "export")
	assert.Equal(t, strings.Replace(secondPatch, "+right", "+from quilt", 1), c.read("patches/second.patch"))
}

func TestDependencyCheck(t *testing.T) {
	const exceptions = "release/dependency-exceptions.txt"
	c := miniature(t)
	assert.Equal(t, "2 of 2 linked modules are as upstream pins them\n", c.ok("deps").stdout)

	c.write("cli/seam/seam_darwin.go", "package seam\n\nimport _ \"example.com/extra\"\n")
	c.goCommand(".", "get", "example.com/dep@v1.2.0", "example.com/extra")
	r := c.refuses("example.com/dep v1.2.0, where upstream pins v1.1.0", "deps")
	assert.Contains(t, r.stderr, "example.com/extra v1.0.0, which upstream does not use")

	c.write(exceptions, "example.com/dep\n")
	c.refuses("give the reason after example.com/dep", "deps")
	c.write(exceptions, "example.com/dep It has a fix.\nexample.com/extra Ours.\nexample.com/gone Once ours.\n")
	assert.Contains(t, c.refuses("example.com/gone needs no exception", "deps").stdout, "It has a fix.")
	c.edit(exceptions, "example.com/gone", "#")
	c.ok("deps")
}
