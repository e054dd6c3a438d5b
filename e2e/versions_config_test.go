package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestARemovedStacksConfigurationIsSealedAndComesBackUnderANewKey(t *testing.T) {
	t.Parallel()
	s := newStackOn(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{UsePassphrase: true})
	s.succeed(ours, "config", "set", "owner", "the-night-shift")
	s.succeed(ours, "config", "set", "--secret", "password", "hunter2")
	s.Program = sceneProgram(1)
	s.succeed(ours, "up")
	s.succeed(ours, "stack", "rm", "--yes", "--force")
	for key, data := range s.contents("") {
		assert.NotContains(t, data, "the-night-shift", key)
	}

	rekeyed := ours.With("PULUMI_CONFIG_PASSPHRASE=another")
	require.NoError(t, s.Init(t.Context(), rekeyed))
	s.succeed(rekeyed, "state", "restore", "--yes", "--old-passphrase-file", s.file("old", []byte(testbed.Passphrase)))
	s.succeed(rekeyed, "config", "refresh")
	assert.Equal(t, "hunter2\n", s.succeed(rekeyed, "config", "get", "password").Stdout)
	assert.Equal(t, "the-night-shift\n", s.succeed(rekeyed, "config", "get", "owner").Stdout)
}

func TestConfigRefreshRefusesAHistoryThatNeverHadAConfiguration(t *testing.T) {
	t.Parallel()
	source := stage(t, servers.Files, deployed)
	target := newStackOn(t, source.backend, testbed.StackOptions{Project: "other"})
	target.succeed(ours, "config", "set", "region", "north")
	config, err := os.ReadFile(target.ConfigPath())
	require.NoError(t, err)
	source.succeed(ours, "state", "move", "--yes", "--dest", target.FullName(), urnOf("r1"))

	assert.Contains(t, target.fail(ours, "config", "refresh").Stderr, "no previous deployment")
	kept, err := os.ReadFile(target.ConfigPath())
	require.NoError(t, err)
	assert.Equal(t, config, kept)
}

func TestACopyWithNothingNewReadsNoState(t *testing.T) {
	t.Parallel()
	backend, tap := newTappedBackend(t)
	s, target := stageOn(t, backend, deployed), newBackend(t, servers.Files, servers.Options{})
	s.succeed(ours, "up")
	copyAll := []string{"state", "copy", "--all", "--yes", "--to", target.URL()}
	s.succeed(ours, copyAll...)
	var downloads atomic.Int64
	tap.refuse(func(r *http.Request) bool {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".json") {
			downloads.Add(1)
		}
		return false
	}, 0, "")
	assert.Contains(t, s.succeed(ours, copyAll...).Stdout, "up to date")
	assert.Zero(t, downloads.Load())

	s.succeed(ours, "stack", "tag", "set", "team", "storage")
	assert.Contains(t, s.succeed(ours, copyAll...).Stdout, "1 object")
	s.succeed(upstream, "state", "protect", "--all", "--yes")
	assert.Contains(t, s.succeed(ours, copyAll...).Stdout, "copied the state")
	s.succeed(upstream.With("PULUMI_BACKEND_URL="+target.URL()), "state", "unprotect", "--all", "--yes")
	assert.Contains(t, s.fail(ours, copyAll...).Stdout, "has moved on")
}

func TestConfigurationThatAnUndeleteCouldNotOpenIsNotLost(t *testing.T) {
	t.Parallel()
	s := newStackOn(t, newBackend(t, servers.Files, servers.Options{}), testbed.StackOptions{UsePassphrase: true})
	s.succeed(ours, "config", "set", "owner", "the-night-shift")
	s.Program = sceneProgram(1)
	s.succeed(ours, "up")
	for range 2 {
		s.succeed(ours, "stack", "rm", "--yes", "--force", "--stack", s.FullName())
		assert.Contains(t, s.succeed(ours.With("PULUMI_CONFIG_PASSPHRASE=mistyped"), "state", "restore", "--yes", "--stack", s.FullName()).Stdout, "config refresh")
	}
	s.succeed(ours, "config", "refresh", "--stack", s.FullName())
	assert.Equal(t, "the-night-shift\n", s.succeed(ours, "config", "get", "owner", "--stack", s.FullName()).Stdout)
}
