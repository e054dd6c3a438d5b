package s3store_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/s3store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest/emulated"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

var data = []byte(`{"version": 3}`)

// openURL adds the checksum setting that upstream adds to a URL with an endpoint.
func openURL(t *testing.T, rawURL string) store.Store {
	if !strings.Contains(rawURL, "request_checksum_calculation") {
		rawURL += "&request_checksum_calculation=when_required"
	}
	bucket, u := emulated.OpenBucket(t, rawURL)
	s, err := s3store.New(bucket, u)
	require.NoError(t, err)
	if u.Path != "" {
		return store.Prefixed(s, u.Path[1:]+"/")
	}
	return s
}

func open(t *testing.T, intercept emulated.Intercept) (store.Store, *emulated.Backend) {
	backend := emulated.New(t, emulated.Start(t, servers.S3), intercept)
	return openURL(t, backend.URL()), backend
}

func refuse(status int, code string) emulated.Intercept {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { servers.WriteS3Error(w, status, code) }
}

func TestConformance(t *testing.T) {
	// SeaweedFS takes seconds over each race. gofakes3 gets many, since other tests rely on its conditions.
	rounds := map[servers.Kind]int{servers.S3: 50, servers.SeaweedFS: 1, servers.MinIO: 8}
	for _, kind := range servers.Kinds() {
		if rounds[kind] > 0 {
			t.Run(string(kind), func(t *testing.T) {
				server := emulated.Start(t, kind)
				storetest.RunWithRounds(t, rounds[kind], func(t *testing.T) store.Store {
					return checked(t, openURL(t, emulated.New(t, server, nil).URL()))
				})
			})
		}
	}
}

func TestEachCallIsOneRequest(t *testing.T) {
	ctx := t.Context()
	s, backend := open(t, nil)
	checked(t, s)
	backend.Requests()
	version, err := s.Create(ctx, "key", data)
	require.NoError(t, err)
	version, err = s.Replace(ctx, "key", make([]byte, 17<<20), version)
	require.NoError(t, err)
	require.NoError(t, s.Copy(ctx, "copy", "key", version))
	entry, err := store.Stat(ctx, s, "copy")
	require.NoError(t, err)
	require.EqualValues(t, 17<<20, entry.Size)
	require.NoError(t, s.Delete(ctx, "copy"))
	require.NoError(t, s.Delete(ctx, "key", "other"))

	var seen []string
	for _, r := range backend.Requests() {
		seen = append(seen, strings.TrimSpace(r.Method+" "+r.Header.Get("Range")+r.Header.Get("Expect")))
	}
	require.Equal(t, []string{"PUT", "PUT", "PUT", "GET bytes=0-0", "DELETE", "POST"}, seen)
}

func TestURLSettingsReachPutsAndCopies(t *testing.T) {
	_, backend := open(t, nil)
	s := openURL(t, backend.URL()+"&ssetype=AWS:KMS&kmskeyid=alias/state")
	_, err := s.Create(t.Context(), "a b/c+d", data)
	require.NoError(t, err)
	require.NoError(t, s.Copy(t.Context(), "copy", "a b/c+d", ""))
	requests := backend.Requests()
	require.Len(t, requests, 2)
	for _, r := range requests {
		assert.Equal(t, "aws:kms", r.Header.Get("X-Amz-Server-Side-Encryption"))
		assert.Equal(t, "alias/state", r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
		assert.Empty(t, r.Header.Get("X-Amz-Checksum-Crc32"))
	}
	assert.Equal(t, "text/plain; charset=utf-8", requests[0].Header.Get("Content-Type"))
	assert.Equal(t, "state/a%20b/c%2Bd", requests[1].Header.Get("X-Amz-Copy-Source"))

	s = openURL(t, backend.URL()+"&request_checksum_calculation=when_supported")
	require.NoError(t, s.Put(t.Context(), "key", data))
	assert.NotEmpty(t, backend.Requests()[0].Header.Get("X-Amz-Checksum-Crc32"))
}

func TestRefusalsSayNothingAboutAKey(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		kind   error
	}{
		{403, "AccessDenied", store.ErrDenied},
		{400, "ExpiredToken", store.ErrDenied},
		{404, "NoSuchBucket", store.ErrRejected},
		{404, "", store.ErrRejected},
		{301, "PermanentRedirect", store.ErrRejected},
		{501, "NotImplemented", store.ErrUnsupported},
		{400, "NotImplemented", store.ErrUnsupported},
		{503, "SlowDown", nil},
	} {
		t.Run(fmt.Sprint(c.status, c.code), func(t *testing.T) {
			s, _ := open(t, refuse(c.status, c.code))
			storetest.RequireEveryCallFails(t, s, c.kind)
		})
	}
}

func TestMissingCredentialsAreDenied(t *testing.T) {
	_, backend := open(t, nil)
	emulated.Isolate(t, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	storetest.RequireEveryCallFails(t, openURL(t, backend.URL()), store.ErrDenied)
}

func TestAnonymousAccessIsUnsigned(t *testing.T) {
	_, backend := open(t, nil)
	require.NoError(t, openURL(t, backend.URL()+"&anonymous=true").Put(t.Context(), "key", data))
	require.Empty(t, backend.Requests()[0].Header.Get("Authorization"))
}

func TestConflictingRequestIsRetriedAndLostReplyIsReadBack(t *testing.T) {
	var puts atomic.Int32
	s, backend := open(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.Method != http.MethodPut:
			next.ServeHTTP(w, r)
		case puts.Add(1) == 1:
			servers.WriteS3Error(w, http.StatusConflict, "ConditionalRequestConflict")
		default:
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
	})
	version, err := reliable.Wrap(s, reliable.Options{}).Create(t.Context(), "key", data)
	require.NoError(t, err)
	require.Equal(t, []string{"PUT", "GET", "PUT", "GET"}, backend.Methods())
	object, err := s.Read(t.Context(), "key")
	require.NoError(t, err)
	require.Equal(t, store.Object{Data: data, Version: version}, object)
}

