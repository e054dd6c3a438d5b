package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"runtime"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/sync/errgroup"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
)

// Sharing says how much of an entry's state is left out, because the base resource that it replaces has it.
type Sharing string

const (
	// SharesAll is a state that is the base resource. The entry has none.
	SharesAll Sharing = "all"
	// SharesProperties is a state with the base resource's inputs and outputs. The entry has the rest.
	SharesProperties Sharing = "properties"
)

// Record is one record of the log: upstream's journal entry, less what it shares with the base.
type Record struct {
	apitype.JournalEntry
	Shares Sharing `json:"shares,omitempty"`
	// At is when the engine made the entry. It is zero in a journal of an earlier release.
	At Millis `json:"at,omitempty"`
}

// Encode returns the record's stored form.
func (r Record) Encode() ([]byte, error) { return checkpoint.Marshal(r) }

// decode parses stored records, on all cores.
func decode(stored [][]byte) ([]Record, error) {
	records := make([]Record, len(stored))
	workers := runtime.GOMAXPROCS(0)
	var group errgroup.Group
	for first := range workers {
		group.Go(func() error {
			for i := first; i < len(stored); i += workers {
				if err := json.Unmarshal(stored[i], &records[i]); err != nil {
					return fmt.Errorf("entry %d: %w", i+1, err)
				}
			}
			return nil
		})
	}
	return records, group.Wait()
}

// SameSecret reports whether two ciphertexts hold one value.
type SameSecret func(a, b string) bool

// Shorten returns the record for the next entry. It compares the entry with the base itself: the engine's word
// that nothing changed is loose, and is given even after it has made an output secret in place.
func (r *Replayer) Shorten(entry apitype.JournalEntry, same SameSecret) Record {
	// The engine may name the state of a step that failed. That is in no snapshot, so there is nothing to remove.
	for _, operation := range []**int64{&entry.RemoveNew, &entry.DeleteNew, &entry.PendingReplacementNew} {
		if *operation != nil && !r.producers[**operation] {
			*operation = nil
		}
	}
	record := Record{JournalEntry: entry}
	base, ok := r.baseResource(entry.RemoveOld)
	if !ok || entry.State == nil ||
		!sameProperties(base.Inputs, entry.State.Inputs, same) || !sameProperties(base.Outputs, entry.State.Outputs, same) {
		return record
	}
	rest := *entry.State
	rest.Inputs, rest.Outputs, base.Inputs, base.Outputs = nil, nil, nil, nil
	record.State, record.Shares = &rest, SharesProperties

	a, errA := json.Marshal(rest)
	b, errB := json.Marshal(base)
	if errA == nil && errB == nil && bytes.Equal(a, b) {
		record.State, record.Shares = nil, SharesAll
	}
	return record
}

// expand reverses Shorten, and gives the entry a state of its own.
func (r *Replayer) expand(record Record) (apitype.JournalEntry, error) {
	entry := record.JournalEntry
	if record.Shares != "" {
		state, ok := r.baseResource(entry.RemoveOld)
		switch {
		case !ok:
			return entry, errors.New("it shares its state with a resource that is not there")
		case record.Shares == SharesProperties && entry.State != nil:
			inputs, outputs := state.Inputs, state.Outputs
			state = *entry.State
			state.Inputs, state.Outputs = inputs, outputs
		case record.Shares != SharesAll:
			return entry, fmt.Errorf("it shares %q of its state, which has no meaning here", record.Shares)
		}
		entry.State = &state
	}
	return detach(entry, r.stash.hide), nil
}

func sameProperties(a, b map[string]any, same SameSecret) bool {
	return maps.EqualFunc(a, b, func(a, b any) bool { return sameValue(a, b, same) })
}

func sameValue(a, b any, same SameSecret) bool {
	cipherA, secretA := ciphertext(a)
	cipherB, secretB := ciphertext(b)
	if secretA || secretB {
		return cipherA != "" && cipherB != "" && (cipherA == cipherB || same(cipherA, cipherB))
	}
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && sameProperties(a, b, same)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, func(a, b any) bool { return sameValue(a, b, same) })
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	default:
		return reflect.DeepEqual(a, b)
	}
}

// ciphertext knows a secret in both its forms: just serialized, and read from JSON.
func ciphertext(value any) (text string, isSecret bool) {
	switch value := value.(type) {
	case *apitype.SecretV1:
		return value.Ciphertext, true
	case map[string]any:
		text, _ = value["ciphertext"].(string)
		if signature, _ := value[resource.SigKey].(string); signature == resource.SecretSig {
			return text, true
		}
	}
	return "", false
}
