package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-github/v66/github"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/assets"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/project"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// Draft makes the version's draft hold the assets in dir. It uploads only what is missing or
// different, so a second run finishes what a failed one began.
func (c *Client) Draft(ctx context.Context, p *project.Project, dir string, prebuilt bool) (Release, error) {
	names := assets.For(p.Lock)
	local := map[string]assets.Digest{}
	for _, name := range names.Expected(prebuilt) {
		digest, err := assets.HashFile(filepath.Join(dir, name))
		if err != nil && name == names.Attestation {
			return Release{}, fmt.Errorf("%w: only the release workflow can attest; without it, pass --prebuilt", err)
		} else if err != nil {
			return Release{}, fmt.Errorf("%w: run `make release-assets`", err)
		}
		local[name] = digest
	}
	if err := c.checkManifest(ctx, filepath.Join(dir, names.Manifest), p.Lock.CLIVersion()); err != nil {
		return Release{}, err
	}
	release, err := c.findOrCreateDraft(ctx, p)
	if err != nil {
		return Release{}, err
	}
	if stale, ok := release.Assets[names.Attestation]; ok && prebuilt {
		p.Logf("Removing %s, which is from an earlier build", names.Attestation)
		if err := c.delete(ctx, stale); err != nil {
			return Release{}, err
		}
	}
	for _, name := range names.Expected(prebuilt) {
		if err := c.sync(ctx, p, release, filepath.Join(dir, name), local[name]); err != nil {
			return Release{}, fmt.Errorf("uploading %s: %w: run the same command again to finish", name, err)
		}
	}
	return release, nil
}

// checkManifest spares the upload of a draft that could never verify.
func (c *Client) checkManifest(ctx context.Context, path, tag string) error {
	data, err := textfile.Read(path, textfile.MaxSize)
	if err != nil {
		return err
	}
	var m assets.Manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if m.Repository != c.Repository() {
		return fmt.Errorf("the wheel downloads from %q, not %s: build it again for this repository", m.Repository, c.Repository())
	}
	commit, err := c.TagCommit(ctx, tag)
	if err == nil && commit != m.Commit {
		return fmt.Errorf("the assets are from commit %q, but the tag %s is at %s: build them from the tag", m.Commit, tag, commit)
	}
	return err
}

func (c *Client) findOrCreateDraft(ctx context.Context, p *project.Project) (Release, error) {
	tag := p.Lock.CLIVersion()
	release, err := c.Find(ctx, tag)
	if err == nil && !release.Draft {
		return Release{}, fmt.Errorf("%s is already published: raise the revision in upstream.lock for a new release", tag)
	}
	if !errors.Is(err, ErrNoRelease) {
		return release, err
	}
	p.Logf("Creating a draft for %s", tag)
	notes := fmt.Sprintf("Pulumi %s with a crash-safe journal for self-managed backends. The Python package's version is `%s`.",
		p.Lock.Version, p.Lock.PythonVersion())
	_, _, err = c.api.Repositories.CreateRelease(ctx, c.owner, c.name,
		&github.RepositoryRelease{TagName: &tag, Name: &tag, Body: &notes, Draft: new(true)})
	if err != nil {
		return Release{}, err
	}
	// Until the list has the draft, the next command would miss it, and a second run would make another.
	return c.Await(ctx, tag)
}

func (c *Client) sync(ctx context.Context, p *project.Project, r Release, path string, want assets.Digest) error {
	name := filepath.Base(path)
	if existing, ok := r.Assets[name]; ok {
		if existing.Complete && existing.Size == want.Size {
			have, err := c.hash(ctx, existing)
			if err != nil {
				return err
			}
			if have == want {
				p.Logf("%s is already there", name)
				return nil
			}
		}
		if err := c.delete(ctx, existing); err != nil {
			return err
		}
	}
	p.Logf("Uploading %s (%.1f MB)", name, float64(want.Size)/1e6)
	return c.upload(ctx, r, path)
}

func (c *Client) hash(ctx context.Context, a Asset) (assets.Digest, error) {
	body, err := c.Open(ctx, a)
	if err != nil {
		return assets.Digest{}, err
	}
	defer body.Close()
	return assets.Hash(body)
}

func (c *Client) delete(ctx context.Context, a Asset) error {
	_, err := c.api.Repositories.DeleteReleaseAsset(ctx, c.owner, c.name, a.ID)
	return err
}

func (c *Client) upload(ctx context.Context, r Release, path string) error {
	// Uploads go to another host than the API, which each release names.
	host, _, found := strings.Cut(r.uploadURL, "/repos/")
	base, err := url.Parse(host + "/")
	if !found || err != nil {
		return fmt.Errorf("the release has no usable upload address: %q", r.uploadURL)
	}
	c.api.UploadURL = base
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	options := &github.UploadOptions{Name: filepath.Base(path), MediaType: "application/octet-stream"}
	_, _, err = c.api.Repositories.UploadReleaseAsset(ctx, c.owner, c.name, r.ID, options, f)
	return err
}
