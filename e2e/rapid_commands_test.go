package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestEveryCommandWorksOnARapidBucket(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"on": ours, "off": ours.WithoutJournal()}, func(t *testing.T, cli testbed.CLI) {
		s := newProject(t, newBackend(t, servers.Rapid, servers.Options{}), testbed.StackOptions{})
		s.succeed(cli, "stack", "init", "dev", "--secrets-provider", "hashivault://testbed")
		s.Program = sceneProgram(2)
		s.succeed(cli, "up", "--skip-preview=false")

		s.Program = sceneProgram(4)
		for _, verb := range [][]string{{"discard", "--yes"}, {"recover"}} {
			s.Provider.Remove("r2-1")
			s.killAt(testbed.Before(testbed.Create, "r3"), continuing(), "up")
			s.succeed(cli, "cancel", "--yes")
			assert.Contains(t, s.succeed(cli, s.journalArgs("show")...).Stdout, "done     "+urnOf("r2"))
			s.succeed(cli, s.journalArgs(verb...)...)
		}
		s.succeed(cli, "refresh", "--clear-pending-creates")
		s.succeed(cli, importArgs("new", s.Provider.Add("new", nil))...)
		s.succeed(cli, "state", "unprotect", "--all", "--yes")
		s.succeed(cli, "stack", "change-secrets-provider", "hashivault://another")
		s.succeed(cli, "stack", "import", "--file", s.file("export.json", []byte(s.succeed(cli, "stack", "export").Stdout)))
		s.assertAtRest("new", "r0", "r1", "r2")
		s.succeed(cli, "stack", "tag", "set", "team", "storage")
		assert.Equal(t, "storage\n", s.succeed(cli, "stack", "tag", "get", "team").Stdout)

		s.succeed(cli, "stack", "rename", "renamed")
		s.Name = "renamed"
		// With journaling on, the four edits and the rename are versions too.
		versions := map[bool]int{true: 10, false: 5}[strings.HasSuffix(t.Name(), "/on")]
		assert.Len(t, s.history(cli), versions)
		assert.Contains(t, s.succeed(cli, "state", "prune", "--keep", "1", "--yes").Stdout, fmt.Sprint(versions-1, " history entries"))
		assert.Equal(t, "r0-1\n", s.succeed(cli, "stack", "output", "first").Stdout)
		s.succeed(cli, "destroy")
		assert.Empty(t, s.Provider.Things())
		s.succeed(cli, "stack", "rm", "--yes")
		assert.JSONEq(t, "[]", s.succeed(cli.Bare(), "stack", "ls", "--all", "--json").Stdout)
		assert.Empty(t, s.keys(".pulumi/locks/"))
	})
}
