package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const storeIsFailing, storeIsBack = "The state store is failing", "The state store is back"

// TestParity has the outages of a chain of creates, and of slow creates that are followed by a kill.
func TestOutageIsRiddenOut(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"only create,403":           theOnlyCreateEndsDuring(forbidden, lasting(3)),
		"only create,resets":        theOnlyCreateEndsDuring(faultproxy.Reset, lasting(30)),
		"only create,503":           theOnlyCreateEndsDuring(unavailable, lasting(70)),
		"recovery,s3":               aRecoveryMeets(trouble{servers.S3, forbidden, lasting(30)}),
		"recovery,rapid":            aRecoveryMeets(trouble{servers.Rapid, forbidden, lasting(30)}),
		"recovery,postgres":         aRecoveryMeets(trouble{servers.Postgres, faultproxy.Reset, lasting(30)}),
		"queued job,both cut off":   aQueuedJobIsCutOff(true),
		"queued job,waiter cut off": aQueuedJobIsCutOff(false),
		"it says so":                aPausedRunSaysSo,
	})
}

func theOnlyCreateEndsDuring(fault faultproxy.Fault, length time.Duration) func(*testing.T) {
	return func(t *testing.T) {
		s := stageRemote(t, servers.S3, deployed)
		s.Program = sceneProgram(3)
		process, gate := s.startUntilCreated("r2", ours)
		met := s.proxy.Begin(fault)
		gate.Open()
		s.endAfter(process, met, length)

		require.NoError(t, process.Wait().Err())
		s.assertAtRest("r0", "r1", "r2")
		assert.Empty(t, s.rescueFiles())
	}
}

func aRecoveryMeets(trouble trouble) func(*testing.T) {
	return func(t *testing.T) {
		s := stageRemote(t, trouble.store, unfinished)
		begin, isMet := s.prepare(trouble.fault)
		s.onceLocked(begin)
		process := s.start(ours.Bare(), s.journalArgs("recover", "--yes")...)
		s.awaitCondition(process, isMet)
		sleepUnlessEnded(process, trouble.length)
		s.proxy.End()

		require.NoError(t, process.Wait().Err())
		s.assertRecovered()
	}
}

func aQueuedJobIsCutOff(isHolderToo bool) func(*testing.T) {
	return func(t *testing.T) {
		// The outage outlasts both the lease and the patience of a run that was not told to wait.
		const lease, outage = 12 * time.Second, 20 * time.Second
		const waiterKey = "waiter-access-key"
		s := stageRemote(t, servers.S3, deployed)
		s.Program = sceneProgram(3)
		holder, gate := s.startUntilCreated("r2", ours.With("PULUMI_DIY_BACKEND_LOCK_LEASE="+lease.String()))
		lock := s.keys(s.LockPrefix())
		s.Program = sceneProgram(4)
		waiter := s.start(waiting().With("AWS_ACCESS_KEY_ID="+waiterKey), "up")
		s.awaitOutput(waiter, "Waiting up to")

		s.tap.refuse(func(r *http.Request) bool { return isHolderToo || isSignedBy(r, waiterKey) },
			http.StatusServiceUnavailable, "ServiceUnavailable")
		sleepUnlessEnded(waiter, outage)
		// The waiter is back first, so it sees the lock as it was before the outage.
		read := s.tap.beforeOthers(func(r *http.Request) bool { return isSignedBy(r, waiterKey) })
		s.await(waiter, read)
		sleepUnlessEnded(waiter, time.Second)
		s.tap.set(nil)
		before := s.object(lock[0])
		s.awaitCondition(holder, func() bool {
			require.Contains(t, s.keys(s.LockPrefix()), lock[0], "the holder was robbed")
			return !slices.Equal(before, s.object(lock[0]))
		})

		gate.Open()
		require.NoError(t, holder.Wait().Err())
		require.NoError(t, waiter.Wait().Err())
		assert.NotContains(t, waiter.Output(), "Took over")
		s.assertAtRest("r0", "r1", "r2", "r3")
	}
}

func isSignedBy(r *http.Request, accessKey string) bool {
	return strings.Contains(r.Header.Get("Authorization"), "Credential="+accessKey+"/")
}

// beforeOthers ends the tap's rule for matching requests alone, and closes the channel at the first of them.
func (p *tap) beforeOthers(match func(*http.Request) bool) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, rule := testbed.NewGate(), p.rule
	first.Open()
	p.rule = func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if match(r) {
			_ = first.Pass(r.Context()) // It is open.
			store.ServeHTTP(w, r)
		} else {
			rule(w, r, store)
		}
	}
	return first.Reached()
}

func aPausedRunSaysSo(t *testing.T) {
	s := stageRemote(t, servers.S3, deployed)
	s.Program = sceneProgram(4)
	process, gate := s.startUntilCreated("r2", ours, "--json")
	s.proxy.Begin(unavailable)
	gate.Open()
	s.awaitOutput(process, storeIsFailing)
	assert.NotContains(t, s.Provider.Names(), "r3", "a create began while the run was paused")
	assert.NotContains(t, process.Output(), storeIsBack)
	s.proxy.End()

	result := process.Wait()
	require.NoError(t, result.Err())
	s.assertAtRest("r0", "r1", "r2", "r3")
	failing := linesWith(result.Stderr, storeIsFailing)
	require.Len(t, failing, 1)
	for _, pattern := range []string{"SlowDown", `up to 9m\d+s`, "Ctrl-C"} {
		assert.Regexp(t, pattern, failing[0])
	}
	assert.Len(t, linesWith(result.Stderr, storeIsBack), 1)
	assert.NotContains(t, result.Output(), "test-secret-key")

	require.NotEmpty(t, result.Stdout)
	for values := json.NewDecoder(strings.NewReader(result.Stdout)); values.More(); {
		require.NoError(t, values.Decode(new(map[string]any)), "stdout is not JSON")
	}
}

func linesWith(output, text string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(output)), func(line string) bool { return !strings.Contains(line, text) })
}

func TestOnATerminalThePauseIsPartOfTheDisplay(t *testing.T) {
	t.Parallel()
	s := stageRemote(t, servers.S3, deployed)
	cli := ours
	cli.Wrapper = []string{"sh", "-c", `stty cols 80 rows 40; exec "$@"`, "sh"}
	gate := s.Provider.Hold(testbed.After(testbed.Delete, "r0"))
	process, _ := s.startOnTerminal(cli, "destroy", "--yes", "--skip-preview")
	s.await(process, gate.Reached())
	s.proxy.Begin(unavailable)
	gate.Open()
	// What is printed once is erased by the next frame, and what the display holds is drawn again.
	s.awaitCondition(process, func() bool { return strings.Count(process.Output(), "The state store is failing") >= 3 })
	assert.Contains(t, process.Output(), "press Ctrl-C to stop")
	s.proxy.End()
	require.NoError(t, process.Wait().Err())
	assert.Empty(t, s.checkpoint().Names())
}
