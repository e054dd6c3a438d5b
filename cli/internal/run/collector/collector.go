// Package collector paces the garbage collector. Go's default lets the heap grow by its live size between two
// collections, which on a small heap spends much time to save little memory.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/collector/ballast"
)

const (
	// The heap may grow by roomFactor times its live size, as long as that keeps it under modestHeap. A large stack
	// therefore peaks no higher than it does with the default.
	roomFactor, modestHeap = 4, 416 << 20
	defaultPercent         = 100
)

// Pace starts the pacing, unless the user has set Go's own variables or memory is scarce. Later calls do nothing.
var Pace = sync.OnceFunc(func() {
	ballast.Drop()
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" && !isInSmallContainer(os.DirFS("/sys/fs/cgroup")) {
		followHeap()
	}
})

func followHeap() {
	afterEachCollection(func() { debug.SetGCPercent(percentFor(liveHeap())) })
}

func percentFor(live uint64) int {
	if live == 0 || live >= modestHeap {
		return defaultPercent
	}
	return max(defaultPercent, int(100*min(roomFactor*live, modestHeap-live)/live))
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func afterEachCollection(act func()) {
	// A smaller object could share its block with one that lives on.
	runtime.AddCleanup(new([64]byte), func(struct{}) {
		act()
		afterEachCollection(act)
	}, struct{}{})
}
