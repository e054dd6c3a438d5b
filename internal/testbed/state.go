package testbed

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// State is a stack's deployment.
type State struct {
	apitype.DeploymentV3
	// Features are those that a reader must know.
	Features []string
}

// ParseExport parses the format of `stack export` and `stack import`.
func ParseExport(data []byte) (State, error) {
	var export struct {
		Features   []string
		Deployment apitype.DeploymentV3
	}
	if err := json.Unmarshal(data, &export); err != nil {
		return State{}, fmt.Errorf("parsing an exported stack: %w", err)
	}
	return State{DeploymentV3: export.Deployment, Features: export.Features}, nil
}

// IsGuarded reports that the checkpoint names an unfinished journal.
func (s State) IsGuarded() bool { return slices.Contains(s.Features, "unfinished-journal-v1") }

// Names lists the test provider's resources, sorted. One that is being replaced may appear twice.
func (s State) Names() []string {
	var names []string
	for _, resource := range s.Resources {
		if resource.Type == ResourceType || kindOf(string(resource.Type)) != "" {
			names = append(names, resource.URN.Name())
		}
	}
	slices.Sort(names)
	return names
}

// Resource returns the resource of that name that is not marked for deletion, or nil.
func (s State) Resource(name string) *apitype.ResourceV3 {
	for i, resource := range s.Resources {
		if resource.URN.Name() == name && !resource.Delete {
			return &s.Resources[i]
		}
	}
	return nil
}

// Pending lists the names of the resources that have a pending operation of the given type, sorted.
func (s State) Pending(operation apitype.OperationType) []string {
	var names []string
	for _, pending := range s.PendingOperations {
		if pending.Type == operation {
			names = append(names, pending.Resource.URN.Name())
		}
	}
	slices.Sort(names)
	return names
}
