package rescue

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

var epoch = wal.ID{1}

func newShelf(folders ...string) Shelf {
	return Shelf{Stack: keys.Layout{Project: "app", Name: "dev"}, Backend: "s3://state", Folders: folders}
}

func save(t *testing.T, s Shelf, entries int) *journal.Rescued {
	state := &journal.Rescued{Epoch: epoch, Entries: entries, TypedDeployment: apitype.TypedDeployment{Version: 3, Deployment: &apitype.DeploymentV3{}}}
	require.NoError(t, s.Write(state))
	return state
}

func TestAFileGoesToTheFirstFolderThatTakesItAndOnlyItsUserMayReadIt(t *testing.T) {
	good := t.TempDir()
	saved := save(t, newShelf(filepath.Join(os.DevNull, "folder"), good), 4)
	assert.Equal(t, good, filepath.Dir(saved.File))
	info, err := os.Stat(saved.File)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	assert.Equal(t, saved, newShelf(good).Find(epoch))
	assert.Nil(t, newShelf(good).Find(wal.ID{2}))
}

func TestTheFurthestOfARunsFilesCounts(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	save(t, newShelf(first), 4)
	save(t, newShelf(second), 9)
	assert.Equal(t, 9, newShelf(first, second).Find(epoch).Entries)
}

func TestOnlyTheRunsOwnBackendRemovesItsFile(t *testing.T) {
	own := newShelf(t.TempDir())
	saved, rehearsal := save(t, own, 4), own
	rehearsal.Backend = "file:///copy"
	rehearsal.Remove(epoch)
	assert.FileExists(t, saved.File)
	own.Remove(epoch)
	assert.NoFileExists(t, saved.File)
}

func TestAnotherStacksFileAndAPlainExportAreRefused(t *testing.T) {
	s := newShelf(t.TempDir())
	path := save(t, s, 4).File
	s.Stack.Name = "prod"
	_, err := s.Read(path)
	assert.ErrorContains(t, err, "of organization/app/dev, and not of organization/app/prod")
	for text, want := range map[string]string{`{"version":3,"deployment":{}}`: "does not say which run", `{"version":3,`: "is not a rescue file"} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err = s.Read(path)
		assert.ErrorContains(t, err, want)
	}
}
