package e2e

import (
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

type diagnosis struct {
	Verdict    string
	Checks     []diagnosisCheck
	Latency    struct{ ReadMilliseconds, WriteMilliseconds float64 }
	LeftBehind []string
}

type diagnosisCheck struct{ Name, Result, Detail, Cure string }

var verdictExitCodes = map[string]int{
	"ready": 0, "readable": 0, "journaling-off": 30, "no-updates": 31, "unusable": 32, "unknown": 33,
}

// diagnose runs the doctor, which must leave every object as it was.
func (s *stack) diagnose(cli testbed.CLI, args ...string) diagnosis {
	s.t.Helper()
	before := s.contents("")
	result := s.run(cli, append([]string{"state", "doctor", "--json"}, args...)...)
	found := parseJSON[diagnosis](s.t, result.Stdout)
	require.Contains(s.t, verdictExitCodes, found.Verdict)
	assert.Equal(s.t, verdictExitCodes[found.Verdict], result.ExitCode)
	assert.Empty(s.t, result.Stderr)
	assert.Empty(s.t, found.LeftBehind)
	assert.Equal(s.t, before, s.contents(""))
	for _, check := range found.Checks {
		assert.Equal(s.t, check.Result == "failed" || check.Result == "warning", check.Cure != "", "the cure of %s", check.Name)
	}
	return found
}

// named returns the names of the checks with one of the results.
func (d diagnosis) named(results ...string) (names []string) {
	for _, check := range d.Checks {
		if slices.Contains(results, check.Result) {
			names = append(names, check.Name)
		}
	}
	return names
}

func (d diagnosis) faults() []string { return d.named("failed", "warning") }

func TestDoctorOnEveryStore(t *testing.T) {
	t.Parallel()
	for _, kind := range servers.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newProject(t, newBackend(t, kind, servers.Options{}), testbed.StackOptions{})
			found := s.diagnose(ours.Bare().With("PULUMI_BACKEND_URL="), s.backend.URL())
			assert.Equal(t, "ready", found.Verdict)
			assert.Subset(t, found.named("ok"), []string{
				"write .pulumi/journal/", "delete .pulumi/locks/", "create on a present key", "replace on a stale version",
				"replace on the current version", "read after write", "list after write", "copy", "batch delete",
			})
			assert.Subset(t, found.named("ok"), map[servers.Kind][]string{
				servers.Files: {"locking", "renaming"}, servers.Rapid: {"append and fence"}, servers.MinIO: {"versioning"},
			}[kind])
			assert.Equal(t, map[servers.Kind][]string{servers.MinIO: minIOsOwnFaults}[kind], found.faults())
			assert.Positive(t, found.Latency.WriteMilliseconds)
			if kind == servers.Files {
				left, err := os.ReadDir(strings.TrimPrefix(s.backend.URL(), "file://"))
				require.NoError(t, err)
				assert.Empty(t, left)
			}
		})
	}
}

func TestTheDoctorsVerdictOnEachLayoutIsWhatACommandDoes(t *testing.T) {
	t.Parallel()
	const meta = ".pulumi/meta.yaml"
	type layout struct{ key, text, cure string }
	subtests(t, map[string]layout{
		"a newer one":       {meta, "version: 2\n", "newer CLI"},
		"an emptied mark":   {meta, "", "Delete " + meta},
		"legacy, marked":    {meta, "version: 0\n", "pulumi state upgrade"},
		"legacy, with none": {".pulumi/stacks/dev.json.gz", "", "pulumi state upgrade"},
		"an upgraded one":   {".pulumi/stacks/dev.json.bak", "", ""},
	}, func(t *testing.T, c layout) {
		s := newProject(t, newBackend(t, servers.S3, servers.Options{}), testbed.StackOptions{})
		s.put(c.key, []byte(c.text))
		found := s.diagnose(ours)
		assert.Equal(t, map[bool]string{true: "ready", false: "unusable"}[s.run(ours, "stack", "ls").ExitCode == 0], found.Verdict)
		assert.Equal(t, c.cure == "", found.Verdict == "ready")
		assert.Contains(t, found.Checks[0].Cure, c.cure)
	})
}

func TestKeysThatTheDoctorCannotRemoveAreNamedAndHarmless(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	// As under a retention policy, only a key that is not there can be deleted.
	tap.refuse(func(r *http.Request) bool {
		_, key, _ := strings.Cut(r.URL.Path, "/state/")
		_, err := s.backend.Get(r.Context(), key)
		return r.Method == http.MethodPost || r.Method == http.MethodDelete && err == nil
	}, http.StatusForbidden, "AccessDenied")
	found := parseJSON[diagnosis](t, s.fail(ours, "state", "doctor", "--stack", "dev", "--json").Stdout)
	assert.Equal(t, "no-updates", found.Verdict)
	assert.Equal(t, found.LeftBehind, slices.DeleteFunc(s.keys(""), func(key string) bool { return !strings.Contains(key, "doctor") }))
	require.NotEmpty(t, s.keys(s.LockPrefix()))

	tap.set(nil)
	assert.Len(t, parseJSON[[]any](t, s.succeed(upstream, "stack", "ls", "--all", "--json").Stdout), 1)
	s.succeed(upstream, "up")
	assert.NotContains(t, s.succeed(ours, "up").Output(), "warning")
	assert.Len(t, parseJSON[[]any](t, s.succeed(ours, "stack", "history", "--json").Stdout), 2)
}

