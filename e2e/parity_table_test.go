package e2e

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// parityTable has a row for each trouble. A cell gives upstream's outcome, a slash, and ours.
type parityTable struct {
	mu      sync.Mutex
	results map[trial]comparison
}

func (p *parityTable) add(played trial, result comparison) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.results == nil {
		p.results = map[trial]comparison{}
	}
	p.results[played] = result
}

func (p *parityTable) print(w io.Writer, order []trial) {
	fmt.Fprint(w, "\n| Store | Fault | Before | Start | Middle | Commit | Ids lost to kills |\n|---|---|---|---|---|---|---|\n")
	var printed []trouble
	for _, trial := range order {
		if _, wasPlayed := p.results[trial]; wasPlayed && !slices.Contains(printed, trial.trouble) {
			printed = append(printed, trial.trouble)
			fmt.Fprintf(w, "| %s |\n", strings.Join(p.row(trial.trouble), " | "))
		}
	}
	fmt.Fprintf(w, "\n%d trials\n", len(p.results))
}

func (p *parityTable) row(t trouble) []string {
	store := map[servers.Kind]string{
		servers.S3: "S3", servers.GCS: "GCS", servers.Rapid: "GCS Rapid", servers.Azure: "Azure", servers.Postgres: "PostgreSQL",
	}[t.store]
	fault := fmt.Sprintf("%s, %g s", t.fault, t.length.Seconds())
	if t.length == 0 {
		fault = t.fault.String() + "/s"
	}
	cells := []string{store, fault}
	var upstreamKilled, oursKilled []*outcome
	for _, moment := range []moment{beforeFirstRequest, afterLock, midway, atCommit} {
		cell := ""
		if c, ok := p.results[trial{t, moment, false}]; ok {
			cell = describeOutcome(c.upstream) + " / " + describeOutcome(c.ours)
		}
		cells = append(cells, cell)
		if c, ok := p.results[trial{t, moment, true}]; ok {
			upstreamKilled, oursKilled = append(upstreamKilled, c.upstream), append(oursKilled, c.ours)
		}
	}
	return append(cells, describeLosses(upstreamKilled)+" / "+describeLosses(oursKilled))
}

const notRun = "-"

func describeOutcome(o *outcome) string {
	switch {
	case o == nil:
		return notRun
	case o.lost > 0:
		return fmt.Sprintf("**loses %d**", o.lost)
	case o.hasFailed:
		return "**fails**"
	default:
		return "ok"
	}
}

func describeLosses(outcomes []*outcome) string {
	if len(outcomes) == 0 || slices.Contains(outcomes, nil) {
		return notRun
	}
	lost := 0
	for _, o := range outcomes {
		lost += o.lost
	}
	return strconv.Itoa(lost)
}
