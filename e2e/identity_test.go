package e2e

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestVersionIsAllThatIsPrintedAndNoUpdateIsLookedFor(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	env := []string{"PULUMI_SKIP_UPDATE_CHECK=", "HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL}
	s := stage(t, servers.Files, deployed)

	version := s.succeed(ours.With(env...), "version")
	assert.Regexp(t, `^v3\.\d+\.\d+\+journaling\.\d+\n$`, version.Output())
	s.succeed(ours.With(env...), "preview")
	assert.Zero(t, requests.Load())

	s.succeed(upstream.With(env...), "preview")
	assert.Positive(t, requests.Load(), "upstream's check should have been seen, or this test proves nothing")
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
