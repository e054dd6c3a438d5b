package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestOutageOfTheLink(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){
		"long upload meets one 503":  aLongUploadMeetsOneError,
		"dead pool is dropped":       aTimeoutDropsThePool,
		"postgres,failover,middle":   aFailoverIsSurvived(midway),
		"postgres,failover,commit":   aFailoverIsSurvived(atCommit),
		"postgres,waiting holds two": aWaitingRunHoldsFewConnections,
	}
	remote := []servers.Kind{servers.S3, servers.GCS, servers.Rapid, servers.Azure, servers.Postgres}
	for _, kind := range remote {
		tests["dead connections,"+string(kind)] = deadConnectionsAreLeft(kind)
	}
	// The short links are slower and carry less, so that an upload still takes longer than a request may stand still.
	for _, kind := range shortOrSoak(remote[:1], remote) {
		tests["large state,"+string(kind)] = eachByteGoesUpOnce(kind, shortOrSoak(0.1e6, 0.4e6), shortOrSoak(150_000, 2_600_000), 1, 1)
		tests["large creates,"+string(kind)] = eachByteGoesUpOnce(kind, shortOrSoak(0.15e6, 1e6), 0, 8, shortOrSoak(12_000, 500_000))
	}
	sideBySide(t, tests)
}

// grow deploys one more resource, which adds that many bytes to the state.
func (s *remoteStack) grow(size int) {
	s.t.Helper()
	// The state holds the value as an input and as an output.
	s.Program.Resources = append(s.Program.Resources, resourcesNamed(size/2, "large")...)
	s.succeed(ours, "up")
}

// The same update goes over a fast link and over a thin one.
func eachByteGoesUpOnce(kind servers.Kind, bitsPerSecond float64, stateSize, creates, createSize int) func(*testing.T) {
	upload := func(t *testing.T, link faultproxy.Fault) int64 {
		s := stageRemote(t, kind, deployed)
		if stateSize > 0 {
			s.grow(stateSize)
		}
		var names []string
		for i := range creates {
			names = append(names, fmt.Sprintf("new%d", i))
		}
		s.Program.Resources = append(s.Program.Resources, resourcesNamed(createSize, names...)...)
		before := s.proxy.Uploaded()
		s.proxy.Begin(link)
		result := s.start(ours, "up", "--parallel", "32").Wait()
		require.NoError(t, result.Err())
		assert.NotContains(t, result.Stderr, storeIsFailing)
		assert.Subset(t, s.Provider.Names(), names)
		s.assertAtRest(s.Provider.Names()...)
		return s.proxy.Uploaded() - before
	}
	return func(t *testing.T) {
		fast, thin := upload(t, faultproxy.Fault{}), upload(t, faultproxy.Throttle(int(bitsPerSecond)))
		t.Logf("uploaded %d bytes over a fast link, and %d over the thin one", fast, thin)
		// The longer run renews its lock, and cuts its log into other segments.
		assert.Less(t, thin, fast+fast/50+30_000)
	}
}

func aLongUploadMeetsOneError(t *testing.T) {
	const size = 200_000
	// The upload alone takes longer than the run's patience.
	seconds, timeout := shortOrSoak(6, 17), shortOrSoak("4s", "15s")
	s := stageRemote(t, servers.S3, deployed)
	s.Program.Resources = append(s.Program.Resources, resourcesNamed(size/2, "large")...)
	var uploads atomic.Int64
	s.Program.OnEnd = func(context.Context) error {
		s.proxy.Begin(faultproxy.Throttle(8 * size / seconds))
		s.tap.refuse(func(r *http.Request) bool { return writeTo(s.CheckpointKey())(r) && uploads.Add(1) == 1 },
			http.StatusServiceUnavailable, "SlowDown")
		return nil
	}
	require.NoError(t, s.start(ours.With("PULUMI_DIY_BACKEND_STORE_TIMEOUT="+timeout), "up").Wait().Err())
	assert.EqualValues(t, 2, uploads.Load())
	s.assertAtRest("large", "r0", "r1")
}

