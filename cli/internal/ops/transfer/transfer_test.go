package transfer_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/transfer"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/checkpoint"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/jobs"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/wal"
)

const main, mirror = jobs.Main, jobs.Mirror

// world has a stack with three versions.
type world struct {
	*jobs.World
	t *testing.T
}

func inWorld(t *testing.T, test func(*testing.T, world)) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) { test(t, world{w, t}) })
}

func (w world) must(err error) {
	w.t.Helper()
	jobs.Must(w.t, err)
}

func (w world) up(ids ...string) {
	w.t.Helper()
	for _, id := range ids {
		w.must(w.Job().Up("dev", id, nil))
	}
}

func (w world) copy() transfer.Summary {
	w.t.Helper()
	summary, err := w.Job().Copy("dev")
	w.must(err)
	return summary
}

func (w world) killCopyAt(text string) {
	w.t.Helper()
	j := w.Job().KillAt(jobs.Writing(text))
	_, err := j.Copy("dev")
	require.ErrorIs(w.t, err, context.Canceled)
	j.Bury()
}

func (w world) tag(url, tags string) {
	w.must(w.Stores[url].Put(w.t.Context(), jobs.Layout("dev").TagsKey(), []byte(`{"version":1,"tags":`+tags+`}`)))
}

func TestAKilledFirstCopyIsRunAgainAndNeverRestoredBlindly(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		w.killCopyAt(w.Keys(main, keys.Histories)[5])
		_, err := w.Job().At(mirror).Restore("dev", 0, false)
		require.ErrorContains(t, err, "has not finished")
		require.ErrorContains(t, w.Job().At(mirror).Recover("dev", bridge.RecoverOptions{TakeOver: true, FromBackup: true}), "has not finished")
		require.ErrorContains(t, w.Job().At(mirror).Init("dev"), "has not finished")
		_, status, statusErr := w.Job().At(mirror).Status("dev")
		require.NoError(t, statusErr)
		assert.Equal(t, advice.Interrupted, status.Condition)
		require.Equal(t, status.Next, jobs.Advised(err))

		w.must(w.Job().At(mirror).Paste(status.Next[0]))
		assert.Equal(t, []string{"1: a", "2: a b", "3: a b c"}, w.Versions(mirror, "dev"))
		w.must(w.Job().At(mirror).Add("dev", "d"))
	})
}

func TestWithTheSourceLostAVersionThatArrivedCanBeNamedOrAllRemoved(t *testing.T) {
	for name, wayOut := range map[string]func(world){
		"restore": func(w world) {
			_, err := w.Job().At(mirror).Restore("dev", 2, false)
			w.must(err)
			assert.Equal(t, []string{"a", "b"}, w.Holds(mirror, "dev"))
			w.must(w.Job().At(mirror).Add("dev", "d"))
		},
		"rm": func(w world) {
			w.must(w.Job().At(mirror).Remove("dev"))
			assert.Empty(t, w.Keys(mirror, ""))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w world) {
				j := w.Job().KillAt(func(_ string, r intercept.Request) bool { return r.Writes() && r.Key == jobs.CheckpointKey("dev") })
				_, err := j.Copy("dev")
				require.Error(t, err)
				w.must(w.Stores[mirror].Delete(t.Context(), w.Keys(mirror, keys.Locks)...))
				wayOut(w)
			})
		})
	}
}

func TestACopyWhoseSourceIsRenamedCountsWhatLandedAndFails(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		j, rename := w.Job(), sync.OnceValue(func() error { return w.Job().Rename("dev", "prod") })
		j.Hook = func(_ string, request intercept.Request) intercept.Reply {
			if request.Writes() && strings.HasSuffix(request.Key, ".idx") {
				assert.NoError(t, rename())
			}
			return request.Send()
		}
		summary, err := j.Copy("dev")
		require.ErrorIs(t, err, transfer.ErrSourceGone)
		assert.ErrorContains(t, err, "0 of 3 versions")
		assert.Equal(t, transfer.Summary{Stack: "organization/app/dev"}, summary)
		assert.Nil(t, w.Object(mirror, jobs.CheckpointKey("dev")))
	})
}

