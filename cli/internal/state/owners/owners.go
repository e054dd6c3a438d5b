// Package owners tells when two states manage one resource, which either could then delete.
package owners

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/statediff"
)

// Thing is what tells one resource in a cloud from another. An ID alone can be a name that each account or cluster
// has, so Place is an output that is unique anywhere, or else the provider's configuration.
type Thing struct {
	Type  tokens.Type
	ID    resource.ID
	Place string
}

// Claim is a resource that a state manages.
type Claim struct {
	Thing
	// IsGlobal is set if its place is unique anywhere.
	IsGlobal bool
	URN      resource.URN
}

// Claims returns all that a state, which may be nil, would delete.
func Claims(state *apitype.DeploymentV3) (found []Claim) {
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
			found = append(found, Claim{Thing{r.Type, r.ID, cmp.Or(globalName(r), configurations[r.Provider])}, globalName(r) != "", r.URN})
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

// Kind is a thing without its place.
type Kind struct {
	Type tokens.Type
	ID   resource.ID
}

// Kind returns what must be equal for two claims to be on one resource.
func (c Claim) Kind() Kind { return Kind{c.Type, c.ID} }

// MayBe reports whether two claims of one kind are on one resource. A provider's configuration tells them apart only
// if they have no common origin: after a `state move` it may have been changed on either side.
func (c Claim) MayBe(other Claim, commonOrigin bool) bool {
	return c.Place == other.Place || c.IsGlobal != other.IsGlobal || commonOrigin && !c.IsGlobal
}

// NotIn returns what one state manages and the other, which is of the same stack, does not.
func NotIn(state, other *apitype.DeploymentV3) []Claim {
	known := map[Kind][]Claim{}
	for _, c := range Claims(other) {
		known[c.Kind()] = append(known[c.Kind()], c)
	}
	return slices.DeleteFunc(Claims(state), func(c Claim) bool {
		return slices.ContainsFunc(known[c.Kind()], func(other Claim) bool { return c.MayBe(other, true) })
	})
}

// Owned is a resource that another stack manages.
type Owned struct {
	URN   resource.URN `json:"urn"`
	ID    resource.ID  `json:"id"`
	Owner tokens.QName `json:"owner"`
}

// SharedError refuses to give resources a second owner.
type SharedError struct{ Owned []Owned }

func (e *SharedError) Error() string {
	lines := []string{"other stacks manage these resources now, and with two owners either could delete them:"}
	for _, owned := range e.Owned {
		lines = append(lines, fmt.Sprintf("  %s  (id %s) is in %s", owned.URN, owned.ID, owned.Owner))
	}
	return strings.Join(lines, "\n")
}
