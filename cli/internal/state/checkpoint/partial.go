package checkpoint

import (
	"bytes"
	"encoding/json"
	"hash/maphash"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	skimmer "github.com/segmentio/encoding/json"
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
	// This parser passes over what is not wanted several times faster. No state is written from its result, and
	// encoding/json has written the body or checked its syntax.
	if err := skimmer.Unmarshal(c.Body, &body); err != nil {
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

// Differing returns two states without the resources that are the same in both but for their ciphertexts, and counts those.
// old may be nil.
func Differing(old, next *Checkpoint) (before, after *apitype.DeploymentV3, same int, err error) {
	var states [2]*apitype.DeploymentV3
	var resources [2][]borrowed
	var prints [2][]uint64
	counts, seed := [2]map[uint64]int{{}, {}}, maphash.MakeSeed()
	for side, c := range []*Checkpoint{old, next} {
		if c == nil {
			continue
		}
		var state *Partial
		if state, resources[side], err = parseWith[borrowed](c); err != nil {
			return nil, nil, 0, err
		}
		states[side] = state.Latest
		for _, stored := range resources[side] {
			prints[side] = append(prints[side], fingerprint(seed, stored))
			counts[side][prints[side][len(prints[side])-1]]++
		}
	}
	for side, state := range states {
		for i, stored := range resources[side] {
			if counts[1-side][prints[side][i]]--; counts[1-side][prints[side][i]] >= 0 {
				same += side
				continue
			}
			state.Resources = append(state.Resources, apitype.ResourceV3{})
			if err := json.Unmarshal(stored, &state.Resources[len(state.Resources)-1]); err != nil {
				return nil, nil, 0, err
			}
		}
	}
	return states[0], states[1], same, nil
}

func fingerprint(seed maphash.Seed, stored []byte) uint64 {
	var hash maphash.Hash
	hash.SetSeed(seed)
	for len(stored) > 0 {
		plain, rest, _ := bytes.Cut(stored, []byte(`"ciphertext":"`))
		_, _ = hash.Write(plain) // It never fails.
		_, stored, _ = bytes.Cut(rest, []byte(`"`))
	}
	return hash.Sum64()
}
