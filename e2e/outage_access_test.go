package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/faultproxy"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

func TestOutageOfCredentials(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"slow,journaling on":  slowCredentialsWork(ours),
		"slow,journaling off": slowCredentialsWork(ours.WithoutJournal()),
		"rotated":             rotatedCredentialsAreFetched,
		"helper fails":        aFailingHelperIsNamed,
		"service is down":     anUnreachableCredentialServiceIsNoRefusal,
	})
}

func withoutStaticKeys(cli testbed.CLI) testbed.CLI {
	return cli.With("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
}

// withCredentialProcess gets keys from a shell script, which runs in the project's folder.
func (s *remoteStack) withCredentialProcess(cli testbed.CLI, script string) testbed.CLI {
	s.t.Helper()
	s.file("credentials.sh", []byte(script))
	config := s.file("aws-config", []byte("[default]\ncredential_process = sh credentials.sh\n"))
	return withoutStaticKeys(cli).With("AWS_CONFIG_FILE=" + config)
}

func printKeys(accessKey string) string {
	return fmt.Sprintf(`echo '{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": "test-secret-key"}'`, accessKey)
}

func slowCredentialsWork(cli testbed.CLI) func(*testing.T) {
	return func(t *testing.T) {
		s := stageRemote(t, servers.S3, deployed)
		s.Program = sceneProgram(3)
		calls := s.file("calls", nil)
		script := "echo called >>calls; sleep 25; " + printKeys("slow-key")
		result := s.start(s.withCredentialProcess(cli, script), "up").Wait()

		require.NoError(t, result.Err())
		assert.NotContains(t, result.Stderr, storeIsFailing)
		s.assertAtRest("r0", "r1", "r2")
		called, err := os.ReadFile(calls)
		require.NoError(t, err)
		assert.Equal(t, "called\n", string(called), "a person would be asked each time")
	}
}

// The first keys claim no expiry, so only the store's refusal can prompt new ones.
func rotatedCredentialsAreFetched(t *testing.T) {
	s := stageRemote(t, servers.S3, deployed)
	s.Program = sceneProgram(4)
	process, gate := s.startUntilCreated("r2", s.withCredentialProcess(ours, printKeys("old-key")))
	s.file("credentials.sh", []byte(printKeys("new-key")))
	s.tap.refuse(func(r *http.Request) bool { return !isSignedBy(r, "new-key") }, http.StatusForbidden, "InvalidAccessKeyId")
	gate.Open()

	require.NoError(t, process.Wait().Err())
	s.assertAtRest("r0", "r1", "r2", "r3")
}

func aFailingHelperIsNamed(t *testing.T) {
	s := stageRemote(t, servers.S3, deployed)
	result := s.fail(s.withCredentialProcess(ours, "exit 3"), "up")
	assert.Regexp(t, "(?i)get(ting)? credentials", result.Stderr)
	assert.NotContains(t, result.Stderr, "no answer")
	assert.Empty(t, s.tap.take())
}

func anUnreachableCredentialServiceIsNoRefusal(t *testing.T) {
	s := stageRemote(t, servers.S3, deployed)
	var asked atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer service.Close()
	result := s.fail(withoutStaticKeys(ours).With("AWS_CONTAINER_CREDENTIALS_FULL_URI="+service.URL), "up")
	assert.Positive(t, asked.Load())
	assert.Regexp(t, "(?i)get(ting)? credentials", result.Stderr)
	assert.NotRegexp(t, "(?i)access denied", result.Stderr)
}

func TestOutageIsNotAssumedOfAMistake(t *testing.T) {
	t.Parallel()
	respelled := func(old, replacement string) func(*remoteStack) testbed.CLI {
		return func(s *remoteStack) testbed.CLI {
			require.Contains(s.t, s.backend.URL(), old)
			return ours.With("PULUMI_BACKEND_URL=" + strings.Replace(s.backend.URL(), old, replacement, 1))
		}
	}
	refused := func(*remoteStack) testbed.CLI { return ours }
	sideBySide(t, map[string]func(*testing.T){
		"bucket,s3":    failsFast(servers.S3, faultproxy.Fault{}, "NoSuchBucket", respelled("s3://state", "s3://typo")),
		"bucket,rapid": failsFast(servers.Rapid, faultproxy.Fault{}, "(?i)bucket", respelled("gs://zonal", "gs://typo")),
		"password":     failsFast(servers.Postgres, faultproxy.Fault{}, "password authentication failed", respelled("loopback-only", "typo")),
		"role,s3":      failsFast(servers.S3, forbidden, "AccessDenied", refused),
		"role,gcs":     failsFast(servers.GCS, forbidden, "403", refused),
		"role,azure":   failsFast(servers.Azure, forbidden, "AuthorizationFailure", refused),
		"role,rapid":   failsFast(servers.Rapid, forbidden, "PermissionDenied", refused),
		"role,queued":  failsFast(servers.S3, forbidden, "AccessDenied", func(*remoteStack) testbed.CLI { return waiting() }),
		"role,reader": failsFast(servers.S3, faultproxy.Fault{}, "AccessDenied", func(s *remoteStack) testbed.CLI {
			s.tap.refuse(anyWrite, http.StatusForbidden, "AccessDenied")
			return ours
		}),
		// This refusal comes after the lock has been written, when an outage would be waited for.
		"role,may not list locks": failsFast(servers.S3, faultproxy.Fault{}, "AccessDenied", func(s *remoteStack) testbed.CLI {
			s.tap.refuse(func(r *http.Request) bool { return r.URL.Query().Get("prefix") == s.LockPrefix() }, http.StatusForbidden, "AccessDenied")
			return ours
		}),
		"store is down from the start": anOutageBeforeAnyWriteIsReported,
	})
}

func failsFast(kind servers.Kind, fault faultproxy.Fault, cause string, mistake func(*remoteStack) testbed.CLI) func(*testing.T) {
	return func(t *testing.T) {
		s := stageRemote(t, kind, deployed)
		s.Program = sceneProgram(3)
		before := s.contents("")
		var sends atomic.Int64
		s.proxy.BeforeSend(func() { sends.Add(1) })
		s.proxy.Begin(fault)

		result := s.fail(mistake(s), "up")
		assert.Regexp(t, cause, result.Stderr)
		assert.NotContains(t, result.Stderr, storeIsFailing)
		t.Logf("it failed after %v and %d sends", result.Elapsed, sends.Load())
		// A request is one send or a few. Minutes of retries would be hundreds.
		assert.Less(t, sends.Load(), int64(60))
		assert.Equal(t, before, s.contents(""))
		assert.Equal(t, []string{"r0", "r1"}, s.Provider.Names())
	}
}

// The wait of a run that has begun would outlast the test's own patience.
func anOutageBeforeAnyWriteIsReported(t *testing.T) {
	s := stageRemote(t, servers.S3, deployed)
	s.Program = sceneProgram(3)
	s.proxy.Begin(faultproxy.Reset)
	result := s.fail(ours, "up")
	t.Logf("it failed after %v", result.Elapsed)
	assert.NotRegexp(t, "(?i)access denied", result.Stderr)
	s.assertAtRest("r0", "r1")
}
