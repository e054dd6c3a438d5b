package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// byTheProject leaves the choice of backend and stack to the project and the arguments.
func byTheProject(cli testbed.CLI) testbed.CLI {
	cli = cli.With("PULUMI_BACKEND_URL=")
	cli.Wrapper = []string{"env", "--unset=PULUMI_STACK"}
	return cli
}

func (s *stack) writeProject(text string) {
	s.t.Helper()
	s.file("Pulumi.yaml", []byte("name: "+s.Project+"\nruntime: yaml\n"+text))
}

func (s *stack) writeRules(rules ...string) {
	s.t.Helper()
	s.writeProject("backend:\n  url: file:///${backends}\nbackends:\n  " + strings.Join(rules, "\n  ") + "\n")
}

func (s *stack) initStack(cli testbed.CLI, name string) {
	s.t.Helper()
	s.succeed(cli, "stack", "init", name, "--secrets-provider", "hashivault://testbed")
}

func (s *stack) stackNames(cli testbed.CLI, flags ...string) (names []string) {
	s.t.Helper()
	for _, row := range parseJSON[[]struct{ Name string }](s.t, s.succeed(cli, append([]string{"stack", "ls", "--json"}, flags...)...).Stdout) {
		names = append(names, row.Name)
	}
	return names
}

// newRouted has dev in a folder and prod in a bucket, which is the stack's backend. Each has one resource, and prod is selected.
func newRouted(t *testing.T, cli testbed.CLI) (s *stack, folder servers.Backend) {
	t.Helper()
	s, folder = newProject(t, newBackend(t, servers.S3, servers.Options{}), testbed.StackOptions{}), newBackend(t, servers.Files, servers.Options{})
	s.writeRules(`"*": `+folder.URL(), `"prod*": `+s.backend.URL())
	for _, s.Name = range []string{"dev", "prod"} {
		s.Program = testbed.Program{Resources: []testbed.Resource{{Name: "of-" + s.Name}}, Outputs: testbed.Values{"name": s.Name}}
		s.initStack(cli, s.Name)
		s.succeed(cli, "up")
	}
	return s, folder
}

func TestEveryCommandUsesTheBackendOfItsStack(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"on": ours, "off": ours.WithoutJournal()}, func(t *testing.T, cli testbed.CLI) {
		cli = byTheProject(cli)
		s, folder := newRouted(t, cli)
		assert.Equal(t, []string{"of-prod"}, s.checkpoint().Names())
		assert.Empty(t, s.keysWith("", "dev"))
		assert.Equal(t, []string{"dev", "prod"}, s.stackNames(cli))
		assert.Equal(t, "prod\n", s.succeed(cli, "stack", "output", "name").Stdout)
		assert.Regexp(t, `Rule +Pulumi.yaml:6 \(\*\)`, s.succeed(cli, "about", "--stack", "dev").Stdout)
		for _, args := range [][]string{
			{"login"}, {"config", "set", "a", "b"}, {"preview"}, {"refresh"}, {"config", "refresh"}, {"stack", "history"}, {"stack", "tag", "set", "a", "b"},
			{"cancel", "--yes"}, {"state", "protect", "--all", "--yes"}, {"state", "unprotect", "--all", "--yes"}, {"state", "log"},
			{"stack", "import", "--file", s.file("export.json", []byte(s.succeed(cli, "stack", "export").Stdout))}, {"state", "doctor"},
		} {
			assert.NotContains(t, s.succeed(cli, args...).Output(), "Permalink")
		}
		for _, args := range [][]string{{"journal", "status"}, {"verify"}, {"prune", "--keep", "1", "--yes"}, {"copy", "--yes", "--to", "file://" + t.TempDir()}} {
			printed := s.succeed(cli, slices.Concat([]string{"state"}, args, []string{"--all"})...).Stdout
			assert.Regexp(t, `(?s)project/dev: .*project/prod: `, printed)
		}

		s.succeed(cli, "state", "move", "--yes", "--source", "dev", "--dest", "prod", "urn:pulumi:dev::project::"+testbed.ResourceType+"::of-dev")
		assert.Equal(t, []string{"of-dev", "of-prod"}, s.checkpoint().Names())
		assert.Contains(t, s.fail(cli, "state", "restore", "--stack", "dev", "--version", "1", "--yes").Stderr, "is in organization/project/prod")

		s.succeed(cli, "stack", "rename", "production")
		assert.Contains(t, s.fail(cli, "stack", "rename", "dev").Stderr, "already exists")
		refusal := s.fail(cli, "stack", "rename", "staging").Stderr
		s.paste(cli, refusal[strings.Index(refusal, "PULUMI_BACKEND_URL="):])
		assert.Equal(t, []string{"dev", "staging"}, s.stackNames(cli))
		moved, err := folder.Get(t.Context(), ".pulumi/stacks/project/staging.json")
		require.NoError(t, err)
		assert.Contains(t, string(moved), "of-prod")
		s.succeed(cli, "stack", "select", "staging")
		s.succeed(cli, "destroy")
		s.succeed(cli, "stack", "rm", "--yes")
		assert.Contains(t, s.fail(cli, "stack", "output").Stderr, "no stack selected")
		assert.Empty(t, s.Provider.Things())
	})
}

