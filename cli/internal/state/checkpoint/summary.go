package checkpoint

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// Summary is what a list of stacks needs to know of a state.
type Summary struct {
	// Deployed is false for a stack that has only been created. The rest is then zero.
	Deployed  bool      `json:"deployed"`
	Time      time.Time `json:"time"`
	Resources int       `json:"resources"`
	Pending   int       `json:"pendingOperations"`
}

func summaryOf(d *apitype.DeploymentV3) *Summary {
	if d == nil {
		return &Summary{}
	}
	return &Summary{Deployed: true, Time: d.Manifest.Time, Resources: len(d.Resources), Pending: len(d.PendingOperations)}
}

// Summarize counts what the body holds, without building its resources.
func (c *Checkpoint) Summarize() (*Summary, error) {
	if err := supported(c.Version, c.Features); err != nil {
		return nil, err
	}
	var state struct {
		Latest *struct {
			Manifest  apitype.ManifestV1 `json:"manifest"`
			Resources []struct{}         `json:"resources"`
			Pending   []struct{}         `json:"pending_operations"`
		} `json:"latest"`
	}
	if err := json.Unmarshal(c.Body, &state); err != nil || state.Latest == nil {
		return &Summary{}, err
	}
	d := state.Latest
	return &Summary{Deployed: true, Time: d.Manifest.Time, Resources: len(d.Resources), Pending: len(d.Pending)}, nil
}

// Canonical returns a summary if the body is byte for byte what [New] would make of it, and otherwise nil. Only then
// is it known where its parts lie, and that no later part overrides an earlier one.
func (c *Checkpoint) Canonical() *Summary {
	if c.canonical != nil {
		return c.canonical
	}
	state, err := c.Parsed()
	if err != nil {
		return nil
	}
	if body, err := Marshal(state); err != nil || !bytes.Equal(body, c.Body) {
		return nil
	}
	return summaryOf(state.Latest)
}
