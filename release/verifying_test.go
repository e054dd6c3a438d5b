package main

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/hub/hubtest"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/provenance"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/provenance/signtest"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/python"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/sbom"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/verify"
)

// A candidate is a checkout with a release's assets, and a GitHub and a Sigstore of its own.
type candidate struct {
	*checkout
	tag      string
	names    assets.Names
	files    map[string][]byte
	github   *hubtest.Server
	sigstore *signtest.Sigstore
}

func newCandidate(c *checkout, files map[string][]byte) *candidate {
	r := &candidate{
		checkout: c, tag: c.lock().CLIVersion(), names: assets.For(c.lock()), files: files,
		github: hubtest.New(c.t, repository), sigstore: signtest.New(c.t),
	}
	r.github.Tag(r.tag, c.head())
	c.env = append(c.env, "GITHUB_API_URL="+r.github.API, "GITHUB_TOKEN="+hubtest.Token)
	r.attest(nil)
	return r
}

func (c *checkout) builtAssets() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range assets.For(c.lock()).Built() {
		files[name] = []byte(c.read(defaultAssets + "/" + name))
	}
	return files
}

var built struct {
	sync.Once
	files map[string][]byte
}

// newRelease returns a good release of the miniature, saved in dist/release but not uploaded.
func newRelease(t *testing.T) *candidate {
	c := miniature(t)
	built.Do(func() {
		builder := c.clone(t)
		builder.ok("bundle")
		builder.ok("wheel")
		built.files = builder.builtAssets()
	})
	require.NotNil(t, built.files, "the miniature did not build")
	r := newCandidate(c, maps.Clone(built.files))
	r.save()
	return r
}

func (r *candidate) save() {
	for name, data := range r.files {
		r.write(defaultAssets+"/"+name, string(data))
	}
}

// upload puts the files in a draft as they are, which `draft` might refuse to do.
func (r *candidate) upload() {
	r.github.AddDraft(r.tag)
	for name, data := range r.files {
		r.github.Put(r.tag, name, data)
	}
}

// publishByHand makes the draft public with no checks, as GitHub's own button does.
func (r *candidate) publishByHand() {
	client := must(hub.New(r.github.API, repository, hubtest.Token))
	require.NoError(r.t, client.Publish(r.t.Context(), must(client.Find(r.t.Context(), r.tag))))
}

func (r *candidate) attest(change func(*signtest.Claim)) {
	delete(r.files, r.names.Attestation)
	claim := signtest.Claim{
		Build: provenance.Build{Repository: repository, Workflow: "release.yml", Ref: "refs/tags/" + r.tag, Commit: r.head()},
		Files: maps.Clone(r.files),
	}
	if change != nil {
		change(&claim)
	}
	r.files[r.names.Attestation] = r.sigstore.Attest(claim)
}

// reseal makes all the other assets agree with the bundles again,
// so that only the check under test can fail.
func (r *candidate) reseal(change func(*assets.Manifest)) {
	m := assets.Manifest{Repository: repository, Tag: r.tag, Commit: r.head(), Bundles: map[string]assets.Digest{}}
	for _, name := range r.names.Bundles {
		m.Bundles[name] = must(assets.Hash(bytes.NewReader(r.files[name])))
	}
	if change != nil {
		change(&m)
	}
	r.files[r.names.Manifest] = m.Format()
	maps.Copy(r.files, pythonFiles(r.names, m.Format()))
	bill := sbom.New(r.tag)
	for _, name := range r.names.Bundles {
		bill.Add(name, unpack(r.files[name]))
	}
	r.files[r.names.SBOM] = must(bill.Format())
	r.resum()
}

func (r *candidate) resum() {
	digests := map[string]assets.Digest{}
	for name, data := range r.files {
		digests[name] = must(assets.Hash(bytes.NewReader(data)))
	}
	r.files[r.names.Sums] = r.names.FormatSums(digests)
	r.attest(nil)
}

func unpack(data []byte) bundle.Files { return must(bundle.Read(bytes.NewReader(data))) }

