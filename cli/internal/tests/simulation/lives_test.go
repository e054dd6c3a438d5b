package simulation

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/jobs"
)

// The tests of stacks' lives run whole commands, locks and all, side by side. Each request takes a time that its seed
// picks, and a job may be killed at any of them.

var lives = flag.Uint64("lives", 0, "how many random schedules of whole commands to run (default 100, or 30 with -short)")

// errand is one command line.
type errand struct {
	name string
	do   func(l *life, j *jobs.Job) error
}

func ignoring[T any](_ T, err error) error { return err }

func renaming(from, to string) errand {
	return errand{"rename " + from + " " + to, func(_ *life, j *jobs.Job) error { return j.Rename(from, to) }}
}

func copying(stack string) errand {
	return errand{"copy " + stack, func(_ *life, j *jobs.Job) error { return ignoring(j.Copy(stack)) }}
}

func restoring(stack string, version int) errand {
	return errand{fmt.Sprint("restore ", stack, " ", version), func(_ *life, j *jobs.Job) error { return ignoring(j.Restore(stack, version, false)) }}
}

func removing(stack string) errand {
	return errand{"rm " + stack, func(_ *life, j *jobs.Job) error { return j.Remove(stack) }}
}

func pruning(stack string) errand {
	return errand{"prune " + stack, func(_ *life, j *jobs.Job) error { return j.Prune(stack, 1) }}
}

func creating(stack string) errand {
	return errand{"init " + stack, func(_ *life, j *jobs.Job) error { return j.Init(stack) }}
}

func editing(stack string) errand {
	return errand{"edit " + stack, func(_ *life, j *jobs.Job) error { return j.Add(stack, j.ID) }}
}

func updating(stack string) errand {
	return errand{"up " + stack, func(_ *life, j *jobs.Job) error { return j.Up(stack, j.ID, nil) }}
}

// rescuing applies the file that a run of the stack dev left when it lost the store, as that run advised.
func rescuing(stack string) errand {
	return errand{"rescue " + stack, func(l *life, j *jobs.Job) error {
		err := j.Recover(stack, bridge.RecoverOptions{RescueFile: l.rescueFile, TakeOver: true})
		if advised := jobs.Advised(err); errors.Is(err, journal.ErrNewerState) && len(advised) > 0 {
			err = j.Paste(advised[0])
		}
		return err
	}}
}

// upstreams is a command of upstream's CLI. People cancel a dead job's lock to get on with it.
func upstreams(what, stack string) errand {
	return errand{"upstream " + what + " " + stack, func(l *life, j *jobs.Job) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, key := range l.Keys(jobs.Main, keys.Locks+"organization/app/"+stack+"/") {
			if l.dead[strings.TrimSuffix(path.Base(key), ".json")] {
				_ = l.Stores[jobs.Main].Delete(ctx, key)
			}
		}
		before, wasVersion := l.Holds(jobs.Main, stack), l.isKept(l.Holds(jobs.Main, stack), false)
		wrote := false
		switch what {
		case "init":
			wrote = l.UpstreamEdit(stack, nil)
		case "edit":
			wrote = l.UpstreamEdit(stack, jobs.Adding(stack, j.ID))
		case "up":
			wrote = l.UpstreamUp(stack, j.ID)
		}
		if wrote && !wasVersion {
			l.excused[fmt.Sprint(before)] = true // Upstream keeps only a .bak.
		}
		l.logf("%s: upstream %s %s: %t", j.ID, what, stack, wrote)
		l.observe(jobs.Main, jobs.CheckpointKey(stack))
		return nil
	}}
}

// part is an errand in a schedule.
type part struct {
	errand
	start time.Duration
	// killAt counts requests from 1, and with zero the job is not killed. That request is sent if lands is set.
	killAt int
	lands  bool
	// waits is set for a job with a lock timeout.
	waits bool
}

// plot is a schedule.
type plot struct {
	seed uint64
	// stranded gives the stack dev a run that lost the store after a create, and left a rescue file.
	stranded bool
	parts    []part
}

var lifeStacks = []string{"dev", "prod", "other", "gone"}

