// Package statediff compares two states of a stack as they are stored. It needs no provider or program, and a key
// only to tell a secret that changed from one that was encrypted again.
package statediff

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/display"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	sdktokens "github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// Change is one resource that differs.
type Change struct {
	// Op is create, delete, update or replace.
	Op  display.StepOp `json:"op"`
	URN resource.URN   `json:"urn"`
	ID  resource.ID    `json:"id,omitempty"`
	// Fields are what an update or a replacement changed, such as "protect" or "inputs.size".
	Fields []string `json:"fields,omitempty"`

	// before and after are the resource's fields, with a token in place of each secret.
	before, after map[string]any
}

// Diff is how one state became another.
type Diff struct {
	Changes []Change
	Same    int
	// Unsure is set if a secret counts as changed only because there was no key to tell.
	Unsure bool
}

type identity struct {
	urn resource.URN
	// doomed is the ID of a resource that waits for deletion, beside its replacement.
	doomed resource.ID
	nth    int
}

func identify(resources []apitype.ResourceV3) []identity {
	seen, identities := map[identity]int{}, make([]identity, len(resources))
	for i, r := range resources {
		id := identity{urn: r.URN}
		if r.Delete {
			id.doomed = r.ID
		}
		identities[i] = identity{id.urn, id.doomed, seen[id]}
		seen[id]++
	}
	return identities
}

// Compare takes nil for an empty state. With no keys, all secrets count as equal.
func Compare(before, after *apitype.DeploymentV3, keys Keys) *Diff {
	before, after = orEmpty(before), orEmpty(after)
	diff, secrets := &Diff{Changes: []Change{}}, &tokens{keys: keys}
	olds, places := identify(before.Resources), map[identity]int{}
	for i, id := range olds {
		places[id] = i
	}
	for i, id := range identify(after.Resources) {
		r := after.Resources[i]
		at, existed := places[id]
		delete(places, id)
		if !existed {
			diff.Changes = append(diff.Changes, Change{Op: deploy.OpCreate, URN: r.URN, ID: r.ID, after: blind(fieldsOf(r))})
			continue
		}
		change := Change{Op: deploy.OpUpdate, URN: r.URN, ID: r.ID}
		if old := before.Resources[at]; !reflect.DeepEqual(old, r) {
			change.before, change.after = fieldsOf(old), fieldsOf(r)
			secrets.mask(change.before, change.after, before.SecretsProviders, after.SecretsProviders)
			if isFromProvider(r) {
				dropRespelled(change.before, change.after)
			}
			change.Fields = differing(change.before, change.after)
			if isReplacement(old, r) {
				change.Op = deploy.OpReplace
			}
		}
		if len(change.Fields) == 0 && change.Op == deploy.OpUpdate {
			diff.Same++
		} else {
			diff.Changes = append(diff.Changes, change)
		}
	}
	for _, at := range slices.Sorted(maps.Values(places)) {
		r := before.Resources[at]
		diff.Changes = append(diff.Changes, Change{Op: deploy.OpDelete, URN: r.URN, ID: r.ID, before: blind(fieldsOf(r))})
	}
	diff.Unsure = secrets.unsure
	return diff
}

func orEmpty(state *apitype.DeploymentV3) *apitype.DeploymentV3 {
	if state == nil {
		return &apitype.DeploymentV3{}
	}
	return state
}

// isReplacement goes by the time of creation where that is known, since a resource that is deleted first often gets
// its ID back, and an edit or an update can change an ID.
func isReplacement(old, r apitype.ResourceV3) bool {
	if old.Created == nil || r.Created == nil || r.External || r.ImportID != old.ImportID {
		return old.ID != r.ID && old.ID != "" && r.ID != ""
	}
	return r.Custom && !old.Created.Equal(*r.Created)
}

func differing(before, after map[string]any) (names []string) {
	for _, name := range differingKeys(before, after) {
		if name != "inputs" && name != "outputs" {
			names = append(names, name)
			continue
		}
		old, _ := before[name].(map[string]any)
		current, _ := after[name].(map[string]any)
		for _, key := range differingKeys(old, current) {
			names = append(names, name+"."+key)
		}
	}
	return names
}

func keysOf(a, b map[string]any) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func differingKeys(a, b map[string]any) []string {
	return slices.DeleteFunc(keysOf(a, b), func(key string) bool { return reflect.DeepEqual(a[key], b[key]) })
}

// Counts is the diff as a history entry has it. Like upstream's, it leaves out default providers.
func (d *Diff) Counts() display.ResourceChanges {
	counts := display.ResourceChanges{}
	for _, change := range d.Changes {
		if !change.URN.IsValid() || !providers.IsDefaultProvider(change.URN) {
			counts[change.Op]++
		}
	}
	return counts
}

// IsManaged reports whether a resource stands for something in a cloud that its stack would delete.
func IsManaged(r apitype.ResourceV3) bool {
	return r.Custom && !r.External && r.ID != "" && !providers.IsProviderType(r.Type)
}

// IsOnlyAValue reports whether a type's provider makes a value, such as a password, and nothing outside the state.
func IsOnlyAValue(kind sdktokens.Type) bool {
	provider, _, _ := strings.Cut(string(kind), ":")
	return slices.Contains([]string{"random", "tls", "time", "null"}, provider)
}

// OnlyIn returns what one state manages and the other does not, under any URN.
func OnlyIn(state, other *apitype.DeploymentV3) (only []apitype.ResourceV3) {
	known := map[[2]string]bool{}
	for _, r := range orEmpty(other).Resources {
		if IsManaged(r) {
			known[[2]string{string(r.Type), string(r.ID)}] = true
		}
	}
	for _, r := range orEmpty(state).Resources {
		if IsManaged(r) && !known[[2]string{string(r.Type), string(r.ID)}] {
			only = append(only, r)
		}
	}
	return only
}
