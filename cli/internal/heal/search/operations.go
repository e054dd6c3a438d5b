package search

import (
	"maps"
	"slices"
	"strings"
	"time"

	pkgresource "github.com/pulumi/pulumi/pkg/v3/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// These are stored among a resource's initialization errors, for which any CLI's next update asks its provider to
// update it. A later run knows them by their text.
const (
	InterruptedCreate = "its create was interrupted, so the next update finishes it"
	InterruptedUpdate = "an update of it was interrupted, so the next update repeats that"
	InterruptedDelete = "a delete of it was interrupted, and it is not known to be whole"
)

// MarkUnfinished adds one of those, unless the program would have the engine replace the resource for it.
func MarkUnfinished(state *State, reason string) {
	if !slices.Contains(state.InitErrors, reason) && !slices.Contains(state.ReplaceOnChanges, "*") {
		state.InitErrors = append(slices.Clone(state.InitErrors), reason)
	}
}

// Live returns the resource that a pending create's URN, or a former URN of it, now stands for.
func Live(create *State, resources []*State) *State {
	for _, state := range resources {
		if !state.Delete && (state.URN == create.URN || slices.Contains(create.Aliases, state.URN)) {
			return state
		}
	}
	return nil
}

// RecordedProvider returns the very provider that a reference names, if the state has it.
func RecordedProvider(reference string, resources []*State) *State {
	for _, other := range resources {
		if strings.HasPrefix(reference, string(other.URN)) && reference == ReferenceTo(other) {
			return other
		}
	}
	return nil
}

// ReferenceTo is how a resource names its provider.
func ReferenceTo(provider *State) string { return string(provider.URN) + "::" + string(provider.ID) }

// IsSuperseded tells a create that a later run has repeated from a pending replacement, which the engine starts with a
// copy of the time at which the old resource was created.
func IsSuperseded(create *State, resources []*State) bool {
	live := Live(create, resources)
	return live != nil && !live.External && !sameTime(create.Created, live.Created)
}

func sameTime(a, b *time.Time) bool { return a == b || a != nil && b != nil && a.Equal(*b) }

// SubjectOf returns the resource in a cloud that a pending update or delete was about, if the state still has one.
// An update has no id, and may have a new URN.
func SubjectOf(op pkgresource.Operation, resources []*State) (subject *State) {
	if op.Type == pkgresource.OperationTypeUpdating {
		subject = Live(op.Resource, resources)
	} else if i := slices.IndexFunc(resources, func(state *State) bool {
		return op.Type == pkgresource.OperationTypeDeleting && state.ID == op.Resource.ID && state.Delete == op.Resource.Delete &&
			(state.URN == op.Resource.URN || state.Type == op.Resource.Type && state.Provider == op.Resource.Provider)
	}); i >= 0 {
		subject = resources[i]
	}
	if subject == nil || IsOnlyInState(subject) || subject.PendingReplacement || subject.External || subject.ViewOf != "" {
		return nil
	}
	return subject
}

// InputsShown returns a resource's inputs with the values that its outputs show in their place, for a provider whose
// Read gives no inputs. The engine would otherwise see no difference.
func InputsShown(inputs resource.PropertyMap, found *Reading) resource.PropertyMap {
	shown := maps.Clone(inputs)
	for _, key := range compare(inputs, found).differing {
		shown = replaced(shown, resource.PropertyPath{key}, found.value(resource.PropertyPath{key}))
	}
	return KeepSecret(shown, inputs, nil)
}
