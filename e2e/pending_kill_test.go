package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var (
	pendingKills = flag.Int("pending-kills", 20, "the kills in TestTheNextJobAloneFollowsAKill, shared evenly")
	pendingSeed  = flag.Int("pending-seed", 0, "the first seed of those; each further kill adds one")
)

// pendingWorkload is a stack of one kind, before the update that is killed.
type pendingWorkload struct {
	kind     testbed.Kind
	deployed int
}

const (
	deployedBeforeKill = 4
	declaredAtKill     = 10
)

func (w pendingWorkload) String() string {
	if w.deployed == 0 {
		return string(w.kind) + ", first update"
	}
	return string(w.kind)
}

// program is the first count resources. At revision 2 the deployed ones are replaced, half of them delete-first.
func (w pendingWorkload) program(count, revision int) testbed.Program {
	resources := kindResources(w.kind, count)
	for i := range resources {
		resources[i].Inputs["replace"] = fmt.Sprint("v", revision)
		resources[i].DeleteBeforeReplace = i%2 == 0
		if name, isFixed := resources[i].Inputs["name"]; isFixed && i%2 == 1 {
			resources[i].Inputs["name"] = fmt.Sprint(name, "-v", revision)
		}
		if i%3 == 2 {
			resources[i].DependsOn = []string{resources[i-1].Name}
		}
	}
	return testbed.Program{Resources: resources}
}

// addLookAlikes gives other people, for every other resource, one with all the same inputs but its name.
func (w pendingWorkload) addLookAlikes(s *stack, revision int) {
	for i, resource := range w.program(declaredAtKill, revision).Resources {
		if w.kind.GeneratesNames() {
			resource.Inputs["name"] = fmt.Sprintf("%s-%07x", resource.Name, 0xabc0000+i)
		} else if name, isFixed := resource.Inputs["name"]; isFixed {
			resource.Inputs["name"] = fmt.Sprint(name, "-theirs")
		}
		if i%2 == 1 {
			_, err := s.Provider.AddForeign(w.kind, resource.Inputs)
			require.NoError(s.t, err)
		}
	}
}

// The ways in which a kill ends.
const (
	healed  = "healed"
	stopped = "stopped"
)

// TestTheNextJobAloneFollowsAKill kills an update at a seeded provider call, and then only runs it again.
func TestTheNextJobAloneFollowsAKill(t *testing.T) {
	t.Parallel()
	workloads := []pendingWorkload{{testbed.Generated, 0}}
	for _, kind := range testbed.Kinds {
		workloads = append(workloads, pendingWorkload{kind, deployedBeforeKill})
	}
	var mu sync.Mutex
	counts := map[[2]string]int{}
	t.Cleanup(func() {
		columns := []string{"kills", "with pending creates", healed, stopped}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprintf(table, "kind\t%s\t\n", strings.Join(columns, "\t"))
		for _, w := range workloads {
			fmt.Fprintf(table, "%s\t", w)
			for _, column := range columns {
				fmt.Fprintf(table, "%d\t", counts[[2]string{w.String(), column}])
			}
			fmt.Fprintln(table)
		}
		table.Flush()
	})

	var images sync.Map
	for seed := *pendingSeed; seed < *pendingSeed+*pendingKills; seed++ {
		w := workloads[seed%len(workloads)]
		t.Run(fmt.Sprintf("%s/seed=%d", w, seed), func(t *testing.T) {
			t.Parallel()
			t.Logf("to repeat: make test-pending PENDING_SEED=%d PENDING_KILLS=1", seed)
			s := newProject(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{})
			if image, ok := images.Load(w); ok {
				require.NoError(t, s.Restore(t.Context(), image.(testbed.Image), s.backend))
			} else {
				require.NoError(t, s.Init(t.Context(), ours))
				if s.Program = w.program(w.deployed, 1); w.deployed > 0 {
					s.succeed(ours, "up")
				}
				images.Store(w, captureImage(s))
			}
			columns := w.killAndFollow(s, rand.New(rand.NewPCG(uint64(seed), 0)))
			mu.Lock()
			defer mu.Unlock()
			for _, column := range append(columns, "kills") {
				counts[[2]string{w.String(), column}]++
			}
		})
	}
}

func (w pendingWorkload) killAndFollow(s *stack, random *rand.Rand) (columns []string) {
	revision, changes := 1, declaredAtKill-w.deployed
	// A provider that sees no change replaces nothing.
	if w.deployed > 0 && w.kind != testbed.Careless && random.IntN(2) == 0 {
		revision, changes = 2, changes+w.deployed
	}
	w.addLookAlikes(s, revision)
	s.Program = w.program(declaredAtKill, revision)
	// The delay keeps several calls under way, on both sides of their effect.
	hurry := s.Provider.Delay(testbed.Changes, 10*time.Millisecond)
	at, diffs := 1+random.IntN(2*changes), parallelDiff(random.Uint64())
	s.killAt(testbed.From(at, testbed.Changes), ours.With(diffs), "up", "--parallel", "4")
	hurry()

	before := s.Provider.Things()
	if strings.Contains(s.succeed(ours, "state", "pending", "list").Stdout, "  create  ") {
		columns = append(columns, "with pending creates")
	}
	result := s.run(nextJob().With(diffs), "up", "--skip-preview=false")
	state, things := s.checkpoint(), s.Provider.Things()
	s.assertNoCopyAndNoStranger(state)
	isForeign := func(thing testbed.Thing) bool { return thing.IsForeign }
	assert.Equal(s.t, keep(before, isForeign), keep(things, isForeign))

	outcome := healed
	if result.ExitCode == exitPending {
		if outcome = stopped; w.kind != testbed.Fixed { // Only a create can tell whether a name clashes.
			assert.Equal(s.t, before, things, "a job that stops changes nothing")
		}
	} else {
		require.NoError(s.t, result.Err())
		assert.Empty(s.t, state.PendingOperations)
		s.assertStateIsCloud(declaredAtKill)
		s.succeed(ours, "preview", "--expect-no-changes")
	}
	if w.kind.GeneratesNames() {
		assert.Equal(s.t, healed, outcome)
	}
	return append(columns, outcome)
}

func keep[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !match(item) })
}

func (s *stack) assertNoCopyAndNoStranger(state testbed.State) {
	s.t.Helper()
	copies, ids := map[string]int{}, kindIDs(state)
	for _, thing := range s.Provider.Things() {
		if thing.IsForeign {
			assert.NotContains(s.t, ids, thing.ID, "a stranger's resource was adopted")
		} else {
			copies[fmt.Sprint(thing.Name, " ", thing.Inputs["replace"])]++
		}
	}
	maps.DeleteFunc(copies, func(_ string, count int) bool { return count == 1 })
	assert.Empty(s.t, copies, "these were made twice")
}
