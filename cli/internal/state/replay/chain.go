package replay

import (
	"maps"
	"math"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

func needsOf(state apitype.ResourceV3) []resource.URN {
	needs := append(slices.Clone(state.Dependencies), state.Parent)
	if provider, err := providers.ParseReference(state.Provider); err == nil {
		needs = append(needs, provider.URN())
	}
	return needs
}

// chain finds what held up the end of a run.
type chain struct {
	steps []Step
	// of has the places of each resource's steps.
	of                map[resource.URN][]int
	needs, dependents map[resource.URN][]resource.URN
}

// withChain returns the steps, and marks the last to end, the one that this waited for longest, and so on.
func (t *Tracker) withChain(final *apitype.DeploymentV3) []Step {
	c := chain{steps: slices.Clone(t.list), of: map[resource.URN][]int{}, needs: maps.Clone(t.needs), dependents: map[resource.URN][]resource.URN{}}
	last := -1
	for i, step := range c.steps {
		if step.Start == 0 || step.IsBookkeeping() {
			continue
		}
		if c.of[step.URN] = append(c.of[step.URN], i); last < 0 || c.end(i) > c.end(last) {
			last = i
		}
		for _, needed := range c.needs[step.URN] {
			c.dependents[needed] = append(c.dependents[needed], step.URN)
		}
	}
	if last < 0 {
		return c.steps
	}
	// A step can wait for another through resources that did not change.
	for _, state := range final.Resources {
		if c.needs[state.URN] == nil {
			c.needs[state.URN] = needsOf(state)
		}
	}
	for at := last; at >= 0; at = c.before(at) {
		c.steps[at].Critical = true
	}
	return c.steps
}

func (c *chain) end(at int) Millis {
	if c.steps[at].Outcome == Pending {
		return math.MaxInt64 - c.steps[at].Start // The run was still waiting for it, and longest for the oldest.
	}
	return c.steps[at].End
}

// before returns -1 for a step that waited for no other.
func (c *chain) before(at int) int {
	step, latest := c.steps[at], -1
	consider := func(other int) {
		if other < at && c.end(other) <= step.Start && (latest < 0 || c.end(other) >= c.end(latest)) {
			latest = other
		}
	}
	edges := c.needs
	if step.Operation == deleteOperation {
		edges = c.dependents
	}
	seen := map[resource.URN]bool{}
	for queue := append([]resource.URN{step.URN}, edges[step.URN]...); len(queue) > 0; queue = queue[1:] {
		if urn := queue[0]; !seen[urn] {
			if seen[urn] = true; c.of[urn] == nil {
				queue = append(queue, edges[urn]...)
			}
			for _, other := range c.of[urn] {
				consider(other)
			}
		}
	}
	// The engine leaves deletes until all else is done.
	if step.Operation == deleteOperation && (latest < 0 || c.steps[latest].Operation != deleteOperation) {
		for other, earlier := range c.steps[:at] {
			if earlier.Operation != deleteOperation && c.of[earlier.URN] != nil && earlier.Start > 0 {
				consider(other)
			}
		}
	}
	return latest
}
