package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// Every HTTP client of Go's goes through the proxy for all but loopback, so a call home that a rebase brings in is seen here.
func TestOrdinaryCommandsContactNothingButTheirBackend(t *testing.T) {
	t.Parallel()
	var contacted sync.Map
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		contacted.Store(r.Host, true)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	hosts := func() (all []any) {
		for host := range contacted.Range {
			all = append(all, host)
		}
		return all
	}
	// A user has none of the switches with which the tests keep upstream's CLI quiet. Fetching a missing plugin is no call home.
	env := []string{"HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
	for _, variable := range servers.IsolatedEnv() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PULUMI_") && !strings.Contains(name, "PLUGIN") {
			env = append(env, name+"=")
		}
	}
	s := stage(t, servers.S3, deployed)
	s.Program = sceneProgram(3)
	for command := range strings.SplitSeq("version, --help, about, whoami, stack ls, stack, config set size small, preview, up, refresh, "+
		"stack output, stack history, stack export, state log, state journal status, cancel --yes, destroy", ", ") {
		s.succeed(ours.With(env...), strings.Fields(command)...)
		require.Empty(t, hosts(), command)
	}
	s.succeed(upstream.With(env...), "preview")
	assert.NotEmpty(t, hosts(), "upstream's check for updates should have been seen, or this test proves nothing")
}

func TestOnlyThisCLIWithJournalingOnPassesTheRecipesCheck(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	assert.Regexp(t, `^v3\.\d+\.\d+\+journaling\.\d+\n$`, s.succeed(ours, "version").Output())
	check := []string{"state", "journal", "--require"}
	s.succeed(ours.Bare(), check...)
	assert.Contains(t, s.fail(ours.WithoutJournal(), check...).Stderr, "PULUMI_DIY_BACKEND_JOURNALING is not true")
	assert.Contains(t, s.fail(upstream, check...).Output(), "unknown flag")
}

func TestAboutShowsTheSettingAsPeopleTypeIt(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	for setting, want := range map[string]string{
		"PULUMI_DIY_BACKEND_JOURNALING=TRUE": "on",
		"PULUMI_DIY_BACKEND_JOURNALING=":     "off (PULUMI_DIY_BACKEND_JOURNALING is not true)",
		"PULUMI_DISABLE_JOURNALING=1":        "off (PULUMI_DISABLE_JOURNALING is set)",
	} {
		about := parseJSON[struct{ Backend struct{ Journaling string } }](t, s.succeed(ours.Bare().With(setting), "about", "--json").Stdout)
		assert.Equal(t, want, about.Backend.Journaling)
	}
	assert.Regexp(t, `(?m)^Journaling +on *$`, s.succeed(ours.Bare(), "about").Stdout)
}

func TestASettingThatMakesNoSenseIsNamed(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	refusal := s.fail(ours.With("PULUMI_DIY_BACKEND_JOURNALING=ture", "PULUMI_DIY_BACKEND_LOCK_TIMEOUT=600"), "destroy").Stderr
	assert.Contains(t, refusal, `PULUMI_DIY_BACKEND_JOURNALING is "ture"`)
	assert.Contains(t, refusal, `PULUMI_DIY_BACKEND_LOCK_TIMEOUT is "600"`)
	s.assertAtRest("r0", "r1")
}
