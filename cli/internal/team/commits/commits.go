// Package commits tells whether one commit is older than another, from what a job's clone and a stack's history know.
package commits

import (
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/gitutil"
)

// These go with upstream's own keys in a version's environment, since a shallow clone lacks the commit itself.
const (
	timeKey    = "git.committerTime"
	parentsKey = "git.parents"
)

// Commit is a version's environment, or a run's.
type Commit map[string]string

// Hash is empty if there is no commit.
func (c Commit) Hash() string { return c[backend.GitHead] }

// branch is empty if it is not known. A tag is no branch.
func (c Commit) branch() string {
	if name := c[backend.GitHeadName]; !strings.HasPrefix(name, "refs/tags/") {
		return strings.TrimPrefix(name, "refs/heads/")
	}
	return ""
}

func (c Commit) follows(other Commit) bool {
	return slices.Contains(strings.Fields(c[parentsKey]), other.Hash())
}

// in returns nil unless the clone around a folder has the commit.
func (c Commit) in(folder string) *object.Commit {
	if c.Hash() == "" {
		return nil
	}
	clone, err := gitutil.GetGitRepository(folder)
	if clone == nil || err != nil {
		return nil
	}
	found, _ := clone.CommitObject(plumbing.NewHash(c.Hash()))
	return found
}

// Complete adds what a later job needs in order to compare its own commit with this.
func (c Commit) Complete(folder string) {
	if found := c.in(folder); found != nil {
		var parents []string
		for _, parent := range found.ParentHashes {
			parents = append(parents, parent.String())
		}
		c[timeKey], c[parentsKey] = found.Committer.When.UTC().Format(time.RFC3339), strings.Join(parents, " ")
	}
}

// IsOlder is false in any doubt, and for commits of two branches. folder is in the clone that has c.
func (c Commit) IsOlder(deployed Commit, folder string) bool {
	switch ours, theirs := c.branch(), deployed.branch(); {
	case c.Hash() == "" || deployed.Hash() == "" || c.Hash() == deployed.Hash(), ours != "" && theirs != "" && ours != theirs, c.follows(deployed):
		return false
	case deployed.follows(c):
		return true
	}
	if own, other := c.in(folder), deployed.in(folder); own != nil && other != nil {
		isNewer, newerErr := other.IsAncestor(own)
		if isNewer {
			return false
		}
		// A walk fails where a shallow clone ends.
		if isOlder, err := own.IsAncestor(other); isOlder || err == nil && newerErr == nil {
			return isOlder
		}
	}
	own, ownErr := time.Parse(time.RFC3339, c[timeKey])
	other, err := time.Parse(time.RFC3339, deployed[timeKey])
	return ownErr == nil && err == nil && c.branch() != "" && c.branch() == deployed.branch() && own.Before(other)
}
