package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/run"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/textfile"
)

// roleVariable makes the test binary act as another program.
const roleVariable = "RELEASE_TEST_ROLE"

// scratch outlives single tests, for what they share.
var scratch string

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "release":
		main()
		return
	case "python":
		standInPython(os.Args[1:])
		return
	}
	var err error
	if scratch, err = os.MkdirTemp("", "release-test-"); err != nil {
		panic(err)
	}
	m.Run()
	// The module cache is read-only.
	_ = filepath.WalkDir(scratch, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			return os.Chmod(path, 0o755)
		}
		return err
	})
	os.RemoveAll(scratch)
}

// A checkout is a project in which a test runs the release tool, as a maintainer would.
type checkout struct {
	t    *testing.T
	root string
	env  []string
}

type result struct {
	stdout, stderr string
	code           int
}

func (c *checkout) release(args ...string) result {
	c.t.Helper()
	self, err := os.Executable()
	require.NoError(c.t, err)
	cmd := exec.CommandContext(c.t.Context(), self, args...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.root, &stdout, &stderr
	// A test that forgets its own servers meets a refusal, not the real GitHub.
	cmd.Env = slices.Concat(os.Environ(), []string{
		roleVariable + "=release", "GITHUB_API_URL=unset", "GITHUB_TOKEN=", "GH_TOKEN=", "GITHUB_REPOSITORY=" + repository, "GITHUB_REF=",
		"PULUMI_JOURNALING_UPSTREAM_ARCHIVE=" + filepath.Join(scratch, "absent"),
	}, c.env)
	if err := cmd.Run(); err != nil {
		require.IsType(c.t, &exec.ExitError{}, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (c *checkout) ok(args ...string) result {
	c.t.Helper()
	r := c.release(args...)
	require.Zero(c.t, r.code, "release %v\n%s%s", args, r.stdout, r.stderr)
	return r
}

func (c *checkout) refuses(want string, args ...string) result {
	c.t.Helper()
	r := c.release(args...)
	require.Equal(c.t, 1, r.code, "release %v\n%s%s", args, r.stdout, r.stderr)
	require.Contains(c.t, r.stderr, want)
	return r
}

func (c *checkout) path(name string) string { return filepath.Join(c.root, name) }

func (c *checkout) read(name string) string {
	c.t.Helper()
	data, err := os.ReadFile(c.path(name))
	require.NoError(c.t, err)
	return string(data)
}

func (c *checkout) write(name, text string) {
	c.t.Helper()
	require.NoError(c.t, textfile.Write(c.path(name), []byte(text)))
}

func (c *checkout) edit(name, old, with string) {
	c.t.Helper()
	require.Contains(c.t, c.read(name), old)
	c.write(name, strings.Replace(c.read(name), old, with, 1))
}

func (c *checkout) lock() lock.Lock {
	c.t.Helper()
	l, err := lock.Read(c.path(lock.FileName))
	require.NoError(c.t, err)
	return l
}

// git runs in a folder of the checkout.
func (c *checkout) git(dir string, args ...string) string {
	c.t.Helper()
	out, err := run.Git(c.path(dir)).With("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1").
		Line(c.t.Context(), append([]string{"-c", "user.name=test", "-c", "user.email=test@test.invalid"}, args...)...)
	require.NoError(c.t, err)
	return out
}

func (c *checkout) commit(dir, message string) {
	c.t.Helper()
	c.git(dir, "add", "--all")
	c.git(dir, "commit", "--quiet", "--allow-empty", "--message", message)
}

func (c *checkout) head() string { return c.git(".", "rev-parse", "HEAD") }

func (c *checkout) changes() string { return c.git(".", "status", "--porcelain") }

// clone copies the checkout's commits to another folder, and shares its tools.
func (c *checkout) clone(t *testing.T, options ...string) *checkout {
	t.Helper()
	cloned := &checkout{t: t, root: filepath.Join(t.TempDir(), "a cloné"), env: slices.Clone(c.env)}
	cloned.git("..", append([]string{"clone", "--quiet", c.root, cloned.root}, options...)...)
	require.NoError(t, os.Mkdir(cloned.path("build"), 0o755))
	require.NoError(t, os.Symlink(c.path("build/tools"), cloned.path("build/tools")))
	return cloned
}

// follow runs the commands that a message sets on lines of their own, as they are printed.
func (c *checkout) follow(advice result) (last result) {
	c.t.Helper()
	commands := regexp.MustCompile(`(?m)^  go run \./release (.*)$`).FindAllStringSubmatch(advice.stderr, -1)
	require.NotEmpty(c.t, commands, advice.stderr)
	for _, command := range commands {
		last = c.release(strings.Fields(command[1])...)
	}
	return last
}

// ours reads a file of the real project.
func ours(name string) string { return string(must(os.ReadFile(filepath.Join("..", name)))) }

// codeBlocks returns the blocks in a language, from a page's text after the words start.
func codeBlocks(page, start, language string) (blocks []string) {
	_, text, _ := strings.Cut(ours(page), start)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?) *```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// says runs a program of the checkout.
func (c *checkout) says(program string) string {
	c.t.Helper()
	out, err := exec.Command(c.path(program)).CombinedOutput()
	require.NoError(c.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprint(err))
	}
	return value
}
