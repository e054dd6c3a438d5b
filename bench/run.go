package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func newRow(c benchCase, who contender) row {
	unknown := math.NaN()
	return row{
		caseID: c.id(), role: who.role, label: who.label, store: string(c.store),
		latencyMS: float64(c.latency.Milliseconds()), parallel: float64(c.parallel),
		seconds: unknown, requests: unknown, uploaded: unknown, stateSize: unknown,
	}
}

// measureRun measures one command on a fresh copy of the seed, and checks that it did the case's work.
func (b *bench) measureRun(ctx context.Context, c benchCase, who contender, start seed) (r row, err error) {
	if c.action == looking {
		return b.measureLook(ctx, c, who)
	}
	r = newRow(c, who)
	s, err := b.newSite(ctx, c)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.plant(ctx, b.ours, start); err != nil {
		return r, err
	}

	if c.store == servers.Rapid {
		time.Sleep(rapidWriteInterval) // The seed's own writes must not throttle the run.
	}

	args, work, wantCalls := prepareCommand(c, s)
	if c.action == editing {
		if args, err = prepareEdit(ctx, c, s, who.cli); err != nil {
			return r, err
		}
	}
	if c.diffLatency > 0 {
		s.Provider.Delay(testbed.Before(testbed.Diff), c.diffLatency)
	}
	var calls atomic.Int64
	s.Provider.On(work, func(context.Context, testbed.Event) error {
		calls.Add(1)
		return nil
	})
	result, err := b.runMeasured(ctx, s, who.cli.With(c.env...), append(args, who.flags...), &r)
	if err != nil {
		return r, err
	}
	if c.reading.name == renaming {
		s.Name = args[len(args)-1]
	}
	if planned := fmt.Sprintf("~ %d to update", c.changed); c.previews() && !strings.Contains(result.Stdout, planned) {
		return r, fmt.Errorf("the preview of %s does not say %q", who.label, planned)
	}
	if int(calls.Load()) != wantCalls {
		return r, fmt.Errorf("%s made %d provider calls, not %d", who.label, calls.Load(), wantCalls)
	}
	if s.backend != nil {
		// A compressed checkpoint has another key, and its size stays unknown.
		if data, err := s.backend.Get(ctx, s.CheckpointKey()); err == nil {
			r.stateSize = float64(len(data))
		}
	}

	state, err := s.Export(ctx, who.cli, "--show-secrets")
	if err != nil {
		return r, err
	}
	if count := len(state.Names()); count != c.made() || len(state.PendingOperations) > 0 {
		return r, fmt.Errorf("%s left %d resources in state and %d pending, not %d and none",
			who.label, count, len(state.PendingOperations), c.made())
	}
	r.digest, err = digest(state, s.Name)
	return r, err
}

// prepareCommand sets the site's program. It returns the arguments, and the provider calls that they must cause.
func prepareCommand(c benchCase, s *site) (args []string, work testbed.Match, calls int) {
	parallel := "--parallel=" + strconv.Itoa(c.parallel)
	switch c.action {
	case creating:
		s.Program = c.program(0)
		return []string{"up", parallel}, testbed.After(testbed.Create), c.changed
	case changing:
		s.Program = c.program(c.changed)
		return []string{"up", parallel}, testbed.After(testbed.Update), c.changed
	case previewing:
		s.Program = c.program(c.changed)
		return []string{"preview", parallel}, testbed.Changes, 0
	case previewingAndChanging:
		s.Program = c.program(c.changed)
		return []string{"up", parallel, "--skip-preview=false"}, testbed.After(testbed.Update), c.changed
	case refreshing:
		if c.runsProgram {
			s.Program = c.program(0)
		}
		return []string{"refresh", parallel, "--run-program=" + strconv.FormatBool(c.runsProgram)}, testbed.After(testbed.Read), c.resources
	case resolving:
		s.Provider.Delay(func(e testbed.Event) bool { return !e.IsAfter }, providerLatency)
		return []string{"state", "pending", "resolve", "--yes"}, testbed.Changes, 0
	case resuming:
		s.Program = c.program(0)
		s.Provider.Delay(func(e testbed.Event) bool { return !e.IsAfter }, providerLatency)
		return []string{"up", parallel}, testbed.After(testbed.Create), c.resources - c.landed()
	default:
		return []string{"state", "journal", "recover", "--yes", "--stack", s.FullName()}, testbed.Changes, 0
	}
}

// runMeasured puts what the command used in r.
func (b *bench) runMeasured(ctx context.Context, s *site, cli testbed.CLI, args []string, r *row) (testbed.Result, error) {
	self, err := os.Executable()
	if err != nil {
		return testbed.Result{}, err
	}
	path := filepath.Join(s.Dir, "usage.json")
	cli = cli.With(usageVariable + "=" + path)
	cli.Wrapper = []string{self}

	// The set-up's garbage would otherwise be collected on the cores that the CLI needs.
	runtime.GC()
	s.isMeasuring.Store(true)
	result, err := s.Run(ctx, cli, args...)
	s.isMeasuring.Store(false)
	if err != nil {
		return result, err
	}
	if b.showStderr {
		fmt.Fprintf(b.progress, "\n%s", result.Stderr)
	}
	used, err := readUsage(path)
	r.seconds, r.memory = used.Elapsed.Seconds(), float64(used.PeakMemory)
	if s.backend != nil && r.store != string(servers.Files) {
		r.requests, r.uploaded = float64(s.requests.Swap(0)), float64(s.uploaded.Swap(0))
	}
	return result, err
}
