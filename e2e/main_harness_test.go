package e2e

import (
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// The other tests trust the harness, so these check it against upstream's CLI.

func TestHarnessExpressesAProgram(t *testing.T) {
	t.Parallel()
	s := newStack(t, servers.Files)
	s.Program = testbed.Program{
		Resources: []testbed.Resource{
			{Name: "group", IsComponent: true},
			{Name: "db", Parent: "group", DeleteBeforeReplace: true,
				Inputs: testbed.Values{"replace": 1, "password": testbed.Secret("hunter2")}},
			{Name: "app", Inputs: testbed.Values{"replace": testbed.IDOf("db")}},
			{Name: "old", DependsOn: []string{"app"}},
			{Name: "adopted", ImportID: s.Provider.Add("adopted", nil)},
		},
		Outputs: testbed.Values{"app": testbed.IDOf("app")},
	}
	s.succeed(upstream, "preview")
	assert.Equal(t, []string{"adopted"}, s.Provider.Names())
	assert.Len(t, s.succeed(upstream, "up").Seen, 5)

	s.Program.Resources[1].Inputs["replace"] = 2
	s.Program.Resources[3].Name, s.Program.Resources[3].Aliases = "new", []string{"old"}
	s.succeed(upstream, "up")
	require.NoError(t, s.Provider.Change("old-1", testbed.Values{"drift": true}))
	s.succeed(upstream, "refresh", "--run-program")

	state := s.export(upstream, "--show-secrets")
	assert.Equal(t, []string{"adopted", "app", "db", "new"}, state.Names())
	assert.Equal(t, "group", state.Resource("db").Parent.Name())
	assert.Contains(t, state.Resource("db").Outputs["password"], "plaintext")
	assert.EqualValues(t, "old-1", state.Resource("new").ID)
	assert.Equal(t, map[string]any{"drift": true}, state.Resource("new").Outputs)
	assert.Equal(t, map[string]any{"app": "app-2"}, state.Resource("project-dev").Outputs)

	s.succeed(upstream, "destroy")
	assert.Empty(t, s.Provider.Things())
}

func TestHarnessFailsAndKillsAtAProviderCall(t *testing.T) {
	t.Parallel()
	s := newStackOn(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{UsePassphrase: true})
	s.Program.Resources = testbed.Chain(testbed.Resources(4, nil))

	mend := s.Provider.Fail(testbed.Before(testbed.Create, "r1"), errors.New("out of quota"))
	assert.Contains(t, s.fail(upstream, "up").Output(), "out of quota")
	mend()

	killed := s.killAt(testbed.Nth(2, testbed.After(testbed.Create)), upstream, "up")
	assert.True(t, killed.Killed)
	assert.Len(t, killed.Seen, 2)
	assert.Equal(t, []string{"r0", "r1", "r2"}, s.Provider.Names())
	assert.Equal(t, []string{"r0", "r1"}, s.checkpoint().Names())
	assert.Equal(t, []string{"r2"}, s.checkpoint().Pending(apitype.OperationTypeCreating))
	assert.NotEmpty(t, s.keys(s.LockPrefix()))
	s.cancel()
	assert.Empty(t, s.keys(s.LockPrefix()))
}
