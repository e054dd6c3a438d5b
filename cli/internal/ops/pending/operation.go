package pending

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/replay"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
)

// Operation is a pending operation, as a person needs to see it. It holds no secret.
type Operation struct {
	// Operation is create, update, delete, read or import.
	Operation string       `json:"operation"`
	URN       resource.URN `json:"urn"`
	Type      tokens.Type  `json:"type"`
	ID        resource.ID  `json:"id,omitempty"`
	Provider  string       `json:"provider,omitempty"`
	// Replaces is the id of the resource that a create was to take the place of.
	Replaces resource.ID `json:"replaces,omitempty"`
	// Inputs are the recorded ones, with secrets masked.
	Inputs map[string]any `json:"inputs"`
	// Candidates are a create's likely ids, the likeliest first.
	Candidates []resource.ID `json:"candidates"`

	// landmarks are the inputs that best identify it.
	landmarks []leaf
}

// List describes a deployment's pending operations.
func List(deployment *apitype.DeploymentV3) []Operation {
	operations := []Operation{}
	if deployment == nil {
		return operations
	}
	known := newRecords(deployment)
	for _, op := range deployment.PendingOperations {
		state := op.Resource
		described := Operation{
			Operation: replay.PendingStep(op).Operation, URN: state.URN, Type: state.Type, ID: state.ID, Provider: state.Provider,
			Inputs: masked(state.Inputs), Candidates: []resource.ID{}, landmarks: landmarks(state),
		}
		live := known.live(state)
		switch {
		case isCreate(op) && !isOnlyInState(state):
			for _, candidate := range known.candidates(state) {
				if known.holder(state, candidate.id) == nil {
					described.Candidates = append(described.Candidates, candidate.id)
				}
			}
			if live != nil && replaces(state, *live) {
				described.Replaces = live.ID
			}
		case op.Type == apitype.OperationTypeUpdating && live != nil:
			described.ID = live.ID
		}
		operations = append(operations, described)
	}
	return operations
}

// Creates counts the pending creates.
func Creates(deployment *apitype.DeploymentV3) (count int) {
	if deployment != nil {
		for _, op := range deployment.PendingOperations {
			if isCreate(op) {
				count++
			}
		}
	}
	return count
}

// Clear returns a deployment without the named operations, or without any if none is named, and those it dropped.
func Clear(deployment *apitype.DeploymentV3, names []string) (*apitype.DeploymentV3, []Operation, error) {
	if deployment == nil {
		deployment = &apitype.DeploymentV3{}
	}
	chosen := map[resource.URN]bool{}
	for _, name := range names {
		urn, err := lookUp(deployment.PendingOperations, name, "operation")
		if err != nil {
			return nil, nil, err
		}
		chosen[urn] = true
	}
	after, cleared := *deployment, []Operation{}
	after.PendingOperations = nil
	for i, op := range List(deployment) {
		if len(names) == 0 || chosen[op.URN] {
			cleared = append(cleared, op)
		} else {
			after.PendingOperations = append(after.PendingOperations, deployment.PendingOperations[i])
		}
	}
	return &after, cleared, nil
}

// lookUp takes a URN, or a resource's name if only one operation's URN has it.
func lookUp(operations []apitype.OperationV2, name, noun string) (resource.URN, error) {
	var found []string
	for _, op := range operations {
		urn := op.Resource.URN
		if string(urn) == name || string(urn) == strings.TrimSpace(name) {
			return urn, nil
		}
		if urn.IsValid() && urn.Name() == name && !slices.Contains(found, string(urn)) {
			found = append(found, string(urn))
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%q has no pending %s; `pulumi state pending list` shows those that do", name, noun)
	case 1:
		return resource.URN(found[0]), nil
	default:
		return "", fmt.Errorf("%q is the name of several; give one of these URNs:\n  %s", name, strings.Join(found, "\n  "))
	}
}

func isCreate(op apitype.OperationV2) bool {
	return op.Type == apitype.OperationTypeCreating || isClaimed(op)
}

// isClaimed finds a create that upstream's `refresh` was given an id for. It marks that as an import, and its engine
// then drops the operation. A real import has its id in ImportID.
func isClaimed(op apitype.OperationV2) bool {
	return op.Type == "importing" && op.Resource.ID != "" && op.Resource.ID != op.Resource.ImportID
}

// isOnlyInState reports that there is nothing to find in any cloud, as for a component or a provider.
func isOnlyInState(state apitype.ResourceV3) bool {
	return !state.Custom || strings.HasPrefix(string(state.Type), "pulumi:") || statediff.IsOnlyAValue(state.Type)
}
