package replay

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Outcome is how a step ended, as far as the journal knows.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Failed  Outcome = "failed"
	Pending Outcome = "pending"
)

// Millis is a length of time, or a moment counted from the start of a run by its own clock.
type Millis int64

// MillisOf is never zero, which stands for a time that is not known.
func MillisOf(d time.Duration) Millis { return Millis(max(d.Milliseconds(), 1)) }

// Duration converts.
func (m Millis) Duration() time.Duration { return time.Duration(m) * time.Millisecond }

// Step is one change to one resource. It holds no property, and so no secret.
type Step struct {
	// Operation is create, update, delete, read, import or refresh.
	Operation string       `json:"operation"`
	Outcome   Outcome      `json:"outcome"`
	URN       resource.URN `json:"urn"`
	ID        resource.ID  `json:"id,omitempty"`
	Start     Millis       `json:"startMs,omitempty"`
	End       Millis       `json:"endMs,omitempty"`
	// Storage is how long it waited for the journal, which only its own run knows.
	Storage Millis `json:"storageMs,omitempty"`
	// Critical is set in the chain of dependencies that set the run's length.
	Critical bool `json:"critical,omitempty"`
}

// Length is zero for a step that has not ended, or has no times.
func (s Step) Length() Millis { return max(s.End-s.Start, 0) }

// IsBookkeeping is true of providers and the root stack, which are only Pulumi's own.
func (s Step) IsBookkeeping() bool {
	return s.URN.IsValid() && (s.URN.QualifiedType() == resource.RootStackType || providers.IsProviderType(s.URN.Type()))
}

// IsChange reports whether a step is done, and is not book-keeping.
func (s Step) IsChange() bool { return s.Outcome == Done && !s.IsBookkeeping() }

// MayHaveActed reports whether the step may have changed something in a cloud.
func (s Step) MayHaveActed() bool {
	return s.Outcome != Failed && s.Operation != refreshOperation && !s.IsBookkeeping()
}

// PendingStep describes a pending operation of a deployment.
func PendingStep(op apitype.OperationV2) Step {
	return Step{Operation: operationNames[op.Type], Outcome: Pending, URN: op.Resource.URN, ID: op.Resource.ID}
}

const refreshOperation, deleteOperation = "refresh", "delete"

var operationNames = map[apitype.OperationType]string{
	apitype.OperationTypeCreating: "create",
	apitype.OperationTypeUpdating: "update",
	apitype.OperationTypeDeleting: deleteOperation,
	apitype.OperationTypeReading:  "read",
	"importing":                   "import",
}

// Salvage lists the steps that some records of a damaged log tell of.
func Salvage(stored [][]byte) []Step { return new(Tracker).Add(stored) }

// Tracker follows a run's steps. It needs no state to replay them on.
type Tracker struct {
	list []Step
	// places maps an operation that has begun to its place in list.
	places map[int64]int
	// needs are the resources that each step's own must follow.
	needs map[resource.URN][]resource.URN
}

// Add takes further records, passes over any that cannot be read, and returns all steps so far.
func (t *Tracker) Add(stored [][]byte) []Step {
	for _, data := range stored {
		var record Record
		if json.Unmarshal(data, &record) != nil {
			continue
		}
		_, hasBegin := t.places[record.OperationID]
		if !hasBegin && record.Kind == apitype.JournalEntryKindSuccess && record.State != nil && record.RemoveOld == nil {
			t.list = append(t.list, Step{Operation: "create", Outcome: Done, URN: record.State.URN, ID: record.State.ID})
		} else if !record.IsRefresh {
			t.observe(record, apitype.ResourceV3{})
		}
	}
	return slices.Clone(t.list)
}

func (t *Tracker) observe(record Record, replaced apitype.ResourceV3) {
	state := *cmp.Or(record.State, &replaced)
	index, hasBegun := t.places[record.OperationID]
	isOpen := hasBegun && t.list[index].Outcome == Pending
	switch {
	case record.Kind == apitype.JournalEntryKindBegin && record.Operation != nil:
		if t.places == nil {
			t.places, t.needs = map[int64]int{}, map[resource.URN][]resource.URN{}
		}
		step := PendingStep(*record.Operation)
		step.Start = record.At
		t.places[record.OperationID], t.needs[step.URN] = len(t.list), needsOf(record.Operation.Resource)
		t.list = append(t.list, step)
	case isOpen && record.Kind == apitype.JournalEntryKindFailure:
		t.list[index].Outcome, t.list[index].End = Failed, record.At
	case isOpen:
		t.list[index].Outcome, t.list[index].End, t.list[index].ID = Done, record.At, cmp.Or(state.ID, t.list[index].ID)
	case record.IsRefresh && record.Kind != apitype.JournalEntryKindFailure && record.Shares == "":
		t.list = append(t.list, Step{Operation: refreshOperation, Outcome: Done, URN: state.URN, ID: state.ID})
	}
}

// NoteWait adds to the time that an operation has waited for the journal.
func (r *Replayer) NoteWait(operation int64, waited time.Duration) {
	if index, hasBegun := r.steps.places[operation]; hasBegun {
		r.steps.list[index].Storage += Millis(waited.Round(time.Millisecond).Milliseconds())
	}
}