func TestAKilledLaterCopyGoesOnAfterAPruneOfTheSource(t *testing.T) {
	for _, at := range []string{".copied", ".idx", ".checkpoint.json", ".history.json", ".bak"} {
		t.Run(at, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w world) {
				w.copy()
				w.up("d", "e")
				w.killCopyAt(at)
				w.up("f")
				w.must(w.Job().Prune("dev", 1))
				w.copy()
				assert.Equal(t, w.Holds(main, "dev"), w.Holds(mirror, "dev"))
				assert.Contains(t, w.Versions(mirror, "dev"), "6: a b c d e f")
			})
		})
	}
}

func TestAStackThatWasRemovedAtTheTargetIsNotMadeAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		w.copy()
		w.must(w.Job().At(mirror).Edit("dev", jobs.Dropping("a", "b", "c")))
		w.must(w.Job().At(mirror).Remove("dev"))
		before := fixture.Dump(w.Stores[mirror], "")
		_, err := w.Job().Copy("dev")
		require.ErrorIs(t, err, transfer.ErrRemoved)
		assert.Equal(t, before, fixture.Dump(w.Stores[mirror], ""))

		require.ErrorContains(t, err, jobs.Layout("dev").ReceiptKey())
		w.must(w.Stores[mirror].Delete(t.Context(), jobs.Layout("dev").ReceiptKey()))
		assert.True(t, w.copy().State)
	})
}

func TestTagsThatWereSetAtTheTargetAreKept(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		w.tag(main, `{"kept":"1","changed":"1","dropped":"1","both":"1","unset":"1"}`)
		w.copy()
		w.tag(mirror, `{"kept":"1","changed":"1","dropped":"1","both":"there","own":"there"}`)
		w.tag(main, `{"kept":"1","changed":"2","new":"2","both":"2","unset":"1"}`)
		w.copy()
		assert.JSONEq(t, `{"version":1,"tags":{"kept":"1","changed":"2","new":"2","both":"there","own":"there"}}`,
			string(w.Object(mirror, jobs.Layout("dev").TagsKey())))
		assert.Zero(t, w.copy().Objects)
	})
}

func TestARemovedStackIsCopiedAndComesBackAtTheTarget(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		w.must(w.Job().Add("dev", "edited"))
		w.must(w.Job().Remove("dev"))
		assert.True(t, w.copy().Removed)
		assert.Nil(t, w.Object(mirror, jobs.CheckpointKey("dev")))
		assert.Zero(t, w.copy().Objects)
		_, err := w.Job().At(mirror).Restore("dev", 0, false)
		w.must(err)
		assert.Equal(t, []string{"5: a b c edited"}, w.Versions(mirror, "dev"))
	})
}

func TestACopyKeepsPendingCreatesAndTheLineage(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		j := w.Job()
		require.Error(t, j.Up("dev", "d", func() { j.KillAt(jobs.Writing("")) }))
		assert.True(t, w.copy().Unfinished)
		assert.Equal(t, []string{"a", "b", "c", "d?"}, w.Holds(mirror, "dev"))
		lineage := func(url string) wal.ID {
			stored, err := checkpoint.Decode(w.Object(url, jobs.CheckpointKey("dev")))
			require.NoError(t, err)
			return stored.Lineage
		}
		assert.NotZero(t, lineage(main))
		assert.Equal(t, lineage(main), lineage(mirror))
	})
}

func TestACopyGivesNoResourceASecondOwnerAtTheTarget(t *testing.T) {
	for renamedAt, copied := range map[string]string{main: "prod", mirror: "dev"} {
		inWorld(t, func(t *testing.T, w world) {
			w.copy()
			w.must(w.Job().At(renamedAt).Rename("dev", "prod"))
			_, err := w.Job().Copy(copied)
			require.ErrorContains(t, err, "other stacks manage these resources")
			assert.Empty(t, w.Holds(mirror, copied))
		})
	}
}
