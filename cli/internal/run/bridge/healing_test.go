package bridge

import (
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/resume"
)

type persisterSpy struct {
	plainRun
	given backend.SnapshotPersister
}

func (s *persisterSpy) SnapshotManager(persister backend.SnapshotPersister) SnapshotManager {
	s.given = persister
	return nil
}

func TestOnlyAStateThatIsStoredIsAmended(t *testing.T) {
	t.Parallel()
	spy := &persisterSpy{}
	h := &healing{pass: spy}

	h.SnapshotManager(backend.DiscardPersister{})
	require.IsType(t, backend.DiscardPersister{}, spy.given)

	h.SnapshotManager(&backend.ValidatingPersister{})
	require.IsType(t, &resume.Persister{}, spy.given)
}
