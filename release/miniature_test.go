package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/python"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/watch"
)

// This file makes a miniature of upstream and of the project: real Go modules under upstream's
// names, on a proxy of their own, that build in a fraction of a second.

const (
	repository = "example/pulumi-journaling"

	forked      = "v3.0.0" // replaces a dependency
	older       = "v3.0.1"
	pinned      = "v3.0.2"
	shifted     = "v3.0.3" // moves the patched lines, and raises a dependency
	conflicting = "v3.0.4" // rewrites the line that the first patch changes
	breaking    = "v3.0.5" // renames what the first patch calls
	absorbing   = "v3.0.6" // has the second patch's change
	deleting    = "v3.0.7" // lacks the second patch's file

	mainFile = "cmd/pulumi/main.go"
	mainText = `package main

import "github.com/pulumi/pulumi/sdk/v3/go/common/version"

import _ "example.com/dep"

// one
// two
// three

func main() {
	println(version.Version, "stock")
}

// four
// five
// six

func name() string { return "patched" }
`
	firstPatch = `Say that the CLI is patched

Tests tell the two builds apart by this.
# A line that git would take for a comment.

diff --git a/cmd/pulumi/main.go b/cmd/pulumi/main.go
--- a/cmd/pulumi/main.go
+++ b/cmd/pulumi/main.go
@@ -9,7 +9,7 @@ import _ "example.com/dep"
 // three
` + " \n" + ` func main() {
-	println(version.Version, "stock")
+	println(version.Version, name())
 }
` + " \n" + ` // four
diff --git a/cmd/pulumi/seam.go b/cmd/pulumi/seam.go
new file mode 100644
--- /dev/null
+++ b/cmd/pulumi/seam.go
@@ -0,0 +1,3 @@
+package main
+
+import _ "` + project.Module + `/cli/seam"
`
	secondPatch = `Correct the notes

They are wrong.

diff --git a/notes.txt b/notes.txt
--- a/notes.txt
+++ b/notes.txt
@@ -1 +1 @@
-wrong
+right
`
)

type texts = map[string]string

func proxyDir() string { return filepath.Join(scratch, "proxy") }

// publish adds a module to the proxy.
func publish(path, version, requirements string, files texts) {
	files["go.mod"] = "module " + path + "\n\ngo 1.26\n" + requirements
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(must(archive.Create(path + "@" + version + "/" + name)).Write([]byte(files[name])))
	}
	base := filepath.Join(proxyDir(), path, "@v")
	list, _ := os.ReadFile(filepath.Join(base, "list"))
	must(0, errors.Join(
		archive.Close(),
		textfile.Write(filepath.Join(base, version+".zip"), packed.Bytes()),
		textfile.Write(filepath.Join(base, version+".mod"), []byte(files["go.mod"])),
		textfile.Write(filepath.Join(base, version+".info"), fmt.Appendf(nil, `{"Version": %q}`, version)),
		textfile.Write(filepath.Join(base, "list"), append(list, version+"\n"...)),
	))
}

func moduleSum(path, version string) string {
	return must(dirhash.HashZip(filepath.Join(proxyDir(), path, "@v", version+".zip"), dirhash.Hash1))
}

func publishUpstream(version, dep string, changes texts) {
	publish(lock.SDKModule, version, "", texts{"go/common/version/version.go": "package version\n\nvar Version string\n"})
	files := texts{
		mainFile: mainText, "notes.txt": "wrong\n", "LICENSE": "upstream's licence\n", "go.sum": "\n",
		// Neither may change what is copied or exported.
		".gitattributes": "* text eol=crlf\n", "testdata/.gitignore": "*\n", "testdata/ignored file": "a\r\nb\n",
	}
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	publish(lock.PkgModule, version,
		fmt.Sprintf("require %s %s\nrequire example.com/dep %s\nreplace %[1]s => ../sdk\n", lock.SDKModule, version, dep), files)
}

