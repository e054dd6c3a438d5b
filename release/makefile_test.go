package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// cloneWithASpace copies the make files to a folder "pj copy", beside a folder "pj" that a split path would name.
func cloneWithASpace(t *testing.T) (clone, neighbour string) {
	neighbour = filepath.Join(t.TempDir(), "pj")
	clone = neighbour + " copy"
	require.NoError(t, os.CopyFS(filepath.Join(clone, "make"), os.DirFS("../make")))
	for _, name := range []string{"Makefile", "release/internal/run/build.env", "launcher-py/requirements-installers.txt", "tools/fake-gcs-server/go.mod"} {
		data, err := os.ReadFile(filepath.Join("..", name))
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(clone, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(clone, name), data, 0o644))
	}
	require.NoError(t, os.WriteFile(filepath.Join(clone, "launcher-py/requirements-dev.txt"), nil, 0o644))
	require.NoError(t, os.Mkdir(neighbour, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(neighbour, "README.md"), nil, 0o644))
	return clone, neighbour
}

func runMake(t *testing.T, clone string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), "make", append([]string{"--no-print-directory"}, args...)...)
	cmd.Dir = clone
	cmd.Env = append(cmd.Environ(), "MAKEFLAGS=", "PIP_NO_INDEX=1", "GITHUB_REPOSITORY=owner/name")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestMakeTouchesNothingOutsideACloneWithASpace(t *testing.T) {
	t.Parallel()
	clone, neighbour := cloneWithASpace(t)
	runMake(t, clone, "python-tools")
	require.FileExists(t, filepath.Join(clone, "build/tools/venv/pyvenv.cfg"))
	left, err := filepath.Glob(filepath.Join(neighbour, "*"))
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(neighbour, "README.md")}, left)
}

func TestNoRecipeSpellsOutTheClonesPath(t *testing.T) {
	t.Parallel()
	clone, neighbour := cloneWithASpace(t)
	rules, err := filepath.Glob(filepath.Join(clone, "make/*.mk"))
	require.NoError(t, err)
	var targets []string
	for _, file := range rules {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, phony := range regexp.MustCompile(`(?m)^\.PHONY:(.*)$`).FindAllSubmatch(text, -1) {
			targets = append(targets, strings.Fields(string(phony[1]))...)
		}
	}
	require.Contains(t, targets, "test")
	for _, installer := range []string{"MICROMAMBA=", "MICROMAMBA=micromamba"} {
		recipes := runMake(t, clone, append([]string{"--dry-run", "--always-make", installer}, targets...)...)
		require.NotContains(t, recipes, neighbour)
		require.NotRegexp(t, `[^"=]\$PWD`, recipes, "an absolute path must be quoted")
	}
}
