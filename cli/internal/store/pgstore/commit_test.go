package pgstore

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
)

const waitingForStandby = `FROM pg_stat_activity WHERE wait_event = 'SyncRep'`

// loseStandby makes commits wait, until restore is called.
func loseStandby(t *testing.T, s store.Store) (restore func()) {
	set := func(names string) {
		execute(t, `ALTER SYSTEM SET synchronous_standby_names = '`+names+`'`)
		execute(t, `SELECT pg_reload_conf()`)
	}
	set("absent")
	t.Cleanup(func() {
		_, err := server.Admin().Exec(context.Background(), `ALTER SYSTEM RESET synchronous_standby_names`)
		require.NoError(t, err)
		_, err = server.Admin().Exec(context.Background(), `SELECT pg_reload_conf()`)
		require.NoError(t, err)
	})
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		return s.Put(ctx, "probe", nil) != nil
	}, time.Minute, 10*time.Millisecond)
	return func() { set("") }
}

func TestAWriteThatNoStandbyHasDoesNotCount(t *testing.T) {
	raw := open(t, newURL())
	s := reliable.Wrap(store.Prefixed(raw, "infra/"), reliable.Options{Timeout: 100 * time.Millisecond, Budget: 700 * time.Millisecond})
	versions := map[string]store.Version{}
	for _, key := range []string{"replaced", "deleted", "deleted at a version"} {
		var err error
		versions[key], err = raw.Create(t.Context(), "infra/"+key, []byte("old"))
		require.NoError(t, err)
	}
	restore := loseStandby(t, raw)

	_, createErr := s.Create(t.Context(), "created", []byte("new"))
	_, replaceErr := s.Replace(t.Context(), "replaced", []byte("new"), versions["replaced"])
	require.Error(t, createErr)
	require.Error(t, replaceErr)
	require.Error(t, s.Delete(t.Context(), "deleted"))
	require.Error(t, s.DeleteVersion(t.Context(), "deleted at a version", versions["deleted at a version"]))
	require.Equal(t, "new", read(t, raw, "infra/created"), "the write should be visible, or this test proves nothing")

	restore()
	_, err := reliable.Wrap(raw, reliable.Options{}).Create(t.Context(), "infra/created", []byte("new"))
	require.NoError(t, err)
	entries, err := raw.List(t.Context(), "infra/", store.Deep)
	require.NoError(t, err)
	require.Equal(t, []string{"infra/created", "infra/replaced"}, store.Keys(entries))
}

func TestACommitWhoseWaitAnAdministratorCancelsIsNoSuccess(t *testing.T) {
	s := open(t, with(newURL(), "options", "-c client_min_messages=error"))
	loseStandby(t, s)
	done := make(chan error, 1)
	go func() { done <- s.Put(t.Context(), "key", []byte("new")) }()
	for {
		select {
		case err := <-done:
			require.ErrorIs(t, err, errUnreplicated)
			return
		case <-time.After(20 * time.Millisecond):
			execute(t, `SELECT pg_cancel_backend(pid) `+waitingForStandby)
		}
	}
}
