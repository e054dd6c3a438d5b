package bridge

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

// timing is where a tenure's persistence time went, phase by phase.
type timing struct{ phases []string }

func (t *timing) measure(phase string) (stop func()) {
	started := time.Now()
	return func() { t.add(phase, time.Since(started)) }
}

func (t *timing) add(phase string, took time.Duration) {
	t.phases = append(t.phases, fmt.Sprintf("%s %s", phase, took.Round(time.Millisecond)))
}

func (t *timing) log(stats reliable.Stats) {
	var requests []string
	for _, name := range slices.Sorted(maps.Keys(stats.ByOperation)) {
		usage := stats.ByOperation[name]
		requests = append(requests, fmt.Sprintf("%d %s in %s", usage.Requests, name, usage.Time.Round(time.Millisecond)))
	}
	logging.V(7).Infof("persistence time: %s; %d requests, %d bytes up, %d down: %s", strings.Join(t.phases, ", "),
		stats.Requests, stats.BytesUp, stats.BytesDown, strings.Join(requests, ", "))
}