var publishAll = sync.OnceFunc(func() {
	for _, version := range []string{"v1.0.0", "v1.1.0", "v1.2.0"} {
		publish("example.com/dep", version, "", texts{"dep.go": "package dep\n", "LICENSE.md": "the dependency's licence\n"})
	}
	publish("example.com/extra", "v1.0.0", "", texts{"extra.go": "package extra\n"})
	publish("github.com/pulumi/pulumi-yaml", "v1.0.0", "", texts{
		"cmd/pulumi-language-yaml/main.go": "package main\n\nfunc main() { println(\"yaml\") }\n",
	})
	publish("example.com/fork", "v1.0.0", "", texts{"dep.go": "package dep\n"})
	publishUpstream(forked, "v1.1.0\nreplace example.com/dep => example.com/fork v1.0.0", nil)
	publishUpstream(older, "v1.0.0", nil)
	publishUpstream(pinned, "v1.1.0", nil)
	publishUpstream(shifted, "v1.2.0", texts{mainFile: strings.Replace(mainText, "// three", "// 2.5\n// 3", 1)})
	publishUpstream(conflicting, "v1.1.0", texts{mainFile: strings.Replace(mainText, `"stock"`, `"stock", 2`, 1)})
	publishUpstream(breaking, "v1.1.0", texts{mainFile: strings.Replace(mainText, "func name", "func title", 1)})
	publishUpstream(absorbing, "v1.1.0", texts{"notes.txt": "right\n"})
	publishUpstream(deleting, "v1.1.0", texts{"notes.txt": ""})
})

// standInArchives writes what passes for upstream's archives into dir, and pins them in l.
func standInArchives(dir string, l *lock.Lock, change func(platform.Platform, bundle.Files)) {
	l.Archives = map[platform.Platform]string{}
	for _, target := range platform.All() {
		files := bundle.Files{"LICENSE": {Data: []byte("upstream's copy")}}
		for _, name := range []string{"", "-watch", "-language-dotnet", "-language-go", "-language-nodejs", "-language-python", "-language-yaml"} {
			files["pulumi"+name] = bundle.File{Data: []byte("a stand-in for " + target.String()), Executable: true}
		}
		if change != nil {
			change(target, files)
		}
		data := pack(files)
		must(0, textfile.Write(filepath.Join(dir, l.ArchiveName(target)), data))
		l.Archives[target] = fmt.Sprintf("%x", sha256.Sum256(data))
	}
}

func pack(files bundle.Files) []byte {
	var packed bytes.Buffer
	must(0, files.Write(&packed))
	return packed.Bytes()
}

// newMiniature makes a project on a published version, committed and tagged.
func newMiniature(t *testing.T, version string) *checkout {
	dir := must(os.MkdirTemp(scratch, "project-"))
	archives := filepath.Join(dir, "archives")
	c := &checkout{t: t, root: filepath.Join(dir, "checkout"), env: []string{
		"GOPROXY=file://" + proxyDir(), "GOSUMDB=off", "GONOPROXY=none", "GOMODCACHE=" + filepath.Join(scratch, "modules"),
		bundle.ArchiveVariable + "=" + archives,
	}}
	l := lock.Lock{
		Version: version, Revision: "3", Commit: strings.Repeat("a", 40),
		PkgSum: moduleSum(lock.PkgModule, version), SDKSum: moduleSum(lock.SDKModule, version),
	}
	standInArchives(archives, &l, nil)
	for name, text := range (texts{
		lock.FileName: string(l.Format()), ".gitignore": "/bin/\n/build/\n/dist/\n", "LICENSE": "our licence\n", "NOTICE": "our notice\n",
		"go.mod":                 fmt.Sprintf("module %s\n\ngo 1.26\n\ntool %s/cmd/pulumi\n\nrequire %[2]s %s\n", project.Module, lock.PkgModule, version),
		"tools/yaml-host/go.mod": "module host\n\ngo 1.26\n\ntool github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml\n",
		".gitattributes":         ours(".gitattributes"), project.GoVersionFile: testsGo(),
		watch.ListFile:     "topic The name\nours cli/seam\npkg cmd/pulumi/ name title\n\ntopic The version\nours cli\nsdk go/common/version/\n",
		"cli/seam/seam.go": "package seam\n", "release/dependency-exceptions.txt": "# none\n",
		"patches/series": "# In order.\nfirst.patch\nsecond.patch\n", "patches/first.patch": firstPatch, "patches/second.patch": secondPatch,
	}) {
		c.write(name, text)
	}
	c.goCommand(".", "mod", "tidy")
	c.goCommand("tools/yaml-host", "mod", "tidy")
	c.standInGoreleaser("go build -modfile=build/patched.mod")
	c.tool("venv/bin/python", fmt.Sprintf("%s=python exec '%s' \"$@\"", roleVariable, must(os.Executable())))
	c.git(".", "init", "--quiet")
	c.commit(".", "Start")
	c.git(".", "tag", l.CLIVersion())
	return c
}

