package commits

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func git(t *testing.T, folder, date string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=ci", "-c", "user.email=ci@example.com"}, args...)...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_COMMITTER_DATE="+date)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, string(output))
	return strings.TrimSpace(string(output))
}

func TestWhichCommitIsOlder(t *testing.T) {
	full, shallow := t.TempDir(), t.TempDir()
	git(t, full, "", "init", "-b", "main")
	commit := func(day int) Commit {
		git(t, full, fmt.Sprintf("2026-01-%02dT00:00:00Z", day), "commit", "--allow-empty", "-m", "x")
		c := Commit{backend.GitHead: git(t, full, "", "rev-parse", "HEAD"), backend.GitHeadName: "refs/heads/main"}
		c.Complete(full)
		return c
	}
	first := commit(10)
	git(t, shallow, "", "clone", "--depth=1", "file://"+full, ".")
	sameSecond, later := commit(10), commit(12)
	commit(13)
	backdated := commit(1)
	git(t, full, "", "reset", "--hard", first.Hash())
	rewritten := commit(11)
	on := func(c Commit, branch string) Commit {
		c = maps.Clone(c)
		c[backend.GitHeadName] = branch
		return c
	}

	for name, c := range map[string]struct {
		own, deployed Commit
		clone         string
		isOlder       bool
	}{
		"the same":                                {first, first, full, false},
		"an ancestor":                             {first, later, full, true},
		"a descendant":                            {later, first, full, false},
		"an ancestor with a later time":           {first, backdated, full, true},
		"a descendant with an earlier time":       {backdated, first, full, false},
		"after a forced push":                     {rewritten, later, full, false},
		"another branch":                          {first, on(later, "refs/heads/feature"), full, false},
		"a branch as CI spells it":                {on(first, "main"), later, shallow, true},
		"an ancestor that is checked out by tag":  {on(first, "refs/tags/v1"), later, full, true},
		"shallow":                                 {first, later, shallow, true},
		"shallow, and a child of the same second": {first, sameSecond, shallow, true},
		"shallow, with no branch":                 {on(first, ""), on(later, ""), shallow, false},
		"shallow, after another CLI's update":     {first, Commit{backend.GitHead: later.Hash(), backend.GitHeadName: "main"}, shallow, false},
		"no commit":                               {first, Commit{}, full, false},
	} {
		assert.Equal(t, c.isOlder, c.own.IsOlder(c.deployed, c.clone), name)
	}
}
