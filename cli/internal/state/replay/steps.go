package replay

import (
	"cmp"
	"encoding/json"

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

// Step is one change to one resource. It holds no property, and so no secret.
type Step struct {
	// Operation is create, update, delete, read, import or refresh.
	Operation string       `json:"operation"`
	Outcome   Outcome      `json:"outcome"`
	URN       resource.URN `json:"urn"`
	ID        resource.ID  `json:"id,omitempty"`
}

// IsChange reports whether a step is done and changed something other than Pulumi's own book-keeping, which
// providers and the root stack are.
func (s Step) IsChange() bool {
	return s.Outcome == Done &&
		(!s.URN.IsValid() || s.URN.QualifiedType() != resource.RootStackType && !providers.IsProviderType(s.URN.Type()))
}

// MayHaveActed reports whether the step may have changed something in a cloud.
func (s Step) MayHaveActed() bool {
	done := s
	done.Outcome = Done
	return s.Outcome != Failed && s.Operation != refreshOperation && done.IsChange()
}

// PendingStep describes a pending operation of a deployment.
func PendingStep(op apitype.OperationV2) Step {
	return Step{Operation: operationNames[op.Type], Outcome: Pending, URN: op.Resource.URN, ID: op.Resource.ID}
}

const refreshOperation = "refresh"

var operationNames = map[apitype.OperationType]string{
	apitype.OperationTypeCreating: "create",
	apitype.OperationTypeUpdating: "update",
	apitype.OperationTypeDeleting: "delete",
	apitype.OperationTypeReading:  "read",
	"importing":                   "import",
}

// Salvage lists the steps that some records of a damaged log tell of.
func Salvage(stored [][]byte) []Step {
	var s steps
	for _, data := range stored {
		var record Record
		if json.Unmarshal(data, &record) != nil {
			continue
		}
		_, hasBegin := s.open[record.OperationID]
		if !hasBegin && record.Kind == apitype.JournalEntryKindSuccess && record.State != nil && record.RemoveOld == nil {
			s.list = append(s.list, Step{Operation: "create", Outcome: Done, URN: record.State.URN, ID: record.State.ID})
		} else if !record.IsRefresh {
			s.observe(record.JournalEntry, record.Shares, apitype.ResourceV3{})
		}
	}
	return s.list
}

type steps struct {
	list []Step
	// open maps an operation that has begun to its place in list.
	open map[int64]int
}

func (s *steps) observe(entry apitype.JournalEntry, shares Sharing, replaced apitype.ResourceV3) {
	state := *cmp.Or(entry.State, &replaced)
	index, isOpen := s.open[entry.OperationID]
	switch {
	case entry.Kind == apitype.JournalEntryKindBegin && entry.Operation != nil:
		if s.open == nil {
			s.open = map[int64]int{}
		}
		s.open[entry.OperationID] = len(s.list)
		s.list = append(s.list, PendingStep(*entry.Operation))
	case isOpen && entry.Kind == apitype.JournalEntryKindFailure:
		s.list[index].Outcome = Failed
		delete(s.open, entry.OperationID)
	case isOpen:
		s.list[index].Outcome, s.list[index].ID = Done, cmp.Or(state.ID, s.list[index].ID)
		delete(s.open, entry.OperationID)
	case entry.IsRefresh && entry.Kind != apitype.JournalEntryKindFailure && shares == "":
		s.list = append(s.list, Step{Operation: refreshOperation, Outcome: Done, URN: state.URN, ID: state.ID})
	}
}
