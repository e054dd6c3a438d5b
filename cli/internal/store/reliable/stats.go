package reliable

import (
	"maps"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
)

// Usage sums requests, failed ones included. A listing or a batch of deletes counts as one, however many pages it has.
type Usage struct {
	Requests           int
	BytesUp, BytesDown int64
	// Time is the sum of the requests' durations, which may overlap.
	Time time.Duration
}

func (u Usage) plus(other Usage) Usage {
	return Usage{u.Requests + other.Requests, u.BytesUp + other.BytesUp, u.BytesDown + other.BytesDown, u.Time + other.Time}
}

// Stats is what a Store has asked of its backend: the total, and its parts.
type Stats struct {
	Usage
	// ByOperation is keyed by read, stat, create, replace, put, copy, probe, confirm, list, delete, start, append, seal and close.
	ByOperation map[string]Usage
}

type meter struct {
	mu    sync.Mutex
	stats Stats
}

// Stats returns the usage so far.
func (s *Store) Stats() Stats {
	s.meter.mu.Lock()
	defer s.meter.mu.Unlock()
	return Stats{s.meter.stats.Usage, maps.Clone(s.meter.stats.ByOperation)}
}

// Failures counts the requests that the store has failed, whether or not a retry then worked.
func (s *Store) Failures() int64 { return s.failures.Load() }

func (s *Store) record(r request, downloaded int64, took time.Duration, err error) {
	outcome := "ok"
	if err != nil {
		outcome = redact(err)
	}
	logging.V(7).Infof("store: %s %q: %d bytes up, %d down, %s: %s", r.name, r.key, r.upload, downloaded, took, outcome)

	s.meter.mu.Lock()
	defer s.meter.mu.Unlock()
	stats, used := &s.meter.stats, Usage{1, r.upload, downloaded, took}
	if stats.ByOperation == nil {
		stats.ByOperation = map[string]Usage{}
	}
	stats.Usage = stats.plus(used)
	stats.ByOperation[r.name] = stats.ByOperation[r.name].plus(used)
	s.largest.Store(max(s.largest.Load(), r.upload, downloaded))
}
