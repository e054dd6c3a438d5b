package bridge

import (
	"sync"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/stretchr/testify/assert"
)

// Upstream closes the channel after the last event, so a later notice would panic.
func TestNoNoticeFollowsTheEnginesLastEvent(t *testing.T) {
	for range 200 {
		in, events := &Invocation{}, make(chan engine.Event)
		assert.False(t, in.screen.show("too soon"))
		observe := in.ShowNoticesThrough(events)
		var senders sync.WaitGroup
		for range 4 {
			senders.Go(func() {
				for in.screen.show("paused") {
				}
			})
		}
		assert.Equal(t, "paused\n", (<-events).Payload().(engine.StdoutEventPayload).Message)
		observe(engine.NewCancelEvent())
		close(events)
		senders.Wait()
	}
}