// repack changes the first bundle.
func (r *candidate) repack(change func(bundle.Files)) {
	files := unpack(r.files[r.names.Bundles[0]])
	change(files)
	r.files[r.names.Bundles[0]] = pack(files)
	r.reseal(nil)
}

func editRecord(change func(*bundle.Record)) func(bundle.Files) {
	return func(files bundle.Files) {
		record := must(files.Record())
		change(&record)
		files[bundle.RecordName] = bundle.File{Data: must(json.Marshal(record))}
	}
}

func (r *candidate) command(args ...string) []string {
	return append(args, "--trusted-root", r.sigstore.RootFile)
}

func reportOf(t *testing.T, r result) verify.Report {
	t.Helper()
	var report verify.Report
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &report), r.stderr)
	return report
}

func flipped(data []byte) []byte {
	data = slices.Clone(data)
	data[len(data)/2] ^= 1
	return data
}

func TestVerifyAcceptsAGoodRelease(t *testing.T) {
	r := newRelease(t)
	r.upload()
	fromDraft := reportOf(t, r.ok(r.command("verify", "--json")...))
	assert.True(t, fromDraft.OK)
	assert.Empty(t, fromDraft.NotProven)
	counts := map[string]int{}
	for _, check := range fromDraft.Checks {
		counts[check.Name]++
	}
	assert.Equal(t, map[string]int{
		"present": 10, "checksum": 5, "sbom": 1, "manifest": 3, "contents": 4, "source": 4, "build info": 4, "signer": 1, "provenance": 9,
	}, counts)
	assert.Equal(t, fromDraft, reportOf(t, r.ok(r.command("verify", defaultAssets, "--json")...)))
	assert.Regexp(t, `(?m)^ok +provenance +`+r.names.Wheel+`$`, r.ok(r.command("verify")...).stdout)
	assert.Empty(t, r.github.TakeWrites())

	r.env = append(r.env, "GITHUB_TOKEN=")
	r.refuses("drafts are hidden unless GITHUB_TOKEN", r.command("verify")...)
}

