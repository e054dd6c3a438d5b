package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestAFolderOnAShareKeepsItsCheckpoint(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]string{"SMB": "smb", "SMB before September 2025": "old-smb", "NFS": "nfs"},
		func(t *testing.T, model string) {
			s := stage(t, servers.Files, deployed)
			s.Program = sceneProgram(3)
			s.succeed(ours.With("PULUMI_TEST_FILE_SYSTEM="+model), "up")
			s.assertAtRest("r0", "r1", "r2")
			assert.NotContains(t, strings.Join(s.keys(""), " "), ".nfs")

			if model == "smb" { // Upstream takes the lock files for nothing.
				s.Program = sceneProgram(4)
				s.succeed(upstream, "up")
				s.assertAtRest("r0", "r1", "r2", "r3")
			}
		})
}
