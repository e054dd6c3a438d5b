package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestRapidNeedsNoFinalizeTimeInALastReply(t *testing.T) {
	t.Parallel()
	server, err := servers.StartRapid(t.Context(), servers.RapidOptions{NoFinalizeTime: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	backend, err := server.NewBackend(t.Context(), servers.Options{})
	require.NoError(t, err)
	s := stageOn(t, backend, unfinished)
	s.recoverJournal()
	assert.Equal(t, []string{"r0", "r1", "r2"}, s.checkpoint().Names())
}
