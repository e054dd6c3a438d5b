package main

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/compile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/smoke"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

var (
	route        = flag.Bool("route", false, "run TestRoute, which builds the real CLI")
	allPlatforms = flag.Bool("all-platforms", false, "in TestRoute, build every platform for real, twice")
)

// TestRoute releases the real project, with real tools, and installs the result. GitHub, Sigstore
// and upstream's archives are stand-ins. So are the other platforms' CLIs, without -all-platforms.
func TestRoute(t *testing.T) {
	if !*route {
		t.Skip("`make test-release-route` runs this") //nolint:forbidigo // `make test` runs that target.
	}
	source := must(project.Find(".", io.Discard))
	c := releasable(t, source)
	for _, target := range platform.All() {
		if target == host || *allPlatforms {
			start := time.Now()
			path := strings.TrimSpace(c.ok("bundle", "--platform", target.String()).stdout)
			t.Logf("%s: %s, bundle %.1f MB, CLI %.1f MB", target, time.Since(start).Round(time.Second),
				float64(must(os.Stat(path)).Size())/1e6, float64(len(must(bundle.Open(path))[bundle.CLIName].Data))/1e6)
		}
	}
	if !*allPlatforms {
		addMiniatureBundles(c)
	}
	c.ok("wheel")
	c.ok("smoke", "--wheel")
	r := newCandidate(c, c.builtAssets())
	c.write("dist/attestation.json", string(r.files[r.names.Attestation]))
	c.ok("draft", "--attestation", "dist/attestation.json")

	elsewhere := c.clone(t)
	if *allPlatforms {
		t.Log(elsewhere.ok(r.command("verify", "--rebuild")...).stdout)
	} else {
		for _, name := range r.names.Bundles {
			elsewhere.write(defaultAssets+"/"+name, string(r.files[name]))
		}
		elsewhere.ok("wheel")
		for _, name := range r.names.Python() {
			assert.True(t, elsewhere.read(defaultAssets+"/"+name) == string(r.files[name]), "%s differs in another folder", name)
		}
		elsewhere.ok(r.command("verify")...)
	}
	elsewhere.ok(r.command("promote")...)

	job := newJob(r)
	require.NoError(t, job.install())
	require.NoError(t, smoke.Deploy(t.Context(), source, filepath.Join(job.file("GITHUB_PATH"), "pulumi"), job.file("GITHUB_ENV")))

	_, found, _ := strings.Cut(must(newJob(r).installWithoutPython("echo found; command -v pulumi")), "found\n")
	require.NoError(t, smoke.Deploy(t.Context(), source, found, "PULUMI_DIY_BACKEND_JOURNALING=true"))

	venv := t.TempDir()
	python := run.Cmd{Program: source.Path("build/tools/venv/bin/python")}
	require.NoError(t, python.Run(t.Context(), "-m", "venv", "--without-pip", venv))
	// No index is asked: a YAML program needs no SDK, and certifi comes from the tools' environment.
	libraries := t.TempDir()
	certifi := must(python.Line(t.Context(), "-c", "import certifi; print(certifi.__path__[0])"))
	require.NoError(t, os.CopyFS(filepath.Join(libraries, "certifi"), os.DirFS(certifi)))
	require.NoError(t, python.Run(t.Context(), "-m", "pip", "--python", filepath.Join(venv, "bin/python"), "install",
		"--no-index", "--no-deps", "--disable-pip-version-check", elsewhere.path("dist/pypi/"+r.names.Wheel)))
	require.NoError(t, smoke.Deploy(t.Context(), source, filepath.Join(venv, "bin/pulumi"),
		"PULUMI_JOURNALING_MIRROR="+r.github.Downloads(r.tag), "PULUMI_JOURNALING_CACHE="+t.TempDir(), "PYTHONPATH="+libraries))
}

// releasable commits and tags a copy of the working tree, pinned to stand-in archives with a real YAML host.
func releasable(t *testing.T, source *project.Project) *checkout {
	c := &checkout{t: t, root: t.TempDir()}
	names := must(source.Git().Output(t.Context(), "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ":!checksums"))
	for name := range strings.SplitSeq(names, "\x00") {
		if info, err := os.Stat(source.Path(name)); err == nil && !info.IsDir() {
			require.NoError(t, textfile.Copy(source.Path(name), c.path(name)))
		}
	}
	require.NoError(t, os.Mkdir(c.path("build"), 0o755))
	require.NoError(t, os.Symlink(source.Path("build/tools"), c.path("build/tools")))
	require.NoError(t, compile.YAMLHost(t.Context(), source, source.Path("bin")))
	c.write(project.GoVersionFile, testsGo())
	c.git(".", "init", "--quiet")
	c.pinArchives(func(target platform.Platform, files bundle.Files) {
		if target == host {
			files[compile.YAMLHostName] = bundle.File{Data: must(os.ReadFile(source.Path("bin", compile.YAMLHostName))), Executable: true}
		}
	})
	c.git(".", "tag", source.Lock.CLIVersion())
	return c
}

// addMiniatureBundles fills in the other platforms with tiny CLIs of the same version.
func addMiniatureBundles(c *checkout) {
	l := c.lock()
	publishAll()
	publishUpstream(l.Version, "v1.1.0", nil)
	tiny := newMiniature(c.t, l.Version)
	tiny.edit(lock.FileName, "revision 3", "revision "+l.Revision)
	tiny.commit(".", "Take the real revision")
	real := must(must(bundle.Open(c.path(defaultAssets + "/" + bundle.Name(l, host)))).Record())
	for _, target := range platform.All() {
		if target != host {
			files, _ := opened(c.t, tiny.ok("bundle", "--platform", target.String()))
			editRecord(func(r *bundle.Record) { *r = real; r.Platform = target.String() })(files)
			c.write(defaultAssets+"/"+bundle.Name(l, target), string(pack(files)))
		}
	}
}
