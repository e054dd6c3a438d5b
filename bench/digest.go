package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

// digest sums up a decrypted state, leaving out what differs between any two runs: times, the order of
// independent resources, the salt, the provider's random id, and the stack's name. It also leaves out empty lists
// of property dependencies, which mean the same as none: a journaled `refresh --run-program` drops them.
func digest(state testbed.State, stackName string) (string, error) {
	state.Manifest, state.SecretsProviders = apitype.ManifestV1{}, nil
	state.Resources = slices.Clone(state.Resources)
	renames := []string{stackName, "stack"}
	for i := range state.Resources {
		resource := &state.Resources[i]
		resource.Created, resource.Modified = nil, nil
		resource.PropertyDependencies = maps.Clone(resource.PropertyDependencies)
		maps.DeleteFunc(resource.PropertyDependencies, isEmpty)
		if strings.HasPrefix(string(resource.Type), "pulumi:providers:") {
			renames = append(renames, string(resource.ID), "provider")
		}
	}
	slices.SortStableFunc(state.Resources, func(a, b apitype.ResourceV3) int {
		return strings.Compare(string(a.URN), string(b.URN))
	})
	data, err := json.Marshal(state)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(strings.NewReplacer(renames...).Replace(string(data))))
	return hex.EncodeToString(sum[:8]), nil
}

func isEmpty(_ resource.PropertyKey, urns []resource.URN) bool { return len(urns) == 0 }
