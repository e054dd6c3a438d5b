package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// usageVariable makes this program a wrapper that runs its arguments and writes their usage to the named file.
// Linux counts a parent's peak memory as its child's, and the benchmark itself holds whole buckets.
const usageVariable = "BENCH_USAGE_FILE"

type usage struct {
	Elapsed    time.Duration
	PeakMemory int64
}

// wrapIfAsked does not return if this process is a wrapper.
func wrapIfAsked() {
	path := os.Getenv(usageVariable)
	if path == "" {
		return
	}
	if err := wrap(path, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func wrap(path string, line []string) error {
	if len(line) == 0 {
		return errors.New(usageVariable + " is for the benchmark's own use: unset it")
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	used := usage{Elapsed: time.Since(started), PeakMemory: cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss}
	if runtime.GOOS != "darwin" {
		used.PeakMemory *= 1024
	}
	data, err := json.Marshal(used)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func readUsage(path string) (usage, error) {
	var used usage
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &used)
	}
	return used, err
}