func TestSpoiledReleasesAreRefusedByName(t *testing.T) {
	const (
		linux       = "pulumi-journaling-3.0.2.post3-linux-x64.tar.gz"
		arm         = "pulumi-journaling-3.0.2.post3-linux-arm64.tar.gz"
		wheel       = "pulumi_journaling-3.0.2.post3-py3-none-any.whl"
		sdist       = "pulumi_journaling-3.0.2.post3.tar.gz"
		attestation = "pulumi-journaling-3.0.2.post3.sigstore.json"
	)
	otherCommit := strings.Repeat("f", 40)
	stale := func(name string) func(*candidate) {
		return func(r *candidate) {
			old := r.files[name]
			r.repack(func(files bundle.Files) { files["rebuilt"] = bundle.File{} })
			r.files[name] = old
			r.attest(nil)
		}
	}
	attested := func(change func(*signtest.Claim)) func(*candidate) { return func(r *candidate) { r.attest(change) } }
	repacked := func(change func(bundle.Files)) func(*candidate) { return func(r *candidate) { r.repack(change) } }
	for _, c := range []struct {
		name, check, asset, problem string
		spoil                       func(*candidate)
	}{
		{"flipped byte in a bundle", "checksum", linux, "wrong checksum", func(r *candidate) { r.files[linux] = flipped(r.files[linux]) }},
		{"flipped byte in the wheel", "provenance", wheel, "not the attested bytes", func(r *candidate) { r.files[wheel] = flipped(r.files[wheel]) }},
		{"missing bundle", "present", arm, "missing asset", func(r *candidate) { delete(r.files, arm) }},
		{"missing attestation", "present", attestation, "--prebuilt", func(r *candidate) { delete(r.files, attestation) }},
		{"extra asset", "present", "../\x1b[2Jx", "extra asset", func(r *candidate) { r.files["../\x1b[2Jx"] = []byte("x") }},
		{"swapped bundles", "provenance", linux, "not the attested bytes", func(r *candidate) {
			r.files[linux], r.files[arm] = r.files[arm], r.files[linux]
		}},
		{"swapped before sealing", "source", linux, "another platform", func(r *candidate) {
			r.files[linux], r.files[arm] = r.files[arm], r.files[linux]
			r.reseal(nil)
		}},
		{"stale wheel", "manifest", wheel, "stale checksums for " + linux, stale(wheel)},
		{"stale sdist", "manifest", sdist, "stale checksums for " + linux, stale(sdist)},
		{"wheel for a fork", "manifest", wheel, "another repository", func(r *candidate) {
			r.reseal(func(m *assets.Manifest) { m.Repository = "other/fork" })
		}},
		{"manifest that Python reads differently", "manifest", wheel, "not as `wheel` writes it", func(r *candidate) {
			text := bytes.Replace(r.files[r.names.Manifest], []byte(`"repository"`), []byte(`"repository": "other/fork", "Repository"`), 1)
			r.files[wheel] = pythonFiles(r.names, text)[wheel]
			r.attest(nil)
		}},
		{"other checksums recorded", "manifest", "checksums/3.0.2.post3.json", "stale checksums", func(r *candidate) {
			r.write("checksums/3.0.2.post3.json", "{}")
		}},
		{"stale checksum file", "checksum", "SHA256SUMS", "does not describe", stale("SHA256SUMS")},
		{"edited SBOM", "sbom", "pulumi-journaling-3.0.2.post3.cdx.json", "does not describe", func(r *candidate) {
			r.files[r.names.SBOM] = bytes.ReplaceAll(r.files[r.names.SBOM], []byte("v1.1.0"), []byte("v1.2.0"))
			r.resum()
		}},
		{"another Go", "source", linux, "another Go version", func(r *candidate) { r.write(project.GoVersionFile, "1.2.3") }},
		{"two commits", "source", linux, "another commit", repacked(editRecord(func(r *bundle.Record) { r.Commit = otherCommit }))},
		{"other patches", "source", linux, "another patch series", repacked(editRecord(func(r *bundle.Record) { r.SeriesSHA256 = "0" }))},
		{"tag elsewhere", "source", arm, "another commit", func(r *candidate) { r.github.Tag(r.tag, otherCommit) }},
		{"no hosts", "contents", linux, "hosts are missing: nodejs", repacked(func(f bundle.Files) { delete(f, "pulumi-language-nodejs") })},
		{"no licence", "contents", linux, "LICENSE is missing", repacked(func(f bundle.Files) { delete(f, "LICENSE") })},
		{"CLI for another platform", "build info", linux, "wrong platform", func(r *candidate) {
			r.repack(func(f bundle.Files) { f["pulumi"] = unpack(r.files[arm])["pulumi"] })
		}},
		{"host for another platform", "build info", linux, `"pulumi-language-go" is built for the wrong`, func(r *candidate) {
			r.repack(func(f bundle.Files) { f["pulumi-language-go"] = unpack(r.files[arm])["pulumi"] })
		}},
		{"unpatched CLI", "build info", linux, "unpatched", func(r *candidate) {
			r.ok("build", "--stock")
			r.repack(func(f bundle.Files) {
				f["pulumi"] = bundle.File{Data: []byte(r.read("build/stock/pulumi")), Executable: true}
			})
		}},
		{"another repository", "signer", attestation, "another repository", attested(func(c *signtest.Claim) { c.Repository = "other/fork" })},
		{"another workflow", "signer", attestation, "another workflow", attested(func(c *signtest.Claim) { c.Workflow = "validate.yml" })},
		{"another commit", "signer", attestation, "another commit", attested(func(c *signtest.Claim) { c.Commit = otherCommit })},
		{"a branch", "signer", attestation, "another ref", attested(func(c *signtest.Claim) { c.Ref = "refs/heads/main" })},
		{"unattested asset", "provenance", sdist, "does not name", attested(func(c *signtest.Claim) { delete(c.Files, sdist) })},
		{"untrusted signer", "signer", attestation, "untrusted signer", func(r *candidate) { r.sigstore = signtest.New(r.t) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRelease(t)
			c.spoil(r)
			r.upload()
			report := reportOf(t, r.refuses("checks failed", r.command("verify", "--json")...))
			assert.False(t, report.OK)
			i := slices.IndexFunc(report.Checks, func(got verify.Check) bool { return got.Name == c.check && got.Asset == c.asset })
			require.NotEqual(t, -1, i)
			assert.Contains(t, report.Checks[i].Problem, c.problem)

			promoted := r.refuses("checks failed", r.command("promote")...)
			assert.Contains(t, promoted.stdout, c.problem)
			assert.NotContains(t, promoted.stdout+promoted.stderr, "\x1b")
			assert.Empty(t, r.github.TakeWrites())
			assert.NoDirExists(t, r.path("dist/pypi"))
		})
	}
}

