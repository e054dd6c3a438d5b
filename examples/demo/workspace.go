package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

const neverKill = math.MaxInt

// workspace is build/demo: a copy of the project, a backend, and a home folder in place of the user's.
type workspace struct {
	ctx context.Context
	cli testbed.CLI
	dir string
}

func newWorkspace(ctx context.Context) (*workspace, error) {
	cli, err := testbed.Ours()
	if err != nil {
		return nil, err
	}
	root, err := testbed.Root()
	if err != nil {
		return nil, err
	}
	w := &workspace{ctx: ctx, cli: cli, dir: filepath.Join(root, "build", "demo")}
	if err := os.RemoveAll(w.dir); err != nil {
		return nil, err
	}
	program, err := os.ReadFile(filepath.Join(root, "examples", "site", "Pulumi.yaml"))
	if err != nil {
		return nil, err
	}
	return w, errors.Join(
		os.MkdirAll(w.stateDir(), 0o755),
		os.MkdirAll(w.projectDir(), 0o755),
		os.WriteFile(filepath.Join(w.projectDir(), "Pulumi.yaml"), program, 0o644),
	)
}

func (w *workspace) stateDir() string { return filepath.Join(w.dir, "state") }

func (w *workspace) projectDir() string { return filepath.Join(w.dir, "site") }

// bare is a command that has the backend and nothing else.
func (w *workspace) bare(args ...string) *exec.Cmd {
	cmd := exec.Command(w.cli.Path, args...)
	cmd.Dir = w.dir
	cmd.Env = testbed.Environ(filepath.Join(w.dir, "home"), w.cli.SearchPath(), "PULUMI_BACKEND_URL=file://"+w.stateDir())
	cmd.Env = append(cmd.Env, w.cli.Env...)
	return cmd
}

// pulumi is a command in the project folder.
func (w *workspace) pulumi(args ...string) *exec.Cmd {
	cmd := w.bare(args...)
	cmd.Dir = w.projectDir()
	cmd.Env = append(cmd.Env, "PULUMI_CONFIG_PASSPHRASE=demo")
	return cmd
}

func (w *workspace) run(cmd *exec.Cmd) (testbed.Result, error) {
	process, err := testbed.Start(w.ctx, cmd)
	if err != nil {
		return testbed.Result{}, err
	}
	result := process.Wait()
	return result, result.Err()
}

// show runs a command in the open.
func (w *workspace) show(cmd *exec.Cmd) (testbed.Result, error) {
	printCommand(cmd)
	result, err := w.run(cmd)
	printOutput(result.Output())
	return result, err
}

func (w *workspace) installProvider() error {
	path, err := testbed.Built("build/examples/pulumi-resource-files", "examples")
	if err != nil {
		return err
	}
	_, err = w.run(w.pulumi("plugin", "install", "resource", "files", "1.0.0", "--file", path))
	return err
}

// up shows the files of an edition appear, and kills the CLI once enough of them are style sheets.
func (w *workspace) up(edition string, killAfter int) error {
	cmd := w.pulumi("up", "--yes", "--skip-preview", "--parallel", "16")
	// As in CI. The run then takes over a dead one's lock, and resumes what that left pending.
	cmd.Env = append(cmd.Env, "PULUMI_DIY_BACKEND_LOCK_TIMEOUT=10m")
	printCommand(cmd)
	process, err := testbed.Start(w.ctx, cmd)
	if err != nil {
		return err
	}
	for isRunning := true; isRunning; {
		select {
		case <-process.Done():
			isRunning = false
		case <-time.After(50 * time.Millisecond):
		}
		files, err := w.files()
		written := files.countEdition(edition)
		maps.DeleteFunc(files, func(path, _ string) bool { return filepath.Ext(path) != ".css" })
		if err != nil || files.countEdition(edition) >= killAfter {
			process.Kill()
		}
		printProgress(written, fileCount, isRunning)
	}

	result := process.Wait()
	if killAfter == neverKill {
		printHealing(result.Output())
		printOutput(result.Stdout)
		return result.Err()
	}
	if !result.Killed {
		return fmt.Errorf("the update ended before the kill:\n%s", result)
	}
	return w.ctx.Err()
}

// files are the site's, by their paths from the project folder.
func (w *workspace) files() (tree, error) {
	files, err := readTree(w.projectDir())
	maps.DeleteFunc(files, func(path, _ string) bool { return !strings.HasPrefix(path, "public/") })
	return files, err
}

func (w *workspace) stateAndFiles() (testbed.State, tree, error) {
	export, err := w.run(w.pulumi("stack", "export", "--show-secrets"))
	if err != nil {
		return testbed.State{}, nil, err
	}
	state, err := testbed.ParseExport([]byte(export.Stdout))
	if err != nil {
		return testbed.State{}, nil, err
	}
	files, err := w.files()
	return state, files, err
}