func TestReplaceOfAnAbsentKeyIsAConflictWhenS3Says404(t *testing.T) {
	s, _ := open(t, refuse(http.StatusNotFound, "NoSuchKey"))
	_, err := s.Replace(t.Context(), "key", data, "1")
	require.ErrorIs(t, err, store.ErrConflict)
	require.NotErrorIs(t, err, store.ErrNotFound)
}

func TestCephMatchesOnlyBareETags(t *testing.T) {
	s, backend := open(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if etag := r.Header.Get("If-Match"); strings.Contains(etag, `"`) {
			servers.WriteS3Error(w, http.StatusPreconditionFailed, "PreconditionFailed")
			return
		} else if etag != "" {
			r.Header.Set("If-Match", `"`+etag+`"`)
		}
		next.ServeHTTP(w, r)
	})
	checked(t, s)
	backend.Requests()
	first, err := s.Create(t.Context(), "key", []byte("one"))
	require.NoError(t, err)
	_, err = s.Replace(t.Context(), "key", data, "stale")
	require.ErrorIs(t, err, store.ErrConflict)
	require.Equal(t, []string{"PUT", "PUT", "HEAD"}, backend.Methods(), "a real conflict is not sent again")

	second, err := s.Replace(t.Context(), "key", []byte("two"), first)
	require.NoError(t, err)
	_, err = s.Replace(t.Context(), "key", []byte("three"), second)
	require.NoError(t, err)
	require.Equal(t, []string{"PUT", "HEAD", "PUT", "PUT"}, backend.Methods(), "the form is remembered")
	_, err = s.Replace(t.Context(), "key", data, second)
	require.ErrorIs(t, err, store.ErrConflict)
}

func TestDeleteVersionOnServersWithoutTheCondition(t *testing.T) {
	s, _ := open(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("If-Match")
		next.ServeHTTP(w, r)
	})
	version, err := s.Create(t.Context(), "key", data)
	require.NoError(t, err)
	require.ErrorIs(t, s.DeleteVersion(t.Context(), "key", "stale"), store.ErrConflict)
	require.NoError(t, s.DeleteVersion(t.Context(), "key", version))
}

func TestDeleteFallsBackFromBatches(t *testing.T) {
	for code, status := range map[string]int{"NotImplemented": 501, "MissingContentMD5": 400} {
		s, backend := open(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPost {
				servers.WriteS3Error(w, status, code)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		require.NoError(t, errors.Join(backend.Put(t.Context(), "a", data), backend.Put(t.Context(), "c", data)))
		require.NoError(t, s.Delete(t.Context(), "a", "b"))
		require.NoError(t, s.Delete(t.Context(), "c", "d"))
		require.Equal(t, []string{"POST", "DELETE", "DELETE", "DELETE", "DELETE"}, backend.Methods())
		keys, err := backend.Keys(t.Context(), "")
		require.NoError(t, err)
		require.Empty(t, keys)
	}
}

func TestAKeyThatABatchLeavesIsAnError(t *testing.T) {
	s, _ := open(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.Method == http.MethodPost {
			fmt.Fprint(w, "<DeleteResult><Error><Key>a</Key><Code>AccessDenied</Code></Error></DeleteResult>")
		} else {
			servers.WriteS3Error(w, http.StatusForbidden, "AccessDenied")
		}
	})
	require.ErrorIs(t, s.Delete(t.Context(), "a", "b"), store.ErrDenied)
}

func TestExpressListsWholeFoldersInNoOrder(t *testing.T) {
	_, backend := open(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.URL.Query().Get("prefix") != "p/" {
			servers.WriteS3Error(w, http.StatusBadRequest, "InvalidRequest")
			return
		}
		fmt.Fprint(w, `<ListBucketResult><Contents><Key>p/dev2</Key></Contents><Contents><Key>p/prod</Key></Contents>
			<Contents><Key>p/dev1</Key></Contents></ListBucketResult>`)
	})
	t.Setenv("AWS_S3_DISABLE_EXPRESS_SESSION_AUTH", "true")
	s := openURL(t, strings.Replace(backend.URL(), "//state", "//state--use1-az4--x-s3", 1)+"&hostname_immutable=true")
	entries, err := s.List(t.Context(), "p/dev", store.Shallow)
	require.NoError(t, err)
	require.Equal(t, []store.Entry{{Key: "p/dev1"}, {Key: "p/dev2"}}, entries)
}

func TestConnectionsSurviveWavesOf64(t *testing.T) {
	const wave = 64
	var arrived sync.WaitGroup
	s, backend := open(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		arrived.Done()
		arrived.Wait()
		next.ServeHTTP(w, r)
	})
	for range 3 {
		arrived.Add(wave)
		var puts sync.WaitGroup
		for i := range wave {
			puts.Go(func() { assert.NoError(t, s.Put(t.Context(), fmt.Sprint(i), data)) })
		}
		puts.Wait()
	}
	var connections []string
	for _, r := range backend.Requests() {
		connections = append(connections, r.RemoteAddr)
	}
	slices.Sort(connections)
	// The SDK's default would open 172. A busy machine makes the transport drop a few.
	require.Less(t, len(slices.Compact(connections)), 2*wave)
}
