package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// Another process may take the name as soon as the checkpoint is gone, as a rename to it does with no lock.
func TestRemovingAStackSparesOneThatTakesItsName(t *testing.T) {
	t.Parallel()
	subtests(t, map[string][]string{
		"rm":              {"stack", "rm", "--yes", "--force"},
		"rm with backups": {"stack", "rm", "--yes", "--force", "--remove-backups"},
		"rename":          {"stack", "rename", "other"},
	}, func(t *testing.T, args []string) {
		s, tap := stageTapped(t, deployed)
		successor := imageOf(t, advanced).Objects[s.CheckpointKey()]
		deleted := false
		tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			store.ServeHTTP(w, r)
			if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, s.CheckpointKey()) {
				deleted = true
			} else if deleted {
				tap.set(nil)
				assert.NoError(t, s.backend.Put(context.Background(), s.CheckpointKey(), successor))
			}
		})
		s.run(ours, args...)
		assert.Equal(t, string(successor), string(s.object(s.CheckpointKey())))
	})
}

func TestRemovingBackupsTakesArchivedJournalsAndLeavesFences(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, unfinished)
	s.succeed(ours, s.journalArgs("discard", "--yes")...)
	assert.NotEmpty(t, s.keys(".pulumi/backups/project/dev/journal-"))
	fences := s.keys(".pulumi/journal/")
	assert.NotEmpty(t, fences)

	s.succeed(ours, "stack", "rm", "--yes", "--force", "--remove-backups")
	assert.Equal(t, append(fences, ".pulumi/meta.yaml"), s.keys(""))
}
