package testbed

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// Program is a Pulumi program, as data. It registers each resource as soon as all that it names are done.
type Program struct {
	// Resources may name only resources that come before them.
	Resources []Resource
	// References name the stacks whose outputs it reads, side by side and before it registers any resource.
	References []string
	// Outputs are the stack's outputs.
	Outputs Values
	// OnStart runs before anything is registered, and OnEnd after all is. Either may block, or fail the program.
	OnStart, OnEnd func(context.Context) error
}

// Resource is one registration. Other resources are given by name.
type Resource struct {
	Name string
	Kind Kind
	// Inputs come back as outputs. A change to the input "replace" replaces the resource; any other updates it.
	Inputs Values
	// IsComponent makes it a parent for others that no provider knows.
	IsComponent bool
	Parent      string
	DependsOn   []string
	// Aliases are its former names.
	Aliases             []string
	DeleteBeforeReplace bool
	Protect             bool
	// ImportID adopts what Provider.Add made.
	ImportID string
}

// Seen is the result of a registration, as the program received it.
type Seen struct {
	Name, URN, ID string
	Outputs       Values
}

// Resources returns resources r0 to r<count-1>, each with its own copy of inputs.
func Resources(count int, inputs Values) []Resource {
	resources := make([]Resource, count)
	for i := range resources {
		resources[i] = Resource{Name: fmt.Sprintf("r%d", i), Inputs: Values{}}
		maps.Copy(resources[i].Inputs, inputs)
	}
	return resources
}

// Chain returns the resources with each one depending on the one before.
func Chain(resources []Resource) []Resource {
	resources = slices.Clone(resources)
	for i := 1; i < len(resources); i++ {
		resources[i].DependsOn = slices.Concat(resources[i].DependsOn, []string{resources[i-1].Name})
	}
	return resources
}

// Payload returns size letters and digits that depend only on seed, and do not compress as repeated text would.
func Payload(size int, seed uint64) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz0123456789"
	random := rand.New(rand.NewPCG(seed, 0))
	text := make([]byte, size)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}
