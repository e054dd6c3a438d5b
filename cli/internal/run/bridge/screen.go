package bridge

import (
	"sync"

	"github.com/mitchellh/go-wordwrap"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
)

// noticeWidth fits a narrow terminal, since upstream's display cuts long lines off.
const noticeWidth = 76

// screen is upstream's display while it redraws a terminal, which erases whatever else is printed there.
type screen struct {
	mu     sync.Mutex
	events chan<- engine.Event
	ended  chan struct{}
}

// ShowNoticesThrough has the display show our notices until the engine's last event. The one reader of events must
// give each to observe before it passes it on.
func (in *Invocation) ShowNoticesThrough(events chan<- engine.Event) (observe func(engine.Event)) {
	s, ended := &in.screen, make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events, s.ended = events, ended
	// Closing comes first: a sender holds the mutex while it waits for the reader, which is the caller.
	end := sync.OnceFunc(func() {
		close(ended)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = nil
	})
	return func(event engine.Event) {
		if event.Type == engine.CancelEvent {
			end()
		}
	}
}

// show returns false if there is no such display.
func (s *screen) show(notice string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events == nil {
		return false
	}
	select {
	case s.events <- engine.NewEvent(engine.StdoutEventPayload{Message: wordwrap.WrapString(notice, noticeWidth) + "\n", Color: colors.Never}):
		return true
	case <-s.ended:
		return false
	}
}
