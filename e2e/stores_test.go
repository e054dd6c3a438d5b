package e2e

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestARoleThatMayNotCopyUploadsInstead(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]testbed.CLI{"on": ours, "off": ours.WithoutJournal()}, func(t *testing.T, cli testbed.CLI) {
		s, tap := stageTapped(t, deployed)
		stale := s.object(s.CheckpointKey() + ".bak")
		tap.refuse(func(r *http.Request) bool { return r.Header.Get("X-Amz-Copy-Source") != "" }, http.StatusForbidden, "AccessDenied")
		s.Program = sceneProgram(3)
		s.succeed(cli, "up")

		assert.NotEqual(t, stale, s.object(s.CheckpointKey()+".bak"))
		assert.Subset(t, s.stateAt(s.CheckpointKey()+".bak").Names(), []string{"r0", "r1"})
		assert.Equal(t, s.object(s.CheckpointKey()), s.object(slices.Max(s.keysWith(".pulumi/history/", ".checkpoint."))))
	})
}

func TestAzureRefusingAWriteIsAnErrorThatNamesTheObject(t *testing.T) {
	t.Parallel()
	tap := &tap{}
	s := stageOn(t, newBackend(t, servers.Azure, servers.Options{Intercept: tap.intercept}), deployed)
	tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if writeTo(s.CheckpointKey())(r) {
			w.Header().Set("X-Ms-Error-Code", "AuthorizationPermissionMismatch")
			w.WriteHeader(http.StatusForbidden)
			return
		}
		store.ServeHTTP(w, r)
	})
	refusal := s.fail(ours, "state", "protect", "--yes", urnOf("r1")).Stderr
	assert.Contains(t, refusal, s.CheckpointKey())
	assert.Contains(t, refusal, "AuthorizationPermissionMismatch")
	s.assertAtRest("r0", "r1")
}

func TestAStoreWithoutConditionsFailsBeforeAnyChange(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]bool{"rejects": true, "ignores": false}, func(t *testing.T, rejects bool) {
		s, tap := stageTapped(t, deployed)
		tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if rejects && r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" {
				servers.WriteS3Error(w, http.StatusNotImplemented, "NotImplemented")
				return
			}
			r.Header.Del("If-Match")
			r.Header.Del("If-None-Match")
			store.ServeHTTP(w, r)
		})
		s.Program = sceneProgram(3)
		const setting = "PULUMI_DIY_BACKEND_JOURNALING=false"
		assert.Contains(t, s.fail(ours, "up").Stderr, setting)
		s.assertAtRest("r0", "r1")
		assert.Empty(t, s.keys(s.JournalPrefix()))

		s.succeed(ours.With(setting), "up")
		s.assertAtRest("r0", "r1", "r2")
	})
}

func TestPostgresKeepsLookalikeStacksApartAndItsPasswordOutOfMessages(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Postgres, killed)
	password := regexp.MustCompile(`://[^:]+:([^@]+)@`).FindStringSubmatch(s.backend.URL())
	require.NotNil(t, password)
	for _, args := range [][]string{{"up", "--logtostderr", "-v=7"}, s.journalArgs("status")} {
		output := s.fail(ours, args...).Output()
		assert.Contains(t, output, "no longer renews it")
		assert.NotContains(t, output, password[1])
	}
	s.remove(s.keys(s.LockPrefix())...)
	output := s.succeed(ours, "stack", "import", "--force", "--file", s.importable(deployed)).Output()
	assert.Contains(t, output, "kept at postgres://")
	assert.NotContains(t, output, password[1])

	for _, name := range []string{"a-b", "a_b"} {
		s.succeed(ours, "stack", "init", name, "--secrets-provider", "hashivault://testbed")
	}
	assert.Len(t, parseJSON[[]any](t, s.succeed(ours, "stack", "ls", "--json").Stdout), 3)
	s.succeed(ours, "stack", "rm", "--yes", "--stack", "a_b")
	listed := s.succeed(ours, "stack", "ls", "--json").Stdout
	assert.True(t, strings.Contains(listed, `"a-b"`) && !strings.Contains(listed, `"a_b"`), listed)
}
