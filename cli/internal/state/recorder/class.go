package recorder

import (
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
)

// class is what an entry asks of storage.
type class int

const (
	// noise has no effect on replay, and is not recorded.
	noise class = iota
	// lazy entries ride along with the next entry that is written.
	lazy
	// refreshed entries protect no side effect. They are written soon, in the background.
	refreshed
	// awaited entries are durable before the engine goes on.
	awaited
	// intent must be durable before a provider is asked to act.
	intent
	// result must be durable before the program or a dependent step sees it.
	result
)

// classify makes the intent and the result of a view or a provider awaited, so that the engine gets no error for them.
// Neither step changes anything in the cloud by itself.
func (r *Recorder) classify(entry engine.JournalEntry) class {
	class := classify(entry)
	if class == intent && mustNotFail(entry.Operation.Resource) {
		r.unfailing.Store(entry.OperationID, true)
		return awaited
	}
	if class == result {
		if _, ok := r.unfailing.Load(entry.OperationID); ok || entry.State != nil && mustNotFail(entry.State) {
			return awaited
		}
	}
	return class
}

// An error for a view reaches a provider that is already at work on the view's owner, and would cost us the owner's
// result. An error for a default provider panics the engine under --continue-on-error.
func mustNotFail(state *resource.State) bool {
	return state.ViewOf != "" || providers.IsProviderType(state.Type)
}

// classes has every kind of entry, with what it usually asks for. A test fails on a kind that upstream adds.
var classes = map[engine.JournalEntryKind]class{
	engine.JournalEntryBegin:                 intent,
	engine.JournalEntrySuccess:               result,
	engine.JournalEntryFailure:               awaited,
	engine.JournalEntryRefreshSuccess:        awaited,
	engine.JournalEntryOutputs:               awaited,
	engine.JournalEntryWrite:                 lazy,
	engine.JournalEntrySecretsManager:        awaited,
	engine.JournalEntryRebuiltBaseState:      lazy,
	engine.JournalEntryExtensionParameterize: lazy,
	engine.JournalEntrySnippets:              awaited,
	engine.JournalEntryStateMigration:        awaited,
}

func classify(entry engine.JournalEntry) class {
	usual, known := classes[entry.Kind]
	switch {
	case !known:
		return awaited // Replay refuses it, which ends the run.
	case entry.Kind == engine.JournalEntryBegin && entry.Operation == nil:
		return noise
	case entry.Kind == engine.JournalEntryBegin:
		return intent
	case entry.IsRefresh:
		return refreshed
	case entry.ElideWrite:
		return lazy
	default:
		return usual
	}
}

func (c class) waits() bool { return c >= awaited }

// mayFail reports whether the engine can be given an error. For any other entry it may panic or hang under
// --continue-on-error, so the error is kept until the run ends.
func (c class) mayFail() bool { return c >= intent }

// renumbers reports whether an entry changes what later entries' indices mean. The engine must not go on as if
// one had been applied when it was not, and it can be told so safely.
func renumbers(entry engine.JournalEntry) bool {
	return entry.Kind == engine.JournalEntryWrite || entry.Kind == engine.JournalEntryRebuiltBaseState ||
		entry.Kind == engine.JournalEntryStateMigration
}