// stage gives dev four versions, one of them upstream's, and an edit by upstream that is in none. One of its resources has
// been moved to other. gone has been removed, and dev has been copied once.
func (l *life) stage(stranded bool) error {
	var failures []error
	step := func(errs ...error) {
		failures = append(failures, errs...)
		time.Sleep(2 * time.Minute)
	}
	job := func() *jobs.Job { return l.job(part{errand: errand{name: "stage"}}, nil) }
	step(job().Init("dev"), job().Init("other"), job().Init("gone"))
	step(job().Up("dev", "a", nil), job().Up("gone", "g", nil), job().Add("gone", "h"))
	step(job().Add("dev", "moved"), job().Remove("gone"))
	step(ignoring(job().Copy("dev")))
	step(job().Edit("dev", jobs.Dropping("moved")), job().Add("other", "moved"))
	step(upstreams("up", "dev").do(l, job()))
	step(upstreams("edit", "dev").do(l, job()))
	if stranded {
		j := job()
		if err := j.Up("dev", "rescued", func() { l.kill(j) }); err == nil {
			return errors.New("a run that lost the store has committed")
		}
		j.Bury()
		files, _ := filepath.Glob(filepath.Join(j.Settings.RescueDir, "*"))
		if len(files) != 1 {
			return fmt.Errorf("the run left the rescue files %v", files)
		}
		l.rescueFile = files[0]
		step(l.Stores[jobs.Main].Delete(ctx, l.Keys(jobs.Main, keys.Locks)...))
	}
	return errors.Join(failures...)
}

func (l *life) kill(j *jobs.Job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dead[j.ID] = true
}

// job counts its requests in sent, if that is not nil.
func (l *life) job(p part, sent *int) *jobs.Job {
	j := l.Job()
	if p.waits {
		j.Settings.LockTimeout = 10 * time.Minute
	}
	pace := rand.New(rand.NewPCG(l.seed, uint64(crc32.ChecksumIEEE([]byte(j.ID)))))
	count := cmp.Or(sent, new(int))
	j.Hook = func(url string, request intercept.Request) intercept.Reply {
		l.mu.Lock()
		// Now and then a request is slow, so that one job gets far while another stands still.
		delay := time.Duration(1 + pace.Int64N(int64(pick[time.Duration](pace, 2, 2, 2, 2, 2, 2, 2, 20, 20, 200)*time.Millisecond)))
		l.mu.Unlock()
		time.Sleep(delay)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.dead[j.ID] {
			return intercept.Reply{Err: context.Canceled}
		}
		*count++
		isLast := *count == p.killAt
		reply := intercept.Reply{Err: context.Canceled}
		if !isLast || p.lands {
			reply = l.send(j, p.name, url, request)
		}
		if isLast {
			l.logf("%s (%s) is killed", j.ID, p.name)
			l.dead[j.ID], reply = true, intercept.Reply{Err: context.Canceled}
			j.Bury()
		}
		return reply
	}
	return j
}

// live runs a schedule, follows the advice, and returns how many requests each part sent.
func live(t *testing.T, p plot) (sent []int) {
	t.Helper()
	var l *life
	sent = make([]int, len(p.parts))
	folder := t.TempDir()
	defer os.RemoveAll(folder)
	synctest.Test(t, func(t *testing.T) {
		l = newLife(jobs.NewWorld(folder), p.seed)
		if err := l.stage(p.stranded); err != nil {
			l.failf("the stage could not be set: %v", err)
			return
		}
		l.begin(p)
		var running sync.WaitGroup
		for i, part := range p.parts {
			j := l.job(part, &sent[i])
			running.Go(func() {
				time.Sleep(part.start + time.Duration(i))
				l.ended(j, part.name, part.do(l, j))
			})
		}
		running.Wait()
		l.followAdvice()
		l.checkAtRest()
		time.Sleep(time.Hour)
	})
	if l.broken != nil {
		var parts []string
		for _, part := range p.parts {
			parts = append(parts, fmt.Sprintf("%s at %s, killed at %d (lands: %t)", part.name, part.start, part.killAt, part.lands))
		}
		t.Fatalf("%s\nseed %d: %s\n%v", strings.Join(l.log, "\n"), p.seed, strings.Join(parts, "; "), l.broken)
	}
	return sent
}

