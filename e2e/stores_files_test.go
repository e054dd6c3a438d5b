package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func (s *stack) folder() string { return strings.TrimPrefix(s.backend.URL(), "file://") }

func TestARunAsRootLeavesAFolderToItsOwner(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("ONLY ROOT CAN RUN THIS") //nolint:forbidigo // `make test` lists it at its end.
	}
	const owner = 65534
	s := stage(t, servers.Files, deployed)
	each := func(visit func(path string)) {
		require.NoError(t, filepath.WalkDir(s.folder(), func(path string, _ fs.DirEntry, err error) error {
			visit(path)
			return err
		}))
	}
	each(func(path string) { require.NoError(t, os.Chown(path, owner, owner)) })
	s.Program = sceneProgram(4)
	s.killAt(testbed.Before(testbed.Create, "r3"), ours, "up")
	require.NotEmpty(t, s.keys(s.JournalPrefix()))
	s.cancel()
	s.recoverJournal()
	each(func(path string) {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.EqualValues(t, []uint32{owner, owner}, []uint32{info.Sys().(*syscall.Stat_t).Uid, info.Sys().(*syscall.Stat_t).Gid}, path)
	})
}

func TestWhereOnlyCheckpointsAreKeptAKillLeavesTheCreatesInThem(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	stacks, kept := filepath.Join(s.folder(), ".pulumi/stacks"), filepath.Join(t.TempDir(), "stacks")
	require.NoError(t, os.Rename(stacks, kept))
	require.NoError(t, os.Symlink(kept, stacks))
	s.Program = sceneProgram(4)
	assert.Contains(t, s.killAt(testbed.Before(testbed.Create, "r3"), ours, "up").Stderr, "journaling is off, because "+stacks)
	assert.Equal(t, []string{"r0", "r1", "r2"}, s.export(upstream).Names())
	assert.Contains(t, s.fail(ours, "state", "doctor").Stdout, "journaling-off")

	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(s.folder(), ".pulumi/journal")))
	assert.Regexp(t, `(?m)^Journaling +on *$`, s.succeed(ours.Bare(), "about").Stdout)
}
