package testbed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// CLI is a binary and the way to run it. Its methods return changed copies.
type CLI struct {
	Path string
	// Env is NAME=value, and overrides the stack's own variables.
	Env []string
	// Wrapper, if set, is a command line that runs the binary.
	Wrapper []string
	// Stdin, if set, is its standard input.
	Stdin io.Reader

	isBare bool
}

// Ours is bin/pulumi, with journaling on.
func Ours() (CLI, error) {
	path, err := Built("bin/pulumi", "build")
	return CLI{Path: path, Env: []string{"PULUMI_DIY_BACKEND_JOURNALING=true"}}, err
}

// Upstream is the CLI without our patches.
func Upstream() (CLI, error) {
	path, err := Built("build/stock/pulumi", "build-upstream")
	return CLI{Path: path}, err
}

// SearchPath is a PATH, as NAME=value, that starts with the CLI's folder, as the launcher's does. The YAML host there
// then comes before that of an installed Pulumi, and is found by versions that do not look beside themselves.
func (c CLI) SearchPath() string {
	return "PATH=" + filepath.Dir(c.Path) + string(os.PathListSeparator) + os.Getenv("PATH")
}

// With adds variables, as NAME=value.
func (c CLI) With(env ...string) CLI {
	c.Env = slices.Concat(c.Env, env)
	return c
}

// WithoutJournal turns journaling off.
func (c CLI) WithoutJournal() CLI { return c.With("PULUMI_DIY_BACKEND_JOURNALING=false") }

// SkippingCheckpoints saves state only at the end of a run.
func (c CLI) SkippingCheckpoints() CLI { return c.With("PULUMI_SKIP_CHECKPOINTS=true") }

// Bare has the backend and nothing else: no project folder, selected stack, key, provider or program.
func (c CLI) Bare() CLI {
	c.isBare = true
	return c
}

// Built returns the path of a file of the repository that the given make target builds.
func Built(name, target string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w; run `make %s`", err, target)
	}
	return path, nil
}

// Root returns the top folder of the repository that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cli", "internal")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("run this inside a clone of pulumi-journaling")
}
