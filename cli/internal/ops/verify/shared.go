package verify

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
)

// Shared is a resource that several stacks manage, any of which could delete it.
type Shared struct {
	Type   tokens.Type    `json:"type"`
	ID     resource.ID    `json:"id"`
	Stacks []tokens.QName `json:"stacks"`
	URNs   []resource.URN `json:"urns"`
}

// FindShared compares the present states of stacks.
func FindShared(reports []*Report) []Shared {
	found := map[owners.Thing]*Shared{}
	var order []owners.Thing
	for _, report := range reports {
		for _, c := range report.managed {
			if found[c.Thing] == nil {
				found[c.Thing], order = &Shared{Type: c.Type, ID: c.ID}, append(order, c.Thing)
			}
			if owner := found[c.Thing]; !slices.Contains(owner.Stacks, report.Stack) {
				owner.Stacks, owner.URNs = append(owner.Stacks, report.Stack), append(owner.URNs, c.URN)
			}
		}
	}
	shared := []Shared{}
	for _, t := range order {
		if len(found[t].Stacks) > 1 {
			shared = append(shared, *found[t])
		}
	}
	return shared
}