// inAnEmptyFolder spares each version a look at this repository.
func inAnEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PULUMI_HOME", t.TempDir())
}

func TestEveryCommandKilledAtEveryRequest(t *testing.T) {
	inAnEmptyFolder(t)
	later := func(errands ...errand) (parts []part) {
		for i, e := range errands {
			parts = append(parts, part{errand: e, start: time.Duration(i+1) * time.Hour, waits: true})
		}
		return parts
	}
	for _, c := range []struct {
		killed errand
		// Each of these comes between the kill and the advice, in schedules of its own.
		then [][]part
	}{
		{renaming("dev", "prod"), [][]part{
			later(creating("prod"), creating("dev"), updating("dev")),
			later(upstreams("init", "prod"), upstreams("up", "prod")),
			later(upstreams("init", "dev"), upstreams("edit", "prod")),
			later(upstreams("edit", "dev"), pruning("dev"), restoring("prod", 0)),
			later(removing("prod"), removing("dev")),
		}},
		{copying("dev"), [][]part{later(updating("dev"), pruning("dev"))}},
		{copying("other"), [][]part{later(removing("other")), later(renaming("other", "prod"))}},
		{copying("gone"), [][]part{later(restoring("gone", 0))}},
		{restoring("dev", 1), [][]part{later(upstreams("up", "dev"))}},
		{restoring("gone", 0), [][]part{later(editing("gone"))}},
		{removing("dev"), [][]part{later(creating("dev"), editing("dev"))}},
		{pruning("dev"), [][]part{later(updating("dev"))}},
		{updating("dev"), [][]part{later(upstreams("up", "dev"))}},
		{rescuing("dev"), [][]part{later(renaming("dev", "prod"), rescuing("prod"))}},
	} {
		t.Run(c.killed.name, func(t *testing.T) {
			stranded, runs := strings.HasPrefix(c.killed.name, "rescue"), 0
			variants := append(c.then, nil)
			requests := live(t, plot{stranded: stranded, parts: []part{{errand: c.killed}}})[0]
			for at := 1; at <= requests; at++ {
				for i, then := range variants {
					// The short runs give each request one variant. A request that lands is the next one that does not.
					if *lives == 0 && at%len(variants) != i || testing.Short() && at%7 != 0 {
						continue
					}
					live(t, plot{stranded: stranded, parts: append([]part{{errand: c.killed, killAt: at}}, then...)})
					runs++
				}
			}
			t.Logf("%d requests, %d schedules", requests, runs)
		})
	}
}

func randomPlot(seed uint64) plot {
	r := rand.New(rand.NewPCG(seed, 1))
	p := plot{seed: seed, stranded: r.IntN(5) == 0}
	for range 2 + r.IntN(4) {
		stack := pick(r, "dev", "dev", "dev", "prod", "prod", "other", "gone")
		errands := []errand{
			renaming("dev", "prod"), renaming("dev", "prod"), renaming(stack, pick(r, lifeStacks...)), copying(stack), copying("dev"),
			restoring(stack, r.IntN(5)), restoring(stack, 0), removing(stack), pruning(stack), creating(stack), editing(stack), updating(stack),
			upstreams("init", stack), upstreams("edit", stack), upstreams("up", stack),
		}
		if p.stranded {
			errands = append(errands, rescuing(stack), rescuing("dev"), rescuing("dev"))
		}
		next := part{errand: pick(r, errands...), waits: r.IntN(2) == 0, lands: r.IntN(2) == 0}
		next.start = time.Duration(r.Int64N(int64(pick(r, 10*time.Millisecond, 500*time.Millisecond, 2*time.Second))))
		if r.IntN(2) == 0 {
			next.killAt = 1 + r.IntN(pick(r, 40, 160))
		}
		p.parts = append(p.parts, next)
	}
	return p
}

func TestRandomLives(t *testing.T) {
	inAnEmptyFolder(t)
	count := cmp.Or(*lives, map[bool]uint64{false: 100, true: 30}[testing.Short()])
	requests := 0
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		for _, sent := range live(t, randomPlot(seed)) {
			requests += sent
		}
	}
	t.Logf("%d schedules, %d requests", count, requests)
}
