package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// TestParity puts upstream's CLI and ours through the same faults, and fails if ours does worse. With -soak the faults
// have their real lengths, and it prints the table in docs/dev/outages.md.
func TestParity(t *testing.T) {
	t.Parallel()
	trials := shortOrSoak(shortTrials, soakTrials)()
	table := &parityTable{}
	tests := map[string]func(*testing.T){}
	for _, trial := range trials {
		tests[trial.String()] = func(t *testing.T) { table.add(trial, compareOn(t, trial)) }
	}
	sideBySide(t, tests)
	if *isSoak {
		table.print(os.Stdout, trials)
	}
}

// comparison lacks an outcome where a CLI did not run to an end.
type comparison struct{ upstream, ours *outcome }

func compareOn(t *testing.T, trial trial) (c comparison) {
	runs := map[string]func(*testing.T){"ours": func(t *testing.T) {
		s, result := trial.play(t, trial.ourCLI())
		c.ours = &result
		if trial.moment != beforeFirstRequest || trial.needsLockTimeout() {
			trial.assertUnharmed(s, result)
		}
	}}
	// Upstream's CLI cannot write to a zonal bucket.
	if trial.store != servers.Rapid {
		runs["upstream"] = func(t *testing.T) {
			_, result := trial.play(t, upstream)
			c.upstream = &result
		}
	}
	sideBySide(t, runs)
	if c.upstream != nil && c.ours != nil {
		assert.Empty(t, c.ours.shortfalls(*c.upstream), "ours did worse than upstream")
	}
	return c
}

// shortfalls lists the ways in which an outcome is worse than another.
func (o outcome) shortfalls(other outcome) (ways []string) {
	if o.hasFailed && !other.hasFailed {
		ways = append(ways, "it failed")
	}
	if o.made < other.made {
		ways = append(ways, fmt.Sprintf("it made %d resources, not %d", o.made, other.made))
	}
	if o.made-o.lost < other.made-other.lost {
		ways = append(ways, fmt.Sprintf("its state has %d ids, not %d", o.made-o.lost, other.made-other.lost))
	}
	if o.lost > other.lost {
		ways = append(ways, fmt.Sprintf("it lost %d ids, not %d", o.lost, other.lost))
	}
	return ways
}

func TestParityCountsEachWayToDoWorse(t *testing.T) {
	t.Parallel()
	whole := outcome{made: 5}
	assert.Empty(t, whole.shortfalls(whole))
	assert.Empty(t, whole.shortfalls(outcome{hasFailed: true, made: 2, lost: 1}))
	assert.Equal(t, []string{"it failed"}, outcome{hasFailed: true, made: 5}.shortfalls(whole))
	assert.Equal(t, []string{"it made 4 resources, not 5", "its state has 4 ids, not 5"}, outcome{made: 4}.shortfalls(whole))
	assert.Equal(t, []string{"it lost 1 ids, not 0"}, outcome{made: 6, lost: 1}.shortfalls(whole))
}

func shortTrials() (trials []trial) {
	// Each fault gets every third of its trials, and the long run has them all.
	troubles := []trouble{{servers.S3, faultproxy.Throttle(1e6), 0}}
	for _, fault := range []faultproxy.Fault{
		faultproxy.Reset, faultproxy.BlackHole, faultproxy.DeadConnections, forbidden, rateLimited, unavailable,
	} {
		troubles = append(troubles, trouble{servers.S3, fault, briefOutage})
	}
	for i, trouble := range troubles {
		for j, trial := range trouble.atEachMoment(afterLock, midway, atCommit) {
			if (i+j)%3 == 0 {
				trials = append(trials, trial)
			}
		}
	}
	// Long enough for requests to time out, and to land after their retries.
	silence := trouble{servers.S3, faultproxy.BlackHole, 20 * time.Second}
	trials = append(trials, trial{silence, beforeFirstRequest, false}, trial{silence, midway, false}, trial{silence, atCommit, false})

	for store, faults := range map[servers.Kind][3]faultproxy.Fault{
		servers.GCS:      {unavailable, forbidden, faultproxy.Reset},
		servers.Azure:    {faultproxy.Reset, unavailable, forbidden},
		servers.Rapid:    {forbidden, faultproxy.Reset, unavailable},
		servers.Postgres: {faultproxy.BlackHole, faultproxy.Reset, faultproxy.DeadConnections},
	} {
		for i, moment := range []moment{afterLock, midway, atCommit} {
			trials = append(trials, trial{trouble{store, faults[i], briefOutage}, moment, moment == midway})
		}
	}
	return trials
}

func soakTrials() (trials []trial) {
	const s = time.Second
	for _, trouble := range []trouble{
		{servers.S3, faultproxy.Reset, 3 * s},
		{servers.S3, faultproxy.Reset, 20 * s},
		{servers.S3, faultproxy.Reset, 30 * s},
		{servers.S3, faultproxy.BlackHole, 120 * s},
		{servers.S3, faultproxy.DeadConnections, 120 * s},
		{servers.S3, forbidden, 3 * s},
		{servers.S3, forbidden, 60 * s},
		{servers.S3, rateLimited, 20 * s},
		{servers.S3, unavailable, 3 * s},
		{servers.S3, unavailable, 70 * s},
		{servers.S3, faultproxy.Throttle(0.4e6), 0},
		{servers.S3, faultproxy.Throttle(1e6), 0},
	} {
		trials = append(trials, trouble.atEachMoment(afterLock, midway, atCommit)...)
	}
	for _, trouble := range []trouble{
		{servers.GCS, faultproxy.Reset, 30 * s},
		{servers.GCS, forbidden, 3 * s},
		{servers.GCS, rateLimited, 70 * s},
		{servers.Rapid, faultproxy.Reset, 30 * s},
		{servers.Rapid, faultproxy.BlackHole, 120 * s},
		{servers.Rapid, forbidden, 3 * s},
		{servers.Rapid, unavailable, 70 * s},
		{servers.Rapid, faultproxy.Throttle(0.4e6), 0},
		{servers.Azure, faultproxy.BlackHole, 120 * s},
		{servers.Azure, forbidden, 3 * s},
		{servers.Azure, unavailable, 70 * s},
		{servers.Postgres, faultproxy.Reset, 20 * s},
		{servers.Postgres, faultproxy.BlackHole, 120 * s},
		{servers.Postgres, faultproxy.Failover, 5 * s},
	} {
		trials = append(trials, trouble.atEachMoment(midway)...)
	}
	return trials
}

// atEachMoment gives a trial for each moment, and one more with a kill for each of the given moments.
func (t trouble) atEachMoment(killed ...moment) (trials []trial) {
	// Before the first request, no connection is open.
	if t.fault != faultproxy.DeadConnections {
		trials = append(trials, trial{t, beforeFirstRequest, false})
	}
	for _, moment := range []moment{afterLock, midway, atCommit} {
		trials = append(trials, trial{t, moment, false})
	}
	for _, moment := range killed {
		trials = append(trials, trial{t, moment, true})
	}
	return trials
}
