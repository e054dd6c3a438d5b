package rapidstore

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/layout"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/storetest"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers/rapidserver"
)

const checkpoint = ".pulumi/stacks/project/dev.json"

var errUnavailable = status.Error(codes.Unavailable, "try later")

// newBucket starts a server, and points the client libraries at it and away from everything else.
func newBucket(t *testing.T, options rapidserver.Options) *rapidserver.Bucket {
	t.Helper()
	server, err := rapidserver.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	t.Setenv(emulatorVariable, server.Address)
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
	t.Setenv(directPathVariable, "")
	return server.NewBucket(options)
}

func bucketURL(name, path string) *url.URL {
	return &url.URL{Scheme: "gs", Host: name, Path: path, RawQuery: "gcs_api=rapid"}
}

func open(t *testing.T, u *url.URL) store.Store {
	t.Helper()
	s, err := Open(t.Context(), u, layout.Bucket(u.Path))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func newStore(t *testing.T) (store.Store, *rapidserver.Bucket) {
	t.Helper()
	bucket := newBucket(t, rapidserver.Options{})
	return open(t, bucketURL(bucket.Name, "")), bucket
}

func read(t *testing.T, s store.Store, key string) string {
	t.Helper()
	object, err := s.Read(t.Context(), key)
	require.NoError(t, err)
	return string(object.Data)
}

// first returns a fault that runs action at the first request that matches.
func first(matches func(rapidserver.Request) bool, action func() error) func(rapidserver.Request) error {
	var done atomic.Bool
	return func(r rapidserver.Request) error {
		if matches(r) && !done.Swap(true) {
			return action()
		}
		return nil
	}
}

func isMove(r rapidserver.Request) bool   { return r.Method == "MoveObject" }
func isUpload(r rapidserver.Request) bool { return r.Uploaded > 0 }
func unavailable() error                  { return errUnavailable }

// record returns a function that gives the round trips since it was last called.
func record(bucket *rapidserver.Bucket) func() []string {
	var mu sync.Mutex
	var methods []string
	bucket.SetFaults(rapidserver.Faults{Before: func(r rapidserver.Request) error {
		mu.Lock()
		defer mu.Unlock()
		methods = append(methods, fmt.Sprint(r.Method, " ", r.Uploaded))
		return nil
	}})
	return func() (seen []string) {
		mu.Lock()
		defer mu.Unlock()
		seen, methods = methods, nil
		return seen
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		s, err := Open(t.Context(), bucketURL(newBucket(t, rapidserver.Options{}).Name, ""), layout.Bucket(""))
		require.NoError(t, err)
		return s
	})
}

func TestRoundTrips(t *testing.T) {
	ctx := t.Context()
	s, bucket := newStore(t)
	trips := record(bucket)

	version, err := s.Create(ctx, checkpoint, []byte("one"))
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"BidiWriteObject 3", "MoveObject 0", "ListObjects 0"}, trips())
	_, err = s.Replace(ctx, checkpoint, make([]byte, 5<<20), version)
	require.NoError(t, err)
	assert.Equal(t, []string{"BidiWriteObject 5242880", "MoveObject 0"}, trips())
	require.NoError(t, s.Copy(ctx, checkpoint+".bak", checkpoint, ""))
	assert.Equal(t, []string{"BidiReadObject 0", "BidiWriteObject 5242880", "MoveObject 0"}, trips())

	appender := start(t, s, "one", "three")
	require.NoError(t, appender.Close(ctx))
	assert.Equal(t, []string{"BidiWriteObject 0", "BidiWriteObject 3", "BidiWriteObject 5", "BidiWriteObject 0"}, trips())
	assert.True(t, isFinalized(bucket))
}

func TestAReplyWithNoFinalizeTimeIsCheckedByAsking(t *testing.T) {
	bucket := newBucket(t, rapidserver.Options{NoFinalizeTime: true})
	s := open(t, bucketURL(bucket.Name, ""))
	version, err := s.Create(t.Context(), checkpoint, []byte("one"))
	require.NoError(t, err)
	_, err = s.Replace(t.Context(), checkpoint, []byte("two"), version)
	require.NoError(t, err)
	assert.Equal(t, "two", read(t, s, checkpoint))

	start(t, s, "kept")
	require.NoError(t, s.Streams().Seal(t.Context(), stream))
	assert.True(t, isFinalized(bucket))
}

func TestFollowsRedirects(t *testing.T) {
	bucket := newBucket(t, rapidserver.Options{Redirect: true})
	s := open(t, bucketURL(bucket.Name, ""))
	require.NoError(t, s.Put(t.Context(), checkpoint, []byte("state")))
	assert.Equal(t, "state", read(t, s, checkpoint))
	start(t, s, "entry")
	require.NoError(t, s.Streams().Seal(t.Context(), stream))
	assert.Equal(t, "entry", read(t, s, stream))
}

