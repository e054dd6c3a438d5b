package verify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/platform"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/provenance"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/python"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/sbom"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// A checker fills a report. A missing asset fails once, and the later checks pass over it.
type checker struct {
	*Report
	project    *project.Project
	dir        string
	names      assets.Names
	seriesHash string
	goVersion  string
	options    Options
}

func (c checker) path(name string) string { return filepath.Join(c.dir, name) }

func (c checker) has(name string) bool {
	_, ok := c.Assets[name]
	return ok
}

func (c checker) checkPresence(present []string) {
	expected := c.names.Expected(c.Prebuilt)
	for _, name := range expected {
		digest, err := assets.HashFile(c.path(name))
		switch {
		case err == nil:
			c.Assets[name] = digest
		case errors.Is(err, os.ErrNotExist) && name == c.names.Attestation:
			err = errors.New("missing asset: run the release workflow, or pass --prebuilt to do without its attestation")
		case errors.Is(err, os.ErrNotExist):
			err = errors.New("missing asset: build it, and run `draft` again")
		}
		c.add("present", name, err)
	}
	for _, name := range present {
		if name == c.names.Attestation && c.Prebuilt {
			c.add("present", name, errors.New("extra asset: this release is attested, so verify it without --prebuilt"))
		} else if !slices.Contains(expected, name) {
			c.add("present", name, errors.New("extra asset: delete it"))
		}
	}
}

// checkManifests holds each bundle to the manifest, and every copy of the manifest to the bundles.
func (c checker) checkManifests() {
	if c.has(c.names.Manifest) {
		text, err := textfile.Read(c.path(c.names.Manifest), textfile.MaxSize)
		var listed assets.Manifest
		if json.Unmarshal(text, &listed) == nil {
			c.checkChecksums(listed)
		}
		c.add("manifest", c.names.Manifest, c.compareManifest(text, err))
	}
	for _, name := range c.names.Python() {
		if c.has(name) {
			c.add("manifest", name, c.compareManifest(python.EmbeddedManifest(c.path(name))))
		}
	}
	recorded := assets.RecordedPath(c.project)
	if text, err := textfile.Read(recorded, textfile.MaxSize); !errors.Is(err, os.ErrNotExist) {
		c.add("manifest", "checksums/"+filepath.Base(recorded), c.compareManifest(text, err))
	}
}

func (c checker) checkChecksums(listed assets.Manifest) {
	for _, name := range c.names.Bundles {
		if !c.has(name) {
			continue
		}
		var problem error
		if got, want := c.Assets[name], listed.Bundles[name]; got != want {
			problem = fmt.Errorf("wrong checksum: %s (%d bytes), where the manifest says %q (%d bytes)",
				got.SHA256, got.Size, want.SHA256, want.Size)
		}
		c.add("checksum", name, problem)
	}
}

func (c checker) compareManifest(text []byte, readErr error) error {
	if readErr != nil {
		return readErr
	}
	var got assets.Manifest
	if err := json.Unmarshal(text, &got); err != nil {
		return fmt.Errorf("the manifest is damaged: %w", err)
	}
	want := assets.Manifest{Repository: c.Repository, Tag: c.Tag, Commit: c.Commit, Bundles: map[string]assets.Digest{}}
	var stale []string
	for _, name := range c.names.Bundles {
		want.Bundles[name] = got.Bundles[name]
		if c.has(name) && got.Bundles[name] != c.Assets[name] {
			stale = append(stale, name)
		}
	}
	switch {
	case len(stale) > 0:
		return fmt.Errorf("stale checksums for %s", strings.Join(stale, ", "))
	case got.Repository != want.Repository:
		return fmt.Errorf("it downloads from another repository: %q", got.Repository)
	case got.Tag != want.Tag:
		return fmt.Errorf("it downloads from another tag: %q", got.Tag)
	case got.Commit != want.Commit:
		return fmt.Errorf("it names another commit than the tag's: %q", got.Commit)
	// Go's JSON reader overlooks things that Python's does not, such as the case of a key.
	case !bytes.Equal(text, want.Format()):
		return errors.New("the manifest is not as `wheel` writes it")
	}
	return nil
}

// checkSums is skipped if an asset is missing, which checkPresence has reported.
func (c checker) checkSums() {
	if !slices.ContainsFunc(c.names.Built(), func(name string) bool { return !c.has(name) }) {
		c.add("checksum", c.names.Sums, c.compareText(c.names.Sums, c.names.FormatSums(c.Assets)))
	}
}

