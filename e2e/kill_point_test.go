package e2e

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// killPoint is the moment when so many provider events have happened, and then so many storage requests.
// The zero value is never reached.
type killPoint struct{ events, requests int }

func (p killPoint) String() string {
	return fmt.Sprintf("provider event %d + %d storage requests", p.events, p.requests)
}

// runShape counts what happens in a run that is left alone.
type runShape struct {
	events int
	// Storage requests before the first event lock the stack and guard it. Those after the last commit and clean up.
	requestsBefore, requestsAfter int
}

// choosePoint takes the kinds of point in turn, so that a few consecutive seeds cover them all.
func choosePoint(seed uint64, random *rand.Rand, shape runShape) killPoint {
	switch seed % 5 {
	case 0:
		// Lean towards the late requests: the early ones only read.
		return killPoint{0, 1 + int(math.Sqrt(random.Float64())*float64(shape.requestsBefore))}
	case 1, 3:
		return killPoint{shape.events, 1 + random.IntN(shape.requestsAfter)}
	case 2:
		return killPoint{1 + random.IntN(shape.events), 0}
	default:
		return killPoint{1 + random.IntN(shape.events), 1 + random.IntN(2)}
	}
}

// killer follows one run, and kills it at a point.
type killer struct {
	*stack
	kind servers.Kind

	mu     sync.Mutex
	victim *testbed.Process // nil outside the run
	point  killPoint
	shape  runShape
}

// newKiller restores the image on a new backend.
func newKiller(t *testing.T, kind servers.Kind, image testbed.Image) *killer {
	t.Helper()
	k := &killer{kind: kind}
	var options servers.Options
	if kind != servers.Files {
		options.OnRequest = func(int64) { k.onRequest() }
	}
	k.stack = newProject(t, newBackend(t, kind, options), testbed.StackOptions{})
	require.NoError(t, k.Restore(t.Context(), image, k.backend))
	k.Provider.On(testbed.Changes, func(context.Context, testbed.Event) error {
		k.onEvent()
		return nil
	})
	return k
}

// interrupt runs the operation until the point, or to its end if the point never comes.
func (k *killer) interrupt(cli testbed.CLI, op operation, point killPoint) (testbed.Result, runShape) {
	k.t.Helper()
	k.Program = op.program
	victim := func() *testbed.Process {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.victim, k.point, k.shape = k.start(cli, op.args()...), point, runShape{}
		return k.victim
	}()
	if k.kind == servers.Files {
		k.watchFiles(victim)
	}
	result := victim.Wait()

	k.mu.Lock()
	defer k.mu.Unlock()
	k.victim = nil
	return result, k.shape
}

// watchFiles counts each change in the folder's listing as a request, since files make none.
func (k *killer) watchFiles(victim *testbed.Process) {
	var last []string
	for {
		select {
		case <-victim.Done():
			return
		case <-time.After(100 * time.Microsecond):
		}
		// A listing may fail while folders come and go.
		if keys, err := k.backend.Keys(k.t.Context(), ""); err == nil && !slices.Equal(keys, last) {
			last = keys
			k.onRequest()
		}
	}
}

func (k *killer) onEvent() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.victim == nil {
		return
	}
	k.shape.events++
	k.shape.requestsAfter = 0
	if k.shape.events == k.point.events && k.point.requests == 0 {
		k.victim.Kill()
	}
}

func (k *killer) onRequest() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.victim == nil {
		return
	}
	if k.shape.events == 0 {
		k.shape.requestsBefore++
	}
	k.shape.requestsAfter++
	if k.shape.events >= k.point.events && k.point.requests > 0 {
		if k.point.requests--; k.point.requests == 0 {
			k.victim.Kill()
		}
	}
}
