package e2e

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// The emulators have no hierarchical namespace, so this plays the part that says so and that deletes folders.
func TestAnUpdateLeavesNoFolderInAHierarchicalNamespace(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]servers.Kind{"Azure": servers.Azure, "GCS": servers.GCS}, func(t *testing.T, kind servers.Kind) {
		tap := &tap{}
		s := stageOn(t, newBackend(t, kind, servers.Options{Intercept: tap.intercept}), deployed)
		var mu sync.Mutex
		// removed says, of each folder that held a journal, whether it was deleted while empty.
		removed := map[string]bool{}
		tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			w.Header().Set("X-Ms-Resource-Type", "file")
			if strings.HasSuffix(r.URL.Path, "/storageLayout") {
				fmt.Fprint(w, `{"hierarchicalNamespace": {"enabled": true}}`)
				return
			}
			_, name, inJournal := strings.Cut(strings.TrimSuffix(r.URL.Path, "/"), s.JournalPrefix())
			if !inJournal || r.Method != http.MethodDelete {
				store.ServeHTTP(w, r)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			if _, isFolder := removed[name]; isFolder {
				left, err := s.backend.Keys(r.Context(), s.JournalPrefix()+name+"/")
				removed[name] = err == nil && len(left) == 0
				w.WriteHeader(http.StatusAccepted)
				return
			}
			removed[path.Dir(name)] = false
			store.ServeHTTP(w, r)
		})
		s.Program = sceneProgram(3)
		s.succeed(ours, "up")

		mu.Lock()
		defer mu.Unlock()
		assert.Len(t, removed, 1)
		for folder, gone := range removed {
			assert.True(t, gone, folder)
		}
	})
}
