package journal

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
)

// MadeAndNotIn returns the resources that the update has made or imported, and that another state would leave with no
// record. base is the state from before the update. A resource is known by its type and id, so that it may be renamed.
func (r *Recovery) MadeAndNotIn(base, other *apitype.DeploymentV3) (lacking []apitype.ResourceV3) {
	identity := func(resource apitype.ResourceV3) [2]string {
		return [2]string{string(resource.Type), string(resource.ID)}
	}
	// Ids need not be unique, so they are counted.
	count := func(state *apitype.DeploymentV3) map[[2]string]int {
		counts := map[[2]string]int{}
		if state != nil {
			for _, resource := range state.Resources {
				counts[identity(resource)]++
			}
		}
		return counts
	}
	before, offered, seen := count(base), count(other), map[[2]string]int{}
	for _, resource := range r.Deployment.Resources {
		id := identity(resource)
		seen[id]++
		isReal := resource.Custom && !resource.External && !providers.IsProviderType(resource.Type)
		if isReal && seen[id] > max(before[id], offered[id]) {
			lacking = append(lacking, resource)
		}
	}
	return lacking
}
