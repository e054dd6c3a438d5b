// Package run starts the programs that the release tool drives.
package run

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Cmd is a program with its folder and environment.
type Cmd struct {
	Program string
	Dir     string
	Env     []string // the whole environment; nil inherits ours
	Stdin   io.Reader
}

//go:embed build.env
var buildEnv string

// Settings returns the variables in build.env, as NAME=value.
func Settings() []string {
	return slices.DeleteFunc(strings.Split(buildEnv, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

// Go returns the go command, with the settings that every build of ours shares. They override the user's.
func Go(dir string) Cmd {
	return Cmd{Program: "go", Dir: dir}.With(Settings()...).With("GOOS=", "GOARCH=", "GOAMD64=v1", "GOARM64=v8.0", "GOEXPERIMENT=")
}

// Git returns git, deaf to the variables by which a hook or an outer rebase names another repository.
func Git(dir string) Cmd {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_EXEC_PATH=")
	})
	return Cmd{Program: "git", Dir: dir, Env: append(env, "LC_ALL=C")}
}

// With returns c with more environment variables.
func (c Cmd) With(env ...string) Cmd {
	if c.Env == nil {
		c.Env = os.Environ()
	}
	c.Env = slices.Concat(c.Env, env)
	return c
}

// Input returns c with text on its standard input.
func (c Cmd) Input(text string) Cmd {
	c.Stdin = strings.NewReader(text)
	return c
}

// Output returns what the program prints, even if it fails. The error quotes its standard error.
func (c Cmd) Output(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	err := c.run(ctx, &stdout, &stderr, args)
	if err != nil && stderr.Len() > 0 {
		err = fmt.Errorf("%w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), err
}

// Line is Output without the surrounding white space.
func (c Cmd) Line(ctx context.Context, args ...string) (string, error) {
	out, err := c.Output(ctx, args...)
	return strings.TrimSpace(out), err
}

// Run is Output for a program whose output does not matter.
func (c Cmd) Run(ctx context.Context, args ...string) error {
	_, err := c.Output(ctx, args...)
	return err
}

// Show sends all that the program prints to w, as it comes.
func (c Cmd) Show(ctx context.Context, w io.Writer, args ...string) error {
	return c.run(ctx, w, w, args)
}

func (c Cmd) run(ctx context.Context, stdout, stderr io.Writer, args []string) error {
	cmd := exec.CommandContext(ctx, c.Program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, c.Env, c.Stdin, stdout, stderr
	// An interrupt lets git drop its locks, and go its temporary files.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%s is not on PATH: install it, and try again", c.Program)
	default:
		return fmt.Errorf("%s %s: %w", filepath.Base(c.Program), strings.Join(args[:min(len(args), 1)], ""), err)
	}
}
