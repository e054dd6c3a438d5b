// Package project finds the source tree that the release tool works on.
package project

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/lock"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/series"
)

// Module is this project's Go module.
const Module = "github.com/pulumi-journaling/pulumi-journaling"

// A Project is a checkout or an unpacked sdist.
type Project struct {
	Root string
	Lock lock.Lock
	Log  io.Writer // progress; standard output is kept for results
}

// Find opens the project that holds dir.
func Find(dir string, log io.Writer) (*Project, error) {
	start, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for root := start; ; root = filepath.Dir(root) {
		l, err := lock.Read(filepath.Join(root, lock.FileName))
		if err == nil {
			return &Project{Root: root, Lock: l, Log: log}, nil
		}
		if !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		if root == filepath.Dir(root) {
			return nil, fmt.Errorf("no %s in or above %s: run this inside the project", lock.FileName, start)
		}
	}
}

// Path resolves a path against the project's root, unless it is absolute.
func (p *Project) Path(elem ...string) string {
	path := filepath.Join(elem...)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Root, path)
}

// Series reads patches/.
func (p *Project) Series() (series.Series, error) { return series.Read(p.Path("patches")) }

// Logf reports progress.
func (p *Project) Logf(format string, args ...any) { fmt.Fprintf(p.Log, format+"\n", args...) }

// Claim waits until no other release command is using build/, and keeps it until release is called.
func (p *Project) Claim(ctx context.Context) (release func(), err error) {
	if err := os.MkdirAll(p.Path("build"), 0o755); err != nil {
		return nil, err
	}
	f, err := os.Create(p.Path("build", ".lock"))
	if err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { f.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			f.Close()
			return nil, fmt.Errorf("locking %s: %w", f.Name(), errors.Join(ctx.Err(), err))
		}
		if first {
			p.Logf("Waiting for another release command in %s", p.Root)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Tool finds a program that make installs under build/tools, or else one of the same name on PATH.
func (p *Project) Tool(path, install string) (string, error) {
	for _, candidate := range []string{p.Path("build", "tools", path), filepath.Base(path)} {
		if found, err := exec.LookPath(candidate); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is neither in build/tools nor on PATH: run `%s`", filepath.Base(path), install)
}