// The connections stay dead for good, so the run has to leave them.
func deadConnectionsAreLeft(kind servers.Kind) func(*testing.T) {
	return func(t *testing.T) {
		s := stageRemote(t, kind, deployed)
		require.NoError(t, s.startIntoOutage(faultproxy.DeadConnections, ours).Wait().Err())
		assert.Positive(t, s.proxy.DeadTried())
		s.assertAtRest("r0", "r1", "r2", "r3")
	}
}

func aTimeoutDropsThePool(t *testing.T) {
	const poolSize = 4
	s := stageRemote(t, servers.S3, deployed)
	burst := testbed.Resources(18, nil)[2:]
	last := testbed.Resource{Name: "last"}
	var gates []*testbed.Gate
	for _, resource := range burst {
		gates = append(gates, s.Provider.Hold(testbed.After(testbed.Create, resource.Name)))
		last.DependsOn = append(last.DependsOn, resource.Name)
	}
	s.Program.Resources = slices.Concat(s.Program.Resources, burst, []testbed.Resource{last})
	lastGate := s.Provider.Hold(testbed.After(testbed.Create, last.Name))
	// No renewal takes a connection meanwhile.
	process := s.start(ours.With("PULUMI_DIY_BACKEND_LOCK_LEASE=1h"), "up", "--parallel", "32")
	for _, gate := range gates {
		s.await(process, gate.Reached())
	}

	// Results that come one by one while the store is slow each open a connection.
	slowStore := testbed.NewGate()
	s.tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if slowStore.Pass(r.Context()) == nil {
			store.ServeHTTP(w, r)
		}
	})
	for _, gate := range gates {
		gate.Open()
		if slowStore.Arrivals() < poolSize {
			time.Sleep(300 * time.Millisecond)
		}
	}
	slowStore.Open()
	s.await(process, lastGate.Reached())
	require.GreaterOrEqual(t, s.proxy.Connections(), poolSize, "the test needs a pool")

	s.proxy.Begin(faultproxy.DeadConnections)
	lastGate.Open()
	require.NoError(t, process.Wait().Err())
	assert.Equal(t, 1, s.proxy.DeadTried())
}

func aFailoverIsSurvived(moment moment) func(*testing.T) {
	return func(t *testing.T) {
		trial := trial{trouble{servers.Postgres, faultproxy.Failover, lasting(5)}, moment, false}
		s, outcome := trial.play(t, ours)
		trial.assertUnharmed(s, outcome)
		assert.NotRegexp(t, "(?i)access denied", outcome.result.Output())
	}
}

func aWaitingRunHoldsFewConnections(t *testing.T) {
	const limit = 2
	s := stageRemote(t, servers.Postgres, deployed)
	s.Program = sceneProgram(40)
	slow := testbed.Resource{Name: "slow"}
	for _, resource := range s.Program.Resources {
		slow.DependsOn = append(slow.DependsOn, resource.Name)
	}
	s.Program.Resources = append(s.Program.Resources, slow)
	// With round trips that take a while, the burst uses as many connections as it may.
	s.proxy.BeforeSend(func() { time.Sleep(20 * time.Millisecond) })
	process, gate := s.startUntilCreated("slow", ours.With("PULUMI_DIY_BACKEND_LOCK_LEASE=6s"), "--parallel", "32")
	t.Logf("%d connections were open after the burst", s.proxy.Connections())

	require.Eventually(t, func() bool { return s.proxy.Connections() <= limit }, time.Minute, 20*time.Millisecond)
	// A connection that was closed takes a moment to leave the count.
	over := 0
	require.Never(t, func() bool {
		if over++; s.proxy.Connections() <= limit {
			over = 0
		}
		return over > 20
	}, shortOrSoak(5*time.Second, time.Minute), 50*time.Millisecond, "renewals opened more connections")
	gate.Open()
	require.NoError(t, process.Wait().Err())
}