// testsGo is the content of a version file that names the Go which runs these tests.
func testsGo() string { return strings.TrimPrefix(runtime.Version(), "go") + "\n" }

var shared struct {
	sync.Mutex
	origin *checkout
}

// miniature returns a fresh clone of the project on the pinned version.
func miniature(t *testing.T) *checkout {
	t.Parallel()
	shared.Lock()
	defer shared.Unlock()
	if shared.origin == nil {
		publishAll()
		shared.origin = newMiniature(t, pinned)
	}
	return shared.origin.clone(t)
}

func (c *checkout) goCommand(dir string, args ...string) {
	c.t.Helper()
	require.NoError(c.t, run.Go(c.path(dir)).With(c.env...).Run(c.t.Context(), args...))
}

func (c *checkout) tool(name, script string) {
	// A clone's tools are a link to those that it shares.
	if _, err := os.Readlink(c.path("build/tools")); err == nil {
		require.NoError(c.t, os.Remove(c.path("build/tools")))
	}
	c.write("build/tools/"+name, "#!/bin/sh\n"+script+"\n")
	require.NoError(c.t, os.Chmod(c.path("build/tools/"+name), 0o755))
}

// standInGoreleaser does what .goreleaser.yaml asks for. TestRoute runs the real program.
func (c *checkout) standInGoreleaser(build string) {
	c.tool("goreleaser/bin/goreleaser", build+` -ldflags="$CLI_LDFLAGS" -o build/goreleaser/pulumi `+lock.PkgModule+"/cmd/pulumi")
}

// standInPython answers `python -m build`. TestRoute runs the real program.
func standInPython(args []string) {
	if args[1] != "build" {
		return
	}
	manifest := must(os.ReadFile(os.Getenv("PULUMI_JOURNALING_MANIFEST")))
	for name, data := range pythonFiles(assets.For(must(lock.Read(lock.FileName))), manifest) {
		must(0, os.WriteFile(filepath.Join(args[len(args)-1], name), data, 0o644))
	}
}

// pythonFiles returns a wheel and an sdist that hold nothing but a manifest.
func pythonFiles(names assets.Names, manifest []byte) map[string][]byte {
	return pythonFilesAt(flate.DefaultCompression, names, manifest)
}

func pythonFilesAt(level int, names assets.Names, manifest []byte) map[string][]byte {
	var wheel, sdist bytes.Buffer
	zipFile := zip.NewWriter(&wheel)
	zipFile.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, level) })
	must(must(zipFile.Create(python.WheelMember)).Write(manifest))
	zipped := must(gzip.NewWriterLevel(&sdist, level))
	tarFile := tar.NewWriter(zipped)
	member := strings.TrimSuffix(names.Sdist, ".tar.gz") + "/" + python.SdistMember
	must(0, tarFile.WriteHeader(&tar.Header{Name: member, Size: int64(len(manifest))}))
	must(tarFile.Write(manifest))
	must(0, errors.Join(zipFile.Close(), tarFile.Close(), zipped.Close()))
	return map[string][]byte{names.Wheel: wheel.Bytes(), names.Sdist: sdist.Bytes()}
}
