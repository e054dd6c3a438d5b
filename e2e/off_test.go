package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// TestOffMeansOff takes a stack through its life with each CLI, on the same role or store. With journaling off, ours
// must get through every command as upstream's does, with no warning.
func TestOffMeansOff(t *testing.T) {
	t.Parallel()
	type setting struct {
		role   role
		quirks servers.S3Quirks
	}
	subtests(t, map[string]setting{
		"upstream's five prefixes": {role: heldTo(upstreamsPrefixes...)},
		"those, with no .bak and deletes only of locks": {
			role: deletesOnlyLocks(upstreamsPrefixes...).denied("Put", "*.bak"),
		},
		"no conditions or batches, behind a proxy": {
			quirks: servers.RejectsConditions | servers.RejectsBatchDeletes | servers.WeakensETags,
		},
		"versioned Ceph 16": {quirks: servers.VersionedCeph16},
	}, func(t *testing.T, c setting) {
		live := func(cli testbed.CLI) {
			var s *stack
			if c.role == nil {
				s = newProject(t, newBackend(t, servers.S3, servers.Options{Intercept: c.quirks.Intercept}), testbed.StackOptions{})
			} else {
				s = newProject(t, newMinIO(t, servers.Options{}), testbed.StackOptions{})
				cli = cli.With(s.assume(c.role.policy())...)
			}
			s.Program = sceneProgram(2)
			for _, command := range []string{
				"stack init dev --secrets-provider hashivault://testbed", "up", "stack export --file state.json",
				"state taint " + urnOf("r1"), "stack import --file state.json", "refresh", "cancel --yes", "destroy",
				"stack rm --yes",
			} {
				assert.NotContains(t, s.succeed(cli, strings.Fields(command)...).Output(), "warning")
			}
			assert.Empty(t, s.keys(".pulumi/journal/"))
		}
		live(upstream)
		live(ours.WithoutJournal())
	})
}
