package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

const backendFixture = "testdata/backends/06d5043"

var releasedCLI = flag.String("released-cli", "", "write a missing folder of testdata/backends with this binary; see its README.md")

// aliasProgram has a resource under each name, each of which was once called old, and three more.
func aliasProgram(names ...string) testbed.Program {
	resources := testbed.Resources(3, testbed.Values{"password": testbed.Secret(scenePassword)})
	for _, name := range names {
		resources = append(resources, testbed.Resource{Name: name, Aliases: []string{"old"}})
	}
	return testbed.Program{Resources: resources}
}

// startWithSharedAlias returns once two resources have been refreshed under one alias. The creates are held until then,
// so that their results come when upstream can no longer save a state.
func (s *stack) startWithSharedAlias(cli testbed.CLI) *testbed.Process {
	s.Program = aliasProgram("a", "b")
	reads, creates := s.Provider.Hold(testbed.Before(testbed.Read)), s.Provider.Hold(testbed.After(testbed.Create))
	process := s.start(cli, "up", "--refresh", "--run-program", "--parallel", "8")
	s.awaitUnlessEnded(process, func() bool { return reads.Arrivals() == 2 && creates.Arrivals() == 3 })
	reads.Open()
	s.awaitUnlessEnded(process, func() bool { return strings.Contains(process.Output(), "refreshing failed") })
	creates.Open()
	return process
}

// assertLeadsOn checks that the old resource has one record, and that the mended program then deploys with no change.
func (s *stack) assertLeadsOn(state testbed.State) {
	s.t.Helper()
	require.NotNil(s.t, state.Metadata.IntegrityErrorMetadata)
	assert.Contains(s.t, state.Metadata.IntegrityErrorMetadata.Error, "have the same alias")
	kept := state.Names()[0]
	assert.Equal(s.t, []string{kept, "r0", "r1", "r2"}, state.Names())
	assert.EqualValues(s.t, "old-1", state.Resource(kept).ID)

	s.succeed(ours, "state", "repair", "--yes")
	s.Program = aliasProgram(kept)
	s.succeed(ours, "up", "--expect-no-changes")
	state = s.export(upstream)
	assert.Nil(s.t, state.Metadata.IntegrityErrorMetadata)
	assert.Empty(s.t, testbed.Audit(state, s.Provider.Things(), nil))
}

func TestASharedAliasFailsTheRunAndKeepsItsCreates(t *testing.T) {
	t.Parallel()
	s := newStack(t, servers.Files)
	s.Program.Resources = []testbed.Resource{{Name: "old"}}
	s.succeed(ours, "up")

	result := s.startWithSharedAlias(ours).Wait()
	assert.Equal(t, 1, result.ExitCode)
	assert.Contains(t, result.Output(), "have the same alias")
	assert.False(t, s.checkpoint().IsGuarded())
	assert.Empty(t, s.checkpoint().PendingOperations)
	s.assertLeadsOn(s.checkpoint())
}

func TestABackendThatTheFirstReleaseWroteOpensWhole(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(backendFixture); err != nil && *releasedCLI != "" {
		writeBackendFixture(t)
	}
	s := newProject(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{})
	s.load(filepath.Join(backendFixture, "state"))
	config, err := os.ReadFile(filepath.Join(backendFixture, "Pulumi.dev.yaml"))
	require.NoError(t, err)
	s.file("Pulumi.dev.yaml", config)
	s.Provider.Add("old", testbed.Values{})
	for _, resource := range aliasProgram().Resources {
		s.Provider.Add(resource.Name, resource.Inputs)
	}
	cli := ours.With("PULUMI_DIY_BACKEND_GZIP=true")
	type entry struct {
		Kind, Result, Message string
		ResourceChanges       map[string]int
	}
	history := func() []entry { return parseJSON[[]entry](t, s.succeed(cli, "stack", "history", "--json").Stdout) }

	before := history()
	require.Len(t, before, 2)
	assert.Contains(t, s.fail(cli, "refresh").Output(), lockedMessage)
	s.cancel()
	recovered := s.run(cli.Bare(), s.journalArgs("recover", "--yes")...)
	assert.Contains(t, recovered.Output(), "3 changes done")
	assert.Contains(t, recovered.Output(), "have the same alias")

	after := history()
	require.Len(t, after, 3)
	assert.Equal(t, before, after[1:])
	assert.Equal(t, map[string]int{"create": 3}, after[0].ResourceChanges)
	state := s.export(cli, "--show-secrets")
	assert.Empty(t, state.Pending(apitype.OperationTypeCreating))
	assert.Contains(t, state.Resource("r0").Inputs["password"], "plaintext")
	s.assertLeadsOn(state)
}

func writeBackendFixture(t *testing.T) {
	cli := testbed.CLI{Path: *releasedCLI, Env: ours.Env}
	s := newProject(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{UsePassphrase: true})
	require.NoError(t, s.Init(t.Context(), cli))
	s.Program.Resources = []testbed.Resource{{Name: "old"}}
	s.succeed(cli, "up")
	cli = cli.With("PULUMI_DIY_BACKEND_GZIP=true")
	s.succeed(cli, "up")

	// The release fails to build its final state, keeps the journal and unlocks. The lock is put back as a kill leaves it.
	locks := map[string]string{}
	gate := s.Provider.Hold(testbed.Before(testbed.Check, "r0"))
	go func() {
		<-gate.Reached()
		locks = s.contents(s.LockPrefix())
		gate.Open()
	}()
	require.Contains(t, s.startWithSharedAlias(cli).Wait().Output(), "the journal was kept")
	require.Contains(t, s.fail(cli, s.journalArgs("recover", "--yes")...).Output(), "damaged")
	for key, lock := range locks {
		s.put(key, []byte(lock))
	}

	config, err := os.ReadFile(s.ConfigPath())
	require.NoError(t, err)
	saveFile(t, filepath.Join(backendFixture, "Pulumi.dev.yaml"), config)
	s.save(filepath.Join(backendFixture, "state"))
}