func TestStagesUnderThePrefixAndOutOfSight(t *testing.T) {
	for _, c := range []struct{ path, key, folder string }{
		{"", ".pulumi/locks/organization/project/dev/a.json", ".pulumi/tmp/"},
		{"", ".pulumi/locks/organization/.pulumi/tmp/a.json", ".pulumi/tmp/"},
		{"team-", "team-.pulumi/meta.yaml", "team-.pulumi/tmp/"},
		{"team/", "team/other", "team/.pulumi/tmp/"},
		{"a/.pulumi/b/", "a/.pulumi/b/" + checkpoint, "a/.pulumi/b/.pulumi/tmp/"},
	} {
		bucket := newBucket(t, rapidserver.Options{})
		s := open(t, bucketURL(bucket.Name, c.path))
		var stored []string
		var listed []store.Entry
		bucket.SetFaults(rapidserver.Faults{Before: first(isMove, func() (err error) {
			stored = bucket.Names()
			listed, err = s.List(t.Context(), "", store.Deep)
			return err
		})})
		require.NoError(t, s.Put(t.Context(), c.key, nil))

		require.Len(t, stored, 1)
		assert.True(t, strings.HasPrefix(stored[0], c.folder), "%s was staged as %s", c.key, stored[0])
		assert.Empty(t, listed)
		assert.Equal(t, []string{c.key}, bucket.Names())
		_, err := store.Stat(t.Context(), s, c.key)
		assert.NoError(t, err)
	}
}

func TestAFailedWriteLeavesTheOldObjectAndNothingElse(t *testing.T) {
	for name, faults := range map[string]func(*rapidserver.Bucket) rapidserver.Faults{
		"stream dies": func(*rapidserver.Bucket) rapidserver.Faults {
			return rapidserver.Faults{After: first(isUpload, unavailable)}
		},
		"move is refused": func(*rapidserver.Bucket) rapidserver.Faults {
			return rapidserver.Faults{Before: first(isMove, unavailable)}
		},
		"bytes are damaged": func(*rapidserver.Bucket) rapidserver.Faults {
			return rapidserver.Faults{Damage: func(data []byte) { data[0] ^= 1 }}
		},
		"staged object is swept": func(bucket *rapidserver.Bucket) rapidserver.Faults {
			return rapidserver.Faults{Before: first(isMove, func() error {
				bucket.Delete(bucket.Names()[1])
				return nil
			})}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, bucket := newStore(t)
			version, err := s.Create(t.Context(), checkpoint, []byte("old"))
			require.NoError(t, err)
			bucket.SetFaults(faults(bucket))

			_, err = s.Replace(t.Context(), checkpoint, []byte("new"), version)
			require.ErrorContains(t, err, checkpoint)
			for _, final := range []error{store.ErrConflict, store.ErrNotFound, store.ErrRejected} {
				assert.NotErrorIs(t, err, final, "a retry would succeed")
			}
			assert.Equal(t, "old", read(t, s, checkpoint))
			assert.Equal(t, []string{checkpoint}, bucket.Names())
		})
	}
}

func TestALostRaceLeavesNothingStaged(t *testing.T) {
	s, bucket := newStore(t)
	require.NoError(t, s.Put(t.Context(), checkpoint, nil))
	_, err := s.Create(t.Context(), checkpoint, []byte("late"))
	require.ErrorIs(t, err, store.ErrConflict)
	assert.Equal(t, []string{checkpoint}, bucket.Names())
}

func TestALostReplyToAMoveIsReadBack(t *testing.T) {
	s, bucket := newStore(t)
	bucket.SetFaults(rapidserver.Faults{After: first(isMove, unavailable)})
	version, err := reliable.Wrap(s, reliable.Options{}).Create(t.Context(), checkpoint, []byte("state"))
	require.NoError(t, err)
	assert.NoError(t, s.DeleteVersion(t.Context(), checkpoint, version))
}

func TestASecondWriteToANameWaitsItsTurn(t *testing.T) {
	bucket := newBucket(t, rapidserver.Options{WriteInterval: time.Hour})
	s := open(t, bucketURL(bucket.Name, ""))
	require.NoError(t, s.Put(t.Context(), checkpoint, nil))
	require.Equal(t, codes.ResourceExhausted, status.Code(s.Put(t.Context(), checkpoint, nil)))

	bucket = newBucket(t, rapidserver.Options{WriteInterval: 200 * time.Millisecond})
	patient := reliable.Wrap(open(t, bucketURL(bucket.Name, "")), reliable.Options{})
	version, err := patient.Create(t.Context(), checkpoint, []byte("one"))
	require.NoError(t, err)
	_, err = patient.Replace(t.Context(), checkpoint, []byte("two"), version)
	require.NoError(t, err)
	assert.Equal(t, []string{checkpoint}, bucket.Names())
}

