package e2e

import (
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
)

// Every secret of the workload starts with secretText, and every resource has plainText in the clear.
const (
	secretText = "never-in-the-clear"
	plainText  = "meant-to-be-readable"
)

// operation is one command that the audit interrupts.
type operation struct {
	name    string
	command string
	program testbed.Program
}

// operations lists them. All but the first start from the stack that the first leaves.
func operations() []operation {
	return []operation{
		{"create", "up", workload(1, 1)},
		{"update", "up", workload(2, 1)},
		{"replace", "up", workload(1, 2)},
		{"destroy", "destroy", testbed.Program{}},
	}
}

func (o operation) args() []string { return []string{o.command, "--parallel", "4"} }

// workload is a small program with every kind of edge. A new version updates most resources, renames one, adds one
// and drops one. A new generation replaces most, in both orders, and through dependencies.
func workload(version, generation int) testbed.Program {
	inputs := func(version int, replace any) testbed.Values {
		return testbed.Values{
			"version":  version,
			"replace":  replace,
			"note":     plainText,
			"password": testbed.Secret(fmt.Sprintf("%s-%d", secretText, version)),
		}
	}
	renamed := testbed.Resource{Name: "cache", Inputs: inputs(version, generation)}
	if version > 1 {
		renamed.Name, renamed.Aliases = "renamed-cache", []string{"cache"}
	}
	resources := []testbed.Resource{
		{Name: "group", IsComponent: true},
		{Name: "network", Inputs: inputs(1, 1)},
		{Name: "database", Parent: "group", DependsOn: []string{"network"}, DeleteBeforeReplace: true,
			Inputs: inputs(version, generation)},
		{Name: "schema", Parent: "group", Inputs: inputs(version, testbed.IDOf("database"))},
		renamed,
		{Name: "server", DependsOn: []string{"schema"}, Inputs: inputs(version, testbed.IDOf(renamed.Name))},
		{Name: "record", Inputs: testbed.Values{"target": testbed.IDOf("server")}},
		{Name: fmt.Sprintf("release-%d", version), DependsOn: []string{"network"}, Inputs: inputs(1, 1)},
	}
	for i, worker := range testbed.Resources(6, inputs(version, generation)) {
		worker.DeleteBeforeReplace = i%2 == 0
		resources = append(resources, worker)
	}
	return testbed.Program{
		Resources: resources,
		Outputs:   testbed.Values{"server": testbed.IDOf("server"), "token": testbed.Secret(secretText)},
	}
}