func TestPrebuilt(t *testing.T) {
	r := newRelease(t)
	r.ok("draft")
	r.refuses("verify it without --prebuilt", "verify", "--prebuilt")
	require.NoError(t, os.Remove(r.path(defaultAssets+"/"+r.names.Attestation)))
	r.refuses("pass --prebuilt", "draft")
	r.ok("draft", "--prebuilt")
	r.refuses("missing asset", r.command("promote")...)

	table := r.ok("verify", "--prebuilt").stdout
	assert.Contains(t, table, "Not proven:\n- Who built the assets")
	assert.Contains(t, table, "--rebuild proves it")

	// Promotion rebuilds unasked. The assets were built in another folder.
	report := reportOf(t, r.ok("promote", "--prebuilt", "--json"))
	assert.Equal(t, []string{"Who built the assets, and where: there is no attestation."}, report.NotProven)
	assert.Equal(t, verify.Check{Name: "rebuild", Asset: r.names.SBOM, OK: true}, report.Checks[len(report.Checks)-1])
	assert.True(t, r.github.Public(r.tag))
}

func TestOnlyARebuildCatchesAConsistentForgery(t *testing.T) {
	r := newRelease(t)
	r.repack(func(files bundle.Files) { files["pulumi-watch"] = bundle.File{Data: []byte("not upstream's")} })
	delete(r.files, r.names.Attestation)
	r.upload()
	r.ok("verify", "--prebuilt")
	r.refuses(bundle.Name(r.lock(), platform.All()[0])+": differs from a rebuild", "promote", "--prebuilt")
	assert.False(t, r.github.Public(r.tag))

	r.publishByHand()
	r.refuses("differs from a rebuild", "promote", "--prebuilt")
	assert.NoDirExists(t, r.path("dist/pypi"))
	assert.Empty(t, r.changes())
}

func TestARebuildComparesGoFirst(t *testing.T) {
	r := newRelease(t)
	r.write(project.GoVersionFile, "1.2.3")
	r.github.Before(func(request *http.Request) int {
		t.Errorf("%s was asked for", request.URL)
		return http.StatusNotFound
	})
	r.refuses("set GOTOOLCHAIN=go1.2.3", "verify", "--rebuild")
}

func TestARebuildOverlooksOnlyTheCompressionOfPythonFiles(t *testing.T) {
	r := newRelease(t)
	manifest := r.files[r.names.Manifest]
	for name, data := range pythonFiles(r.names, manifest) {
		r.write("a/"+name, string(data))
		r.write("b/"+name, string(pythonFilesAt(flate.NoCompression, r.names, manifest)[name]))
		r.write("c/"+name, string(pythonFiles(r.names, flipped(manifest))[name]))
		require.NotEqual(t, r.read("a/"+name), r.read("b/"+name))
		assert.True(t, python.SameUnpacked(r.path("a/"+name), r.path("b/"+name)), name)
		assert.False(t, python.SameUnpacked(r.path("a/"+name), r.path("c/"+name)), name)
	}
}
