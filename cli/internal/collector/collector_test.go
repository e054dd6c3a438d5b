package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyASmallHeapGetsMoreRoom(t *testing.T) {
	for megabytes, percent := range map[uint64]int{0: 100, 20: 400, 104: 300, 208: 100, 300: 100, 4000: 100} {
		assert.Equal(t, percent, percentFor(megabytes<<20), "%d MB", megabytes)
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	Pace()
	reaches := func(percent uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(sample)
			return sample[0].Value.Uint64() == percent
		}, time.Minute, time.Millisecond)
	}
	reaches(400)
	large := make([]byte, modestHeap)
	reaches(100)
	runtime.KeepAlive(large)
	reaches(400)
}
