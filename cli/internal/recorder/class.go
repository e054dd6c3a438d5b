package recorder

import "github.com/pulumi/pulumi/pkg/v3/engine"

// class is what an entry asks of storage.
type class int

const (
	// noise has no effect on replay, and is not recorded.
	noise class = iota
	// lazy entries ride along with the next entry that is written.
	lazy
	// refreshed entries protect no side effect. They are written soon, in the background.
	refreshed
	// settled entries are durable before the engine goes on.
	settled
	// intent must be durable before a provider is asked to act.
	intent
	// result must be durable before the program or a dependent step sees it.
	result
)

func classify(entry engine.JournalEntry) class {
	switch {
	case entry.Kind == engine.JournalEntryBegin && entry.Operation == nil:
		return noise
	case entry.Kind == engine.JournalEntryBegin:
		return intent
	case entry.IsRefresh:
		return refreshed
	case entry.ElideWrite,
		entry.Kind == engine.JournalEntryWrite,
		entry.Kind == engine.JournalEntryRebuiltBaseState,
		entry.Kind == engine.JournalEntryExtensionParameterize:
		return lazy
	case entry.Kind == engine.JournalEntrySuccess:
		return result
	default:
		return settled
	}
}

func (c class) waits() bool { return c >= settled }

// mayFail reports whether the engine can be given an error. For any other entry it may panic or hang under
// --continue-on-error, so the error is kept until the run ends.
func (c class) mayFail() bool { return c >= intent }