func (c checker) compareText(name string, want []byte) error {
	if digest, err := assets.Hash(bytes.NewReader(want)); err != nil || digest != c.Assets[name] {
		return errors.New("it does not describe these assets: run `wheel` again")
	}
	return nil
}

func (c checker) checkBundles() {
	bill, opened := sbom.New(c.Tag), 0
	for i, target := range platform.All() {
		name := c.names.Bundles[i]
		if !c.has(name) {
			continue
		}
		files, err := bundle.Open(c.path(name))
		if err != nil {
			c.add("contents", name, fmt.Errorf("damaged archive: %w", err))
			continue
		}
		bill.Add(name, files)
		opened++
		c.add("contents", name, files.CheckComplete())
		record, err := files.Record()
		if err == nil {
			err = c.compareRecord(record, target)
		}
		c.add("source", name, err)
		goVersion, err := files.CheckPrograms(c.project.Lock, target)
		if err == nil && goVersion != record.GoVersion {
			err = fmt.Errorf("the CLI was built with %q, but %s says %q", goVersion, bundle.RecordName, record.GoVersion)
		}
		c.add("build info", name, err)
	}
	if opened == len(c.names.Bundles) && c.has(c.names.SBOM) {
		text, err := bill.Format()
		if err == nil {
			err = c.compareText(c.names.SBOM, text)
		}
		c.add("sbom", c.names.SBOM, err)
	}
}

func (c checker) compareRecord(r bundle.Record, target platform.Platform) error {
	const checkOut = " (is the tag checked out?)"
	for _, field := range []struct{ name, got, want, hint string }{
		{"platform", r.Platform, target.String(), ""},
		{"version", r.Version, c.Tag, ""},
		{"commit", r.Commit, c.Commit, ", the tag's"},
		{"upstream commit", r.UpstreamCommit, c.project.Lock.Commit, checkOut},
		{"patch series", r.SeriesSHA256, c.seriesHash, checkOut},
		{"Go version", r.GoVersion, c.goVersion, ", which " + project.GoVersionFile + " names"},
	} {
		if field.got != field.want {
			return fmt.Errorf("%s names another %s: %q, not %s%s", bundle.RecordName, field.name, field.got, field.want, field.hint)
		}
	}
	return nil
}

// checkProvenance returns an error only when it cannot judge.
func (c checker) checkProvenance() error {
	if !c.has(c.names.Attestation) {
		return nil
	}
	trusted, err := provenance.TrustedRoot(c.options.TrustedRoot)
	if err != nil {
		return err
	}
	var statement provenance.Statement
	attestation, err := textfile.Read(c.path(c.names.Attestation), provenance.MaxSize)
	if err == nil {
		statement, err = provenance.Verify(attestation, trusted,
			provenance.Build{Repository: c.Repository, Workflow: Workflow, Ref: "refs/tags/" + c.Tag, Commit: c.Commit})
	}
	c.add("signer", c.names.Attestation, err)
	for _, name := range c.names.Built() {
		if err == nil && c.has(name) {
			c.add("provenance", name, statement.Covers(name, "sha256", c.Assets[name].SHA256))
		}
	}
	return nil
}

func (c checker) checkRebuild(ctx context.Context) error {
	commit, err := c.project.Commit(ctx)
	if err != nil {
		return err
	}
	if commit != c.Commit {
		return fmt.Errorf("to rebuild, check out the tag's commit, %s", c.Commit)
	}
	dir, err := os.MkdirTemp("", "rebuild-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := c.options.Rebuild(ctx, dir); err != nil {
		return fmt.Errorf("rebuilding: %w", err)
	}
	// SHA256SUMS is left out: checkSums has matched it to these assets.
	for _, name := range c.names.Summed() {
		path := filepath.Join(dir, name)
		rebuilt, err := assets.HashFile(path)
		isSame := rebuilt == c.Assets[name] || slices.Contains(c.names.Python(), name) && python.SameUnpacked(path, c.path(name))
		if err == nil && !isSame {
			err = fmt.Errorf("differs from a rebuild, which hashes to %s", rebuilt.SHA256)
		}
		c.add("rebuild", name, err)
	}
	return nil
}
