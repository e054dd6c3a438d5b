package checkpoint

import (
	"bytes"
	"encoding/json"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// Partial is a state that was parsed in part, which takes a fraction of the memory.
type Partial struct {
	apitype.CheckpointV3
	// Resources counts all of them.
	Resources int
}

// parseWith parses the body, and has each resource take another form.
func parseWith[R any](c *Checkpoint) (state *Partial, resources []R, err error) {
	if err := supported(c.Version, c.Features); err != nil {
		return nil, nil, err
	}
	var body struct {
		Stack  tokens.QName `json:"stack"`
		Latest *struct {
			apitype.DeploymentV3
			Resources []R `json:"resources"`
		} `json:"latest"`
	}
	if err := json.Unmarshal(c.Body, &body); err != nil {
		return nil, nil, err
	}
	if state = (&Partial{CheckpointV3: apitype.CheckpointV3{Stack: body.Stack}}); body.Latest != nil {
		state.Latest, state.Resources, resources = new(body.Latest.DeploymentV3), len(body.Latest.Resources), body.Latest.Resources
	}
	return state, resources, nil
}

// Narrowed parses only some resources.
func (c *Checkpoint) Narrowed(keep func(resource.URN) bool) (*Partial, error) {
	state, resources, err := parseWith[borrowed](c)
	for _, stored := range resources {
		var r apitype.ResourceV3
		if err := enterURN(stored, &r); err != nil {
			return nil, err
		}
		if keep(r.URN) {
			if err := json.Unmarshal(stored, &r); err != nil {
				return nil, err
			}
			state.Latest.Resources = append(state.Latest.Resources, r)
		}
	}
	return state, err
}

// enterURN reads no further than a resource's URN, which both CLIs write first.
func enterURN(stored []byte, r *apitype.ResourceV3) error {
	decoder := json.NewDecoder(bytes.NewReader(stored))
	if _, err := decoder.Token(); err == nil {
		if name, _ := decoder.Token(); name == "urn" {
			return decoder.Decode(&r.URN)
		}
	}
	return json.Unmarshal(stored, r)
}

// unread stands for a resource's inputs or outputs.
type unread struct{}

// Outline parses all but the resources' inputs and outputs, at which the integrity check does not look.
func (c *Checkpoint) Outline() (*apitype.DeploymentV3, error) {
	state, resources, err := parseWith[struct {
		apitype.ResourceV3
		Inputs  unread `json:"inputs"`
		Outputs unread `json:"outputs"`
	}](c)
	if err != nil || state.Latest == nil {
		return nil, err
	}
	state.Latest.Resources = make([]apitype.ResourceV3, len(resources))
	for i := range resources {
		state.Latest.Resources[i] = resources[i].ResourceV3
	}
	return state.Latest, nil
}
