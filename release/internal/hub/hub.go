// Package hub talks to GitHub's releases API.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/go-github/v66/github"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/fetch"
)

// DefaultAPI is github.com's API.
const DefaultAPI = "https://api.github.com"

// ErrNoRelease reports a tag with neither a draft nor a release.
var ErrNoRelease = errors.New("there is no draft or release")

// A Client works on one repository.
type Client struct {
	api         *github.Client
	owner, name string
	hasToken    bool
}

// New returns a client for OWNER/NAME. The token may be empty.
func New(api, repository, token string) (*Client, error) {
	base, err := url.Parse(strings.TrimSuffix(api, "/") + "/")
	if err != nil || base.Host == "" {
		return nil, fmt.Errorf("the address of GitHub's API must be a URL such as %s", DefaultAPI)
	}
	// Long enough to upload a bundle over a slow line.
	c := &Client{api: github.NewClient(&http.Client{Timeout: 30 * time.Minute})}
	if token = strings.TrimSpace(token); token != "" {
		c.api, c.hasToken = c.api.WithAuthToken(token), true
	}
	c.api.BaseURL = base
	c.owner, c.name, _ = strings.Cut(repository, "/")
	return c, nil
}

// Repository returns OWNER/NAME.
func (c *Client) Repository() string { return c.owner + "/" + c.name }

// TagCommit returns the commit that a tag names.
func (c *Client) TagCommit(ctx context.Context, tag string) (string, error) {
	ref, response, err := c.api.Git.GetRef(ctx, c.owner, c.name, "tags/"+tag)
	if notFound(response) {
		return "", fmt.Errorf("%s has no tag %s: check both names, and push the tag", c.Repository(), tag)
	} else if err != nil {
		return "", err
	}
	object := ref.GetObject()
	for depth := 0; object.GetType() == "tag" && depth < 10; depth++ {
		annotated, _, err := c.api.Git.GetTag(ctx, c.owner, c.name, object.GetSHA())
		if err != nil {
			return "", err
		}
		object = annotated.GetObject()
	}
	if object.GetType() != "commit" {
		return "", fmt.Errorf("the tag %s of %s does not name a commit", tag, c.Repository())
	}
	return object.GetSHA(), nil
}

// A Release is a draft or a published release, with its assets at one moment.
type Release struct {
	ID     int64
	Tag    string
	Draft  bool
	URL    string
	Assets map[string]Asset

	uploadURL string
}

// An Asset is an uploaded file. GitHub never changes the bytes under an ID.
type Asset struct {
	ID       int64
	Size     int64
	Complete bool
}

func notFound(response *github.Response) bool {
	return response != nil && response.StatusCode == http.StatusNotFound
}

// Get returns a release as it is now, which the list of releases may not show yet.
func (c *Client) Get(ctx context.Context, id int64) (Release, error) {
	r, response, err := c.api.Repositories.GetRelease(ctx, c.owner, c.name, id)
	if notFound(response) {
		return Release{}, ErrNoRelease
	} else if err != nil {
		return Release{}, err
	}
	return c.withAssets(ctx, r)
}

// Find returns the release for a tag. A draft can be found only in the list of releases, which can be out of date,
// so each match is read again by its ID.
func (c *Client) Find(ctx context.Context, tag string) (Release, error) {
	published, response, err := c.api.Repositories.GetReleaseByTag(ctx, c.owner, c.name, tag)
	if err == nil {
		return c.withAssets(ctx, published)
	} else if !notFound(response) {
		return Release{}, err
	}
	all, err := pages(func(page *github.ListOptions) ([]*github.RepositoryRelease, *github.Response, error) {
		return c.api.Repositories.ListReleases(ctx, c.owner, c.name, page)
	})
	if err != nil {
		return Release{}, err
	}
	var found Release
	for _, listed := range all {
		if listed.GetTagName() != tag || listed.GetID() == found.ID {
			continue
		}
		r, err := c.Get(ctx, listed.GetID())
		switch {
		case errors.Is(err, ErrNoRelease), err == nil && r.Tag != tag:
			continue
		case err != nil:
			return Release{}, err
		case found.ID != 0:
			return Release{}, fmt.Errorf("%s has more than one release for %s: delete the extra drafts", c.Repository(), tag)
		}
		found = r
	}
	if found.ID == 0 {
		return Release{}, fmt.Errorf("%w for %s in %s (drafts are hidden unless GITHUB_TOKEN can write to it)",
			ErrNoRelease, tag, c.Repository())
	}
	return found, nil
}

// Await is Find for a release that ought to be there. It gives the list half a minute to catch up.
func (c *Client) Await(ctx context.Context, tag string) (Release, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 125 * time.Millisecond, Multiplier: 2, MaxInterval: 16 * time.Second}
	return backoff.Retry(ctx, func() (Release, error) {
		r, err := c.Find(ctx, tag)
		if !errors.Is(err, ErrNoRelease) || !c.hasToken {
			err = backoff.Permanent(err)
		}
		return r, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(9))
}

func (c *Client) withAssets(ctx context.Context, r *github.RepositoryRelease) (Release, error) {
	all, err := pages(func(page *github.ListOptions) ([]*github.ReleaseAsset, *github.Response, error) {
		return c.api.Repositories.ListReleaseAssets(ctx, c.owner, c.name, r.GetID(), page)
	})
	release := Release{
		ID: r.GetID(), Tag: r.GetTagName(), Draft: r.GetDraft(), URL: r.GetHTMLURL(), uploadURL: r.GetUploadURL(),
		Assets: map[string]Asset{},
	}
	for _, a := range all {
		release.Assets[a.GetName()] = Asset{ID: a.GetID(), Size: int64(a.GetSize()), Complete: a.GetState() == "uploaded"}
	}
	return release, err
}

func pages[T any](get func(*github.ListOptions) ([]T, *github.Response, error)) ([]T, error) {
	var all []T
	for page := 1; page != 0; {
		items, response, err := get(&github.ListOptions{Page: page, PerPage: 100})
		if err != nil {
			return nil, err
		}
		all, page = append(all, items...), response.NextPage
	}
	return all, nil
}

// Open starts to download an asset.
func (c *Client) Open(ctx context.Context, a Asset) (io.ReadCloser, error) {
	body, redirect, err := c.api.Repositories.DownloadReleaseAsset(ctx, c.owner, c.name, a.ID, nil)
	if err != nil || body != nil {
		return body, err
	}
	if !fetch.IsRemote(redirect) {
		return nil, errors.New("the download was redirected to something other than a web address")
	}
	// With a plain client, so that the token does not follow the redirect.
	return fetch.Open(ctx, redirect)
}

// Publish makes a draft public. An edit that leaves out the tag can publish it as "untagged-…", for good.
func (c *Client) Publish(ctx context.Context, r Release) error {
	_, _, err := c.api.Repositories.EditRelease(ctx, c.owner, c.name, r.ID, &github.RepositoryRelease{TagName: &r.Tag, Draft: new(false)})
	return err
}