func TestNothingFallsBackToTheLogin(t *testing.T) {
	t.Parallel()
	s, cli := stage(t, servers.Files, deployed), byTheProject(ours)
	s.succeed(cli, "login", s.backend.URL())
	before, target := s.contents(""), "file://"+t.TempDir()

	s.writeRules("dev: s3:/state")
	assert.Contains(t, s.fail(cli, "up", "--stack", "dev").Stderr, "Pulumi.yaml:6: give a URL")
	assert.Contains(t, s.succeed(ours, "stack", "output").Stderr, "PULUMI_BACKEND_URL is set, and wins")
	s.writeRules("prod: " + target)
	assert.Contains(t, s.fail(cli, "up", "--stack", "dev").Stderr, "no rule for project/dev")

	s.writeRules("dev: " + target)
	s.fail(byTheProject(upstream), "stack", "select", "--create", "dev")
	assert.Contains(t, s.succeed(ours, "stack", "output").Stderr, "Pulumi.yaml:6 (dev) puts")
	refusal := s.fail(cli, "stack", "select", "--create", "dev").Stderr
	assert.Equal(t, before, s.contents(""))
	s.paste(cli, strings.TrimSpace(refusal[strings.LastIndex(refusal, "  PULUMI_BACKEND_URL="):]))
	assert.Contains(t, s.fail(ours.With("PULUMI_HOME="+t.TempDir()), "stack", "select", "--create", "dev").Stderr, "moved to another backend")
	s.succeed(cli, "preview", "--stack", "dev", "--expect-no-changes")
	assert.Empty(t, s.succeed(cli.With("PULUMI_BACKEND_URL="+target), "stack", "output", "--stack", "dev").Stderr)
}

func TestAURLWithVariables(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]servers.Kind{"folder": servers.Files, "bucket": servers.S3}, func(t *testing.T, kind servers.Kind) {
		s, cli := newProject(t, newBackend(t, kind, servers.Options{}), testbed.StackOptions{}), byTheProject(ours)
		address, query, _ := strings.Cut(s.backend.URL(), "?")
		s.writeProject("backend:\n  url: " + strings.TrimSuffix(address+"/${project}/env-${stack}?"+query, "?") + "\n")
		assert.Contains(t, s.fail(cli, "up", "--stack", "mistyped").Stderr, "no stack named")
		assert.Empty(t, s.keysWith("", "mistyped"))
		for _, s.Name = range []string{"dev", "prod"} {
			s.initStack(cli, s.Name)
			require.NoError(t, os.Remove(s.ConfigPath()))
		}
		assert.NotEmpty(t, s.keys("project/env-prod/.pulumi/stacks/project/prod.json"))
		assert.Equal(t, []string{"dev", "prod"}, s.stackNames(cli))
		s.fail(byTheProject(upstream), "stack", "select", "--create", "prod")
		assert.Empty(t, s.keysWith("$", "stacks"))
	})
}

func TestAListGoesOnPastAForbiddenBackend(t *testing.T) {
	t.Parallel()
	s := stageOnMinIO(t, deployed)
	cli := byTheProject(ours).With(s.assume(heldTo("nothing").policy())...)
	s.writeRules("dev: "+s.backend.URL(), `"*": file://`+t.TempDir())
	s.initStack(cli, "mine")
	listed := s.succeed(cli, "stack", "ls")
	assert.Contains(t, listed.Stdout, "mine")
	assert.Contains(t, listed.Stderr, "cannot be listed")
	status := s.fail(cli, "state", "journal", "status", "--all")
	assert.Equal(t, []any{1, "organization/project/mine: clean\n"}, []any{status.ExitCode, status.Stdout})
	assert.Empty(t, s.succeed(cli, "destroy").Stderr)
}
