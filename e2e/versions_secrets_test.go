package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestWhatIsASecretNowIsOneInEveryVersion(t *testing.T) {
	t.Parallel()
	s := newStack(t, servers.Files)
	s.Program.Resources = []testbed.Resource{
		{Name: "db", Inputs: testbed.Values{"password": scenePassword}},
		{Name: "gone", Inputs: testbed.Values{"url": "db://admin:" + scenePassword + "@host", "size": "small"}},
	}
	s.succeed(ours, "up")
	s.Program.Resources = []testbed.Resource{{Name: "db", Inputs: testbed.Values{"password": "the one in between"}}}
	s.succeed(ours, "up")
	s.Program.Resources[0].Inputs["password"] = testbed.Secret(scenePassword)
	s.succeed(ours, "up")

	for _, args := range [][]string{
		{"state", "diff", "1", "2", "--properties"}, {"state", "diff", "2", "1", "--properties", "--json"},
		{"stack", "export", "--version", "1"}, {"state", "restore", "--version", "1", "--properties", "--yes"},
	} {
		printed := s.succeed(ours, args...).Output()
		assert.Contains(t, printed, "small", args)
		assert.NotContains(t, printed, scenePassword, args)
		assert.NotContains(t, printed, "in between", args)
	}
	assert.NotContains(t, string(s.object(s.CheckpointKey())), scenePassword)
	restored := s.export(upstream, "--show-secrets")
	assert.Equal(t, restored.Resources, s.export(ours, "--version", "1", "--show-secrets").Resources)
	assert.Equal(t, `"`+scenePassword+`"`, restored.Resource("db").Inputs["password"].(map[string]any)["plaintext"])

	stack := []string{"--stack", s.FullName()}
	assert.NotContains(t, s.succeed(ours.Bare(), slices.Concat([]string{"state", "diff", "1", "2", "-p"}, stack)...).Output(), "battery")
	assert.Contains(t, s.fail(ours.Bare(), slices.Concat([]string{"stack", "export", "--version", "2"}, stack)...).Stderr, "a secret now")
}

func TestConfigurationThatBecameASecretIsHiddenInTheHistory(t *testing.T) {
	t.Parallel()
	s := newStack(t, servers.Files)
	for _, kind := range []string{"--plaintext", "--secret"} {
		s.succeed(ours, "config", "set", kind, "password", scenePassword)
		s.succeed(ours, "up")
	}
	history := []string{"stack", "history", "--json", "--page-size", "1", "--page", "2"}
	assert.Contains(t, s.succeed(upstream, history...).Stdout, scenePassword)
	assert.NotContains(t, s.succeed(ours, history...).Stdout, scenePassword)
	assert.Contains(t, s.succeed(ours, append(history, "--show-secrets")...).Stdout, scenePassword)
}
