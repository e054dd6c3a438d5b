package seam

import (
	"os"

	"github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"golang.org/x/term"
)

// ShowNotices sends the fork's notices through a display that would erase them from the terminal. Give each of the
// engine's events to what it returns.
func (b *Backend) ShowNotices(events chan<- engine.Event, options display.Options) func(engine.Event) {
	redraws := options.IsInteractive && options.Type == display.DisplayProgress && !options.JSONDisplay && !options.SummaryJSON
	if !redraws || !term.IsTerminal(int(os.Stderr.Fd())) {
		return func(engine.Event) {}
	}
	return b.Bridge().Invocation.ShowNoticesThrough(events)
}