func TestAnInterruptedDoctorRemovesItsKeysAndHasNotLoggedIn(t *testing.T) {
	t.Parallel()
	subtests(t, map[string]syscall.Signal{"Ctrl-C": syscall.SIGINT, "hang-up": syscall.SIGHUP}, func(t *testing.T, signal syscall.Signal) {
		backend, tap := newTappedBackend(t)
		s, home, gate := newProject(t, backend, testbed.StackOptions{}), t.TempDir(), testbed.NewGate()
		tap.set(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, "/series/2.json") || gate.Pass(r.Context()) == nil {
				store.ServeHTTP(w, r)
			}
		})
		doctor := s.start(ours.With("PULUMI_HOME="+home), "state", "doctor", backend.URL())
		s.await(doctor, gate.Reached())
		require.NotEmpty(t, s.keys(""))
		require.NoError(t, doctor.Signal(signal))
		assert.Equal(t, 8, doctor.Wait().ExitCode)
		assert.Empty(t, s.keys(""))
		assert.NoFileExists(t, filepath.Join(home, "credentials.json"))
	})
}

func TestDoctorReadOnlyWritesNothing(t *testing.T) {
	t.Parallel()
	s, tap := stageTapped(t, deployed)
	found := s.diagnose(ours, "--read-only")
	assert.Equal(t, "readable", found.Verdict)
	assert.Contains(t, found.named("ok"), "list .pulumi/journal/")
	assert.Contains(t, found.named("not tried"), "write .pulumi/journal/")
	assert.Positive(t, found.Latency.ReadMilliseconds)
	assert.Empty(t, tap.takeWrites())

	assert.Equal(t, []string{"read .pulumi/meta.yaml"}, s.diagnose(ours, "--read-only", "file://"+t.TempDir()).named("warning"))

	folder := filepath.Join(t.TempDir(), "absent")
	assert.Equal(t, "unusable", s.diagnose(ours, "--read-only", "file://"+folder+"?create_dir=true").Verdict)
	_, err := os.Stat(folder)
	assert.ErrorIs(t, err, fs.ErrNotExist)

	database := newBackend(t, servers.Postgres, servers.Options{})
	assert.Equal(t, "unusable", s.diagnose(ours, "--read-only", withParameter(t, database.URL(), "table", "absent")).Verdict)
}

func withParameter(t *testing.T, rawURL, name, value string) string {
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}

func TestDoctorOnAStoreThatCannotBeReached(t *testing.T) {
	t.Parallel()
	type failure struct {
		status        int
		code, verdict string
	}
	subtests(t, map[string]failure{
		"wrong key":      {http.StatusForbidden, "InvalidAccessKeyId", "unusable"},
		"missing bucket": {http.StatusNotFound, "NoSuchBucket", "unusable"},
		"outage":         {http.StatusServiceUnavailable, "SlowDown", "unknown"},
	}, func(t *testing.T, c failure) {
		s, tap := stageTapped(t, deployed)
		tap.refuse(anyRequest, c.status, c.code)
		result := s.fail(ours, "state", "doctor")
		assert.Equal(t, verdictExitCodes[c.verdict], result.ExitCode)
		assert.Contains(t, result.Stdout, "Verdict: "+c.verdict)
		assert.Contains(t, result.Stdout, c.code)
	})
}

func TestDoctorRefusesBadArgumentsAndPrintsNoPassword(t *testing.T) {
	t.Parallel()
	s := newProject(t, newBackend(t, servers.Postgres, servers.Options{}), testbed.StackOptions{})
	assert.Contains(t, s.fail(ours, "state", "doctor", "my-bucket").Stderr, "starts with s3://")
	assert.Contains(t, s.fail(ours, "state", "doctor", "--stack", "../dev").Stderr, "organization/PROJECT/STACK")

	u, err := url.Parse(s.backend.URL())
	require.NoError(t, err)
	u.User = url.UserPassword(u.User.Username(), "not-the-password")
	result := s.fail(ours, "state", "doctor", u.String())
	assert.Equal(t, verdictExitCodes["unusable"], result.ExitCode)
	assert.NotContains(t, result.Output(), "not-the-password")
}

// assertUpBearsOut runs `up` with journaling on and then off, each with a resource to create.
func (s *stack) assertUpBearsOut(cli testbed.CLI, verdict string) {
	s.t.Helper()
	s.Program = sceneProgram(3)
	assert.Equal(s.t, verdict == "ready", s.run(cli, "up").ExitCode == 0, "with journaling on")
	s.Program = sceneProgram(4)
	assert.Equal(s.t, verdict == "ready" || verdict == "journaling-off",
		s.run(cli.WithoutJournal(), "up").ExitCode == 0, "with journaling off")
}

func TestWhatAKilledDoctorLeavesIsNoStack(t *testing.T) {
	t.Parallel()
	s := stage(t, servers.Files, deployed)
	for _, project := range []string{"project", "pulumi-doctor"} {
		for _, area := range []string{"history", "journal", "backups"} {
			s.put(".pulumi/"+area+"/"+project+"/~doctor/~doctor-0123/scratch.json", []byte("{}"))
		}
	}
	for _, command := range []string{"verify", "prune --keep 1 --dry-run", "journal status"} {
		assert.NotContains(t, s.succeed(ours.Bare(), strings.Fields("state "+command+" --all --json")...).Output(), "doctor")
	}
}
