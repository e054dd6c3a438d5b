package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/parallel"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

const parallelReads = 16

// Entry is upstream's record of an update, with a field that upstream ignores.
type Entry struct {
	backend.UpdateInfo
	Details Details `json:"journaling,omitzero"`
}

// Origin is who made a version, where, and how.
type Origin struct {
	User string `json:"user,omitempty"`
	Host string `json:"host,omitempty"`
	PID  int    `json:"pid,omitempty"`
	// Command has no arguments, since they can hold secrets.
	Command string `json:"command,omitempty"`
}

// Details are what only this CLI records.
type Details struct {
	Origin
	// Replaced is the hash of the state that an edit replaced.
	Replaced string        `json:"replacedSha256,omitempty"`
	Steps    []replay.Step `json:"steps,omitempty"`
	// MoreSteps is how many were left out.
	MoreSteps int     `json:"moreSteps,omitempty"`
	Errors    *Sealed `json:"errors,omitempty"`
	Timing    Timing  `json:"timing,omitzero"`
}

// Sealed is a JSON list of [Failure], encrypted as the run's secrets are.
type Sealed struct {
	Provider   apitype.SecretsProvidersV1 `json:"secretsProvider"`
	Ciphertext string                     `json:"ciphertext"`
}

// Failure is one error that a run showed.
type Failure struct {
	URN     string `json:"urn,omitempty"`
	Message string `json:"message"`
}

// Read returns a version's entry, with its number.
func (f Folder) Read(ctx context.Context, v Version) (*Entry, error) {
	object, err := f.Store.Read(ctx, v.Entry.Key)
	entry := &Entry{}
	if err == nil {
		err = decode(object.Data, entry)
	}
	if err != nil {
		return nil, fmt.Errorf("reading history file %s: %w", v.Entry.Key, err)
	}
	entry.Version = v.Number
	return entry, nil
}

// State returns a version's checkpoint.
func (f Folder) State(ctx context.Context, v Version) (*checkpoint.Checkpoint, error) {
	if v.Checkpoint.Key == "" {
		return nil, fmt.Errorf("version %d has no checkpoint beside %s", v.Number, v.Entry.Key)
	}
	object, err := f.Store.Read(ctx, v.Checkpoint.Key)
	var state *checkpoint.Checkpoint
	if err == nil {
		state, err = checkpoint.Decode(object.Data)
	}
	if err != nil {
		return nil, fmt.Errorf("the state of version %d cannot be read: %s: %w", v.Number, v.Checkpoint.Key, err)
	}
	return state, nil
}

// StateAt returns the state at a place in Versions. It has the stack's present name, so a rename changes no resource.
func (h *History) StateAt(ctx context.Context, at int) (state apitype.TypedDeployment, err error) {
	stored, err := h.State(ctx, h.Versions[at])
	if err != nil {
		return state, err
	}
	state.Version, state.Features = stored.Version, stored.Features
	if state.Deployment, _, err = stored.StateAs(h.Project, h.Name); err != nil {
		err = fmt.Errorf("the state of version %d cannot be read: %w", h.Versions[at].Number, err)
	}
	return state, err
}

// StateOf is StateAt for a version's number.
func (h *History) StateOf(ctx context.Context, number int) (apitype.TypedDeployment, error) {
	at, err := h.Find(number)
	if err != nil {
		return apitype.TypedDeployment{}, err
	}
	return h.StateAt(ctx, at)
}

// Page is upstream's paging: newest first, from page 1, and everything if size is not positive.
func (h *History) Page(ctx context.Context, size, page int) ([]backend.UpdateInfo, error) {
	versions := slices.Clone(h.Versions)
	slices.Reverse(versions)
	if size > 0 {
		size = min(size, len(versions))
		versions = versions[min(min(max(page, 1)-1, len(versions))*size, len(versions)):]
		versions = versions[:min(size, len(versions))]
	}
	updates := make([]backend.UpdateInfo, len(versions))
	return updates, parallel.Each(ctx, parallelReads, versions, func(ctx context.Context, i int, v Version) error {
		entry, err := h.Read(ctx, v)
		if err == nil {
			updates[i] = entry.UpdateInfo
		}
		return err
	})
}

// NewestEntry returns the newest entry that is not damaged, or nil.
func (h *History) NewestEntry(ctx context.Context) (*Entry, error) {
	return h.NewestThat(ctx, func(*Entry) bool { return true })
}

// IsRun is false for an edit of the state.
func (e *Entry) IsRun() bool {
	return e.Kind != apitype.StackImportUpdate && e.Kind != apitype.RenameUpdate
}

// KnowsConfig is false if the history has only edits that had no configuration to carry, as a move from another project has.
func (h *History) KnowsConfig(ctx context.Context) (bool, error) {
	found, err := h.NewestThat(ctx, func(e *Entry) bool { return e.IsRun() || len(e.Config) > 0 })
	return found != nil, err
}

// NewestThat returns nil if no entry matches. It passes over those that are damaged or gone.
func (h *History) NewestThat(ctx context.Context, matches func(*Entry) bool) (*Entry, error) {
	for _, v := range slices.Backward(h.Versions) {
		object, err := h.Store.Read(ctx, v.Entry.Key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if entry := (&Entry{}); err == nil && decode(object.Data, entry) == nil && matches(entry) {
			entry.Version = v.Number
			return entry, nil
		}
	}
	return nil, nil
}
