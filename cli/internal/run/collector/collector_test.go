package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/fstest"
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
	followHeap()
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

func TestASmallContainerKeepsTheDefault(t *testing.T) {
	assert.False(t, isInSmallContainer(fstest.MapFS{}))
	for _, file := range []string{"memory.max", "memory/memory.limit_in_bytes"} {
		for limit, isSmall := range map[string]bool{"536870912\n": true, "2147483648\n": false, "max\n": false, "9223372036854771712\n": false} {
			assert.Equal(t, isSmall, isInSmallContainer(fstest.MapFS{file: {Data: []byte(limit)}}), "%s: %s", file, limit)
		}
	}
}
