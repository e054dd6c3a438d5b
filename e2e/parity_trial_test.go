package e2e

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// trouble is a fault on a store. With no length, it lasts to the end of the run.
type trouble struct {
	store  servers.Kind
	fault  faultproxy.Fault
	length time.Duration
}

// moment is when a fault begins. Each is the same event for both CLIs.
type moment string

const (
	beforeFirstRequest moment = "before"
	// afterLock is as soon as the run's lock has been written.
	afterLock moment = "start"
	// midway is as the create in the middle of the chain ends. The slow creates end only after the fault does.
	midway moment = "middle"
	// atCommit is as the program ends.
	atCommit moment = "commit"
)

// trial is an update that adds a chain of resources and some slow ones beside it, and meets trouble.
type trial struct {
	trouble
	moment moment
	// isKilled ends the run with SIGKILL: at the commit just before the fault ends, and otherwise when the run has
	// done all that it will, but for one create that never ends.
	isKilled bool
}

// outcome is what became of a trial.
type outcome struct {
	// hasFailed reports that the CLI exited with an error.
	hasFailed bool
	// made counts new resources, and lost those of them whose ids are not in the state after recovery.
	made, lost int

	result    testbed.Result
	state     testbed.State
	leftovers []string
}

func (t trial) String() string {
	name := fmt.Sprintf("%s,%s,%s,%s", t.store, t.fault, t.length, t.moment)
	if t.isKilled {
		name += ",killed"
	}
	return name
}

// needsLockTimeout reports an outage that a run which has written nothing would report rather than wait for.
func (t trial) needsLockTimeout() bool {
	return t.moment == beforeFirstRequest && t.fault != forbidden && t.length > 10*time.Second
}

func (t trial) ourCLI() testbed.CLI {
	if t.needsLockTimeout() {
		return waiting()
	}
	return ours
}

// trialNames are the resources that a trial adds.
func trialNames() (chain, slow []string) {
	for i := range shortOrSoak(4, 30) {
		chain = append(chain, fmt.Sprintf("link%d", i))
	}
	for i := range shortOrSoak(2, 10) {
		slow = append(slow, fmt.Sprintf("slow%d", i))
	}
	return chain, slow
}

func resourcesNamed(payload int, names ...string) (resources []testbed.Resource) {
	for i, name := range names {
		resources = append(resources, testbed.Resource{Name: name, Inputs: testbed.Values{"data": testbed.Payload(payload, uint64(i))}})
	}
	return resources
}

// trialStarts holds a place for each trial that has yet to meet its fault. Only until then is it busy.
var trialStarts = make(chan struct{}, 2*runtime.NumCPU())

func (t trial) awaitTurn() (leave func()) {
	// The few long trials of a short run set its length, so they go first.
	if !*isSoak && t.length > briefOutage {
		return func() {}
	}
	trialStarts <- struct{}{}
	return sync.OnceFunc(func() { <-trialStarts })
}

func (t trial) play(test *testing.T, cli testbed.CLI) (*remoteStack, outcome) {
	leave := t.awaitTurn()
	defer leave()

	s := stageRemote(test, t.store, deployed)
	existing := len(s.Program.Resources)
	chain, slow := trialNames()
	s.Program.Resources = slices.Concat(s.Program.Resources, testbed.Chain(resourcesNamed(200, chain...)), resourcesNamed(200, slow...))
	results := len(s.Program.Resources)
	if t.isKilled && t.moment != atCommit {
		s.Program.Resources = append(s.Program.Resources, testbed.Resource{Name: "endless"})
		s.Provider.Hold(testbed.Before(testbed.Create, "endless"))
	}
	met, slowCreates := t.arm(s)

	process := s.start(cli, "up", "--parallel", "32")
	s.awaitCondition(process, met)
	leave()
	sleepUnlessEnded(process, t.length)
	if t.isKilled && t.moment == atCommit {
		process.Kill()
		process.Wait()
	}
	if t.length > 0 {
		s.proxy.End()
	}
	if t.moment == midway {
		sleepUnlessEnded(process, shortOrSoak(0, 15*time.Second))
		slowCreates.Open()
	}
	if t.isKilled {
		awaitResults(process, results)
		process.Kill()
	}

	o := outcome{result: process.Wait()}
	require.True(test, t.isKilled || !o.result.Killed, "the run hung")
	o.hasFailed = o.result.ExitCode > 0
	o.leftovers = slices.Concat(s.keys(s.LockPrefix()), s.keys(s.JournalPrefix()), s.rescueFiles())
	o.state = s.stateAfterRecovery()
	things := s.Provider.Things()
	o.made, o.lost = len(things)-existing, len(testbed.Untracked(o.state, things))
	return s, o
}

// arm has the fault begin at its moment.
func (t trial) arm(s *remoteStack) (isMet func() bool, slowCreates *testbed.Gate) {
	begin, isMet := s.prepare(t.fault)
	switch t.moment {
	case beforeFirstRequest:
		begin()
	case afterLock:
		s.onceLocked(begin)
	case midway:
		chain, slow := trialNames()
		slowCreates = s.Provider.Hold(testbed.After(testbed.Create, slow...))
		s.Provider.On(testbed.After(testbed.Create, chain[len(chain)/2]), func(ctx context.Context, _ testbed.Event) error {
			for slowCreates.Arrivals() < len(slow) && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			begin()
			return nil
		})
	case atCommit:
		s.Program.OnEnd = func(context.Context) error {
			begin()
			return nil
		}
	}
	return isMet, slowCreates
}

// awaitResults returns when the program has seen that many results, or has had no new one for half a minute.
func awaitResults(process *testbed.Process, count int) {
	for seen, moved := 0, time.Now(); seen < count && time.Since(moved) < 30*time.Second; {
		select {
		case <-process.Done():
			return
		case <-time.After(20 * time.Millisecond):
		}
		if now := len(process.Seen()); now > seen {
			seen, moved = now, time.Now()
		}
	}
}

// assertUnharmed requires that the fault made no difference, whatever it did to upstream.
func (t trial) assertUnharmed(s *remoteStack, o outcome) {
	s.t.Helper()
	chain, slow := trialNames()
	assert.False(s.t, o.hasFailed, "the run failed")
	assert.Equal(s.t, len(chain)+len(slow), o.made, "resources made")
	assert.Zero(s.t, o.lost, "ids lost")
	assert.Empty(s.t, testbed.Audit(o.state, s.Provider.Things(), o.result.Seen))
	if o.result.ExitCode == 0 {
		assert.Empty(s.t, o.leftovers)
		assert.Empty(s.t, o.state.PendingOperations)
		entries := slices.DeleteFunc(s.keys(".pulumi/history/"), func(key string) bool { return !strings.HasSuffix(key, ".history.json") })
		assert.Len(s.t, entries, 2, "history entries: the state that was found, and the run")
	}
}
