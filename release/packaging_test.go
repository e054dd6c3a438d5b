package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/series"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/tree"
)

var host = must(platform.Host())

// foreign is a platform other than this machine's.
var foreign = platform.Platform{OS: host.OS, Arch: map[string]string{"amd64": "arm64", "arm64": "amd64"}[host.Arch]}

// opened reads the bundle whose path is all that a command printed.
func opened(t *testing.T, r result) (bundle.Files, bundle.Record) {
	t.Helper()
	files, err := bundle.Open(strings.TrimSuffix(r.stdout, "\n"))
	require.NoError(t, err)
	return files, must(files.Record())
}

// pinArchives commits a lock that pins changed stand-ins, and returns their folder.
func (c *checkout) pinArchives(change func(platform.Platform, bundle.Files)) string {
	dir, l := c.t.TempDir(), c.lock()
	standInArchives(dir, &l, change)
	c.write(lock.FileName, string(l.Format()))
	c.commit(".", "Pin stand-in archives")
	c.env = append(c.env, bundle.ArchiveVariable+"="+dir)
	return dir
}

func TestBundleContents(t *testing.T) {
	c := miniature(t)
	r := c.ok("bundle", "--platform", host.OS+"/"+host.Arch)
	assert.Equal(t, c.path("dist/release/pulumi-journaling-3.0.2.post3-"+host.String()+".tar.gz\n"), r.stdout)
	files, record := opened(t, r)
	assert.Equal(t, []string{
		"LICENSE", "LICENSE.upstream", "NOTICE", "SOURCE.json", "THIRD-PARTY-LICENSES", "pulumi", "pulumi-language-dotnet",
		"pulumi-language-go", "pulumi-language-nodejs", "pulumi-language-python", "pulumi-language-yaml", "pulumi-watch",
	}, files.Names())
	assert.Equal(t, bundle.Record{
		Version: "v3.0.2+journaling.3", Commit: c.head(), UpstreamCommit: c.lock().Commit,
		SeriesSHA256: must(series.Read(c.path("patches"))).Hash(), GoVersion: runtime.Version(), Platform: host.String(),
	}, record)
	assert.Contains(t, string(files["THIRD-PARTY-LICENSES"].Data), "upstream's licence")
	assert.Contains(t, string(files["THIRD-PARTY-LICENSES"].Data), "the dependency's licence")
	require.NoError(t, files.Unpack(c.path("dist")))
	assert.Equal(t, "v3.0.2+journaling.3 patched", c.says("dist/pulumi"))

	// The miniature prints its version to standard error, where a real CLI must not.
	c.refuses(`pulumi version printed ""`, "smoke")
}

func TestBundleFromSource(t *testing.T) {
	c := miniature(t)
	archives := c.pinArchives(nil)
	mirror := httptest.NewServer(http.FileServer(http.Dir(archives)))
	defer mirror.Close()
	name := c.lock().ArchiveName(host)
	fromSource := func(source string) []string { return []string{"bundle", "--from-source", "--upstream-archive", source} }

	for _, source := range []string{filepath.Join(archives, name), mirror.URL, mirror.URL + "/" + name} {
		files, record := opened(t, c.ok(fromSource(source)...))
		assert.Contains(t, files, "pulumi-watch")
		assert.Empty(t, record.MissingHosts)
		assert.Equal(t, c.head(), record.Commit)
	}
	mismatch := c.refuses("wrong checksum", fromSource(filepath.Join(archives, c.lock().ArchiveName(foreign)))...)
	assert.Contains(t, mismatch.stderr, "/v3.0.2/pulumi-3.0.2-checksums.txt")

	r := c.refuses("HTTP 404", fromSource(strings.Replace(mirror.URL, "//", "//user:hunter2@", 1)+"/absent?token=hunter2")...)
	assert.NotContains(t, r.stderr, "hunter2")
	c.refuses("no such file", fromSource("downloads/"+name)...)

	c.write("NOTICE", "changed")
	r = c.ok(fromSource(bundle.NoArchive)...)
	files, record := opened(t, r)
	assert.Equal(t, []string{"bun", "dotnet", "go", "nodejs", "pcl", "python"}, record.MissingHosts)
	assert.Equal(t, c.head()+"-dirty", record.Commit)
	require.NoError(t, files.Unpack(c.path("dist")))
	assert.Equal(t, "yaml", c.says("dist/pulumi-language-yaml"))

	require.NoError(t, os.RemoveAll(c.path(".git")))
	_, record = opened(t, c.ok(fromSource(archives)...))
	assert.Equal(t, "unknown", record.Commit)
}

func TestReleaseBundleRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*checkout){
		"the CLI is unpatched": func(c *checkout) { c.standInGoreleaser("go build") },
		"wrong platform": func(c *checkout) {
			c.standInGoreleaser("GOARCH=" + foreign.Arch + " go build -modfile=" + tree.Modfile)
		},
		"does not carry the version": func(c *checkout) {
			c.standInGoreleaser(`CLI_LDFLAGS="${CLI_LDFLAGS}0"; go build -modfile=` + tree.Modfile)
		},
		"built without -tags=": func(c *checkout) { c.standInGoreleaser("go build -tags= -modfile=" + tree.Modfile) },
		"set GOTOOLCHAIN=go1.2.3": func(c *checkout) {
			c.write(project.GoVersionFile, "1.2.3\r\n")
			c.commit(".", "Change Go")
		},
		`the tag is "v3.0.2+journaling.4"`: func(c *checkout) { c.env = append(c.env, "GITHUB_REF=refs/tags/v3.0.2+journaling.4") },
		"language hosts are missing: python": func(c *checkout) {
			c.pinArchives(func(_ platform.Platform, files bundle.Files) { delete(files, "pulumi-language-python") })
		},
		"cannot get upstream's archive":  func(c *checkout) { require.NoError(c.t, os.RemoveAll(c.pinArchives(nil))) },
		"commit or remove these changes": func(c *checkout) { c.write("cli/seam/new.go", "package seam\n") },
		"has edits that are not in":      func(c *checkout) { c.ok("prepare"); c.edit(patchedMain, "one", "1") },
	} {
		t.Run(want, func(t *testing.T) {
			c := miniature(t)
			spoil(c)
			c.refuses(want, "bundle", "--platform", host.String())
			assert.NoDirExists(t, c.path("dist"))
		})
	}
}

func TestWheel(t *testing.T) {
	r := newRelease(t)
	require.NoError(t, os.Remove(r.path(defaultAssets+"/"+r.names.Bundles[2])))
	r.refuses(r.names.Bundles[2], "wheel")
	r.save()
	r.refuses("OWNER/NAME", "wheel", "--repository", "name")
	r.ok("wheel", "--repository", "https://github.com/other/fork")
	manifest := assets.Manifest{Repository: "other/fork", Tag: r.tag, Commit: r.head(), Bundles: map[string]assets.Digest{}}
	for _, name := range r.names.Bundles {
		manifest.Bundles[name] = must(assets.HashFile(r.path(defaultAssets + "/" + name)))
	}
	assert.Equal(t, string(manifest.Format()), r.read("checksums/3.0.2.post3.json"))

	r.git(".", "commit", "--allow-empty", "--message", "Move on")
	r.refuses("built from commit", "wheel")
	r.commit(".", "Record the checksums")
	r.refuses("this version is released", "wheel")
	r.refuses("built from commit", "wheel", "--rehearsal")
}

func TestARehearsalRecordsNothing(t *testing.T) {
	r := newRelease(t)
	r.ok("wheel", "--rehearsal")
	assert.Empty(t, r.changes())
}

func TestPreflight(t *testing.T) {
	c := miniature(t)
	for _, ref := range []string{"", "refs/heads/main", "refs/tags/v3.0.2+journaling.3"} {
		c.env = append(c.env, "GITHUB_REF="+ref)
		assert.Equal(t, "v3.0.2+journaling.3\n", c.ok("preflight").stdout)
	}
	c.env = append(c.env, "GITHUB_REF=refs/tags/v3.0.2+journaling.4", "GITHUB_REPOSITORY=")
	c.write(project.GoVersionFile, "1.2.3")
	r := c.refuses("upstream.lock at that commit makes v3.0.2+journaling.3", "preflight")
	for _, problem := range []string{"commit or remove", "GOTOOLCHAIN=go1.2.3", "OWNER/NAME"} {
		assert.Contains(t, r.stderr, problem)
	}
}

func TestTheSBOMListsWhatEachProgramLinks(t *testing.T) {
	r := newRelease(t)
	var bom cdx.BOM
	require.NoError(t, cdx.NewBOMDecoder(bytes.NewReader(r.files[r.names.SBOM]), cdx.BOMFileFormatJSON).Decode(&bom))
	parts := map[string][]string{}
	for _, d := range *bom.Dependencies {
		parts[d.Ref] = *d.Dependencies
	}
	assert.ElementsMatch(t, r.names.Bundles, parts[bom.Metadata.Component.BOMRef])
	for _, name := range r.names.Bundles {
		assert.Equal(t, []string{name + "/pulumi"}, parts[name])
		assert.Equal(t, []string{
			"pkg:golang/example.com/dep@v1.1.0", "pkg:golang/" + project.Module, "pkg:golang/" + lock.PkgModule + "@" + pinned,
			"pkg:golang/" + lock.SDKModule + "@" + pinned, "pkg:golang/stdlib@v" + strings.TrimSpace(testsGo()),
		}, parts[name+"/pulumi"])
	}
}
