package recorder

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
)

// secretsLost is shown by the next update, which also asks the provider to update the resource.
const secretsLost = "its secrets could not be encrypted and were not saved; run `pulumi refresh` to read them again"

// applyHeld saves what it can of an entry that could not be recorded when it came. The run has already failed.
// A result is never dropped: a resource that exists must stay in the state, if only by its id.
func (r *Recorder) applyHeld(entry engine.JournalEntry) {
	serialized, err := r.serialize(entry)
	isResult := entry.Kind == engine.JournalEntrySuccess && entry.State != nil
	if err != nil && isResult {
		serialized, err = r.serialize(withoutSecrets(entry))
		if err == nil && entry.RemoveOld != nil {
			// The properties from before the step are whole, and make the next update repeat it.
			kept := *serialized.State
			kept.InitErrors = entry.State.InitErrors
			record := replay.Record{JournalEntry: serialized, Shares: replay.SharesProperties}
			record.State = &kept
			if r.replayer.Add(record) == nil {
				return
			}
		}
	}
	if err != nil || r.replayer.Add(r.replayer.Shorten(serialized, r.sameSecret)) == nil || !isResult {
		return
	}
	serialized.RemoveOld, serialized.DeleteOld, serialized.PendingReplacementOld = nil, nil, nil
	_ = r.replayer.Add(r.replayer.Shorten(serialized, r.sameSecret)) // It now refers to nothing that could be refused.
}

func withoutSecrets(entry engine.JournalEntry) engine.JournalEntry {
	state := entry.State.Copy()
	state.Inputs, state.Outputs = maps.Clone(state.Inputs), maps.Clone(state.Outputs)
	isSecret := func(_ resource.PropertyKey, value resource.PropertyValue) bool { return value.ContainsSecrets() }
	maps.DeleteFunc(state.Inputs, isSecret)
	maps.DeleteFunc(state.Outputs, isSecret)
	if state.ReplacementTrigger.HasSecrets() {
		state.ReplacementTrigger = property.Value{}
	}
	state.InitErrors = append(slices.Clone(state.InitErrors), secretsLost)
	entry.State = state
	return entry
}
