package verify

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
)

// thing is what tells one resource in a cloud from another. An ID alone can be a name that each account or cluster
// has, so place is an output that is unique anywhere, or else the provider's configuration.
type thing struct {
	kind  tokens.Type
	id    resource.ID
	place string
}

type claim struct {
	thing
	urn resource.URN
}

// Shared is a resource that several stacks manage, any of which could delete it.
type Shared struct {
	Type   tokens.Type    `json:"type"`
	ID     resource.ID    `json:"id"`
	Stacks []tokens.QName `json:"stacks"`
	URNs   []resource.URN `json:"urns"`
}

func claims(state *apitype.DeploymentV3) (found []claim) {
	if state == nil {
		return nil
	}
	configurations := map[string]string{}
	for _, r := range state.Resources {
		if providers.IsProviderType(r.Type) {
			configurations[string(r.URN)+"::"+string(r.ID)] = configurationOf(r)
		}
		// The ids of mere values repeat: every random password has "none".
		if statediff.IsManaged(r) && !statediff.IsOnlyAValue(r.Type) {
			found = append(found, claim{thing{r.Type, r.ID, cmp.Or(globalName(r), configurations[r.Provider])}, r.URN})
		}
	}
	return found
}

func globalName(r apitype.ResourceV3) string {
	metadata, _ := r.Outputs["metadata"].(map[string]any)
	for _, value := range []any{r.Outputs["arn"], r.Outputs["selfLink"], metadata["uid"]} {
		if name, _ := value.(string); name != "" {
			return name
		}
	}
	return ""
}

// configurationOf leaves out what differs between two stacks that reach one account.
func configurationOf(provider apitype.ResourceV3) string {
	inputs := maps.Clone(provider.Inputs)
	maps.DeleteFunc(inputs, func(key string, value any) bool {
		hasSecret := false
		statediff.EachSecret(value, func(map[string]any) { hasSecret = true })
		return hasSecret || key == "version" || key == "pluginDownloadURL" || key == "__internal"
	})
	if len(inputs) == 0 {
		return ""
	}
	spelled, _ := json.Marshal(inputs) // It came from JSON.
	return string(spelled)
}

// FindShared compares the present states of stacks.
func FindShared(reports []*Report) []Shared {
	owners := map[thing]*Shared{}
	var order []thing
	for _, report := range reports {
		for _, c := range report.managed {
			if owners[c.thing] == nil {
				owners[c.thing], order = &Shared{Type: c.kind, ID: c.id}, append(order, c.thing)
			}
			if owner := owners[c.thing]; !slices.Contains(owner.Stacks, report.Stack) {
				owner.Stacks, owner.URNs = append(owner.Stacks, report.Stack), append(owner.URNs, c.urn)
			}
		}
	}
	shared := []Shared{}
	for _, t := range order {
		if len(owners[t].Stacks) > 1 {
			shared = append(shared, *owners[t])
		}
	}
	return shared
}