func TestSweepsWhatKilledProcessesStaged(t *testing.T) {
	s, bucket := newStore(t)
	old := time.Now().Add(-2 * staleAfter)
	bucket.Put(".pulumi/tmp/finalized", rapidserver.Object{Updated: old, Finalized: true})
	bucket.Put(".pulumi/tmp/partial", rapidserver.Object{Updated: old})
	bucket.Put(".pulumi/tmp/recent", rapidserver.Object{Updated: time.Now()})
	bucket.Put(".pulumi/tmp.json", rapidserver.Object{Updated: old, Finalized: true})
	require.NoError(t, s.Put(t.Context(), checkpoint, nil))
	assert.Equal(t, []string{checkpoint, ".pulumi/tmp.json", ".pulumi/tmp/recent"}, bucket.Names())
}

func TestEmptyFolders(t *testing.T) {
	ctx := t.Context()
	s, bucket := newStore(t)
	const lock, history = ".pulumi/locks/project/dev/a.json", ".pulumi/history/project/dev/1.json"
	require.NoError(t, s.Put(ctx, checkpoint, nil))
	require.NoError(t, s.Put(ctx, history, nil))
	run := func(epoch string) {
		keys := []string{lock, ".pulumi/journal/project/dev/" + epoch + "/0", ".pulumi/journal/project/dev/" + epoch + "/1"}
		for _, key := range keys {
			require.NoError(t, s.Put(ctx, key, nil))
		}
		for _, key := range keys {
			require.NoError(t, s.Delete(ctx, key))
		}
	}
	run("first")
	afterOneRun := bucket.Folders()
	run("second")
	assert.Equal(t, afterOneRun, bucket.Folders())

	entries, err := s.List(ctx, ".pulumi/journal/", store.Shallow)
	require.NoError(t, err)
	assert.Empty(t, entries)

	require.NoError(t, s.Delete(ctx, checkpoint, history))
	run("last")
	assert.Equal(t, []string{
		".pulumi/", ".pulumi/history/", ".pulumi/journal/", ".pulumi/locks/", ".pulumi/stacks/", ".pulumi/tmp/",
	}, bucket.Folders())
}

func TestARoleThatCannotDeleteFoldersStillDeletes(t *testing.T) {
	s, bucket := newStore(t)
	require.NoError(t, s.Put(t.Context(), checkpoint, nil))
	bucket.SetFaults(rapidserver.Faults{Before: func(r rapidserver.Request) error {
		if r.Method == "DeleteFolder" {
			return status.Error(codes.PermissionDenied, "no")
		}
		return nil
	}})
	require.NoError(t, s.Delete(t.Context(), checkpoint))
	assert.Empty(t, bucket.Names())
}

// everyCall returns the result of each kind of request.
func everyCall(ctx context.Context, s store.Store) map[string]error {
	errs := map[string]error{}
	_, errs["Read"] = s.Read(ctx, checkpoint)
	_, errs["Stat"] = store.Stat(ctx, s, checkpoint)
	_, errs["List"] = s.List(ctx, "", store.Deep)
	_, errs["Create"] = s.Create(ctx, checkpoint, nil)
	_, errs["Start"] = s.Streams().Start(ctx, stream)
	errs["Seal"] = s.Streams().Seal(ctx, stream)
	errs["Delete"] = s.Delete(ctx, checkpoint)
	errs["DeleteVersion"] = s.DeleteVersion(ctx, checkpoint, "1")
	return errs
}

func TestARefusalIsNeverNotFound(t *testing.T) {
	s, bucket := newStore(t)
	for _, code := range []codes.Code{codes.PermissionDenied, codes.Unauthenticated, codes.Unavailable} {
		bucket.SetFaults(rapidserver.Faults{Before: func(rapidserver.Request) error { return status.Error(code, "no") }})
		for call, err := range everyCall(t.Context(), s) {
			require.Error(t, err, call)
			assert.NotErrorIs(t, err, store.ErrNotFound, call)
			assert.NotErrorIs(t, err, store.ErrConflict, call)
			if code != codes.Unavailable {
				assert.ErrorIs(t, err, store.ErrDenied, call)
			}
		}
	}
	for call, err := range everyCall(t.Context(), open(t, bucketURL("absent", ""))) {
		assert.ErrorIs(t, err, store.ErrRejected, call)
		assert.NotErrorIs(t, err, store.ErrNotFound, call)
	}
}
