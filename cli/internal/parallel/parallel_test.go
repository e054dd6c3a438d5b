package parallel

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEachTakesEveryItemOnceWithinItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, started := make([]int, 10), time.Now()
		assert.NoError(t, Each(t.Context(), 4, calls, func(_ context.Context, i, _ int) error {
			time.Sleep(time.Second)
			calls[i]++
			return nil
		}))
		assert.Equal(t, []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, calls)
		assert.Equal(t, 3*time.Second, time.Since(started))
	})
}

func TestTheFirstErrorOfEachEndsTheRest(t *testing.T) {
	failure := errors.New("first")
	var ended atomic.Int64
	err := Each(t.Context(), 3, make([]int, 6), func(ctx context.Context, i, _ int) error {
		if i == 2 {
			return failure
		}
		<-ctx.Done()
		ended.Add(1)
		return ctx.Err()
	})
	assert.Same(t, failure, err)
	assert.EqualValues(t, 5, ended.Load())
}
