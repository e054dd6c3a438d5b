package restore_test

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ops/restore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/state/owners"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/jobs"
)

const main = jobs.Main

var must = jobs.Must

func restored(t *testing.T, w *jobs.World, stack string, version int) *restore.Plan {
	t.Helper()
	plan, err := w.Job().Restore(stack, version, false)
	must(t, err)
	return plan
}

func put(t *testing.T, w *jobs.World, stack, stored string) {
	must(t, w.Stores[main].Put(t.Context(), jobs.CheckpointKey(stack), []byte(stored)))
}

func orphaning(state *apitype.DeploymentV3) {
	state.Resources[0].Parent = jobs.Resource("dev", "gone").URN
}

func TestANewerCLIsStateIsNotTakenForDamage(t *testing.T) {
	for _, version := range []int{0, 1} {
		jobs.Try(t, func(t *testing.T, w *jobs.World) {
			put(t, w, "dev", `{"version":4,"features":["of-the-future"],"checkpoint":{}}`)
			_, err := w.Job().Restore("dev", version, false)
			require.ErrorContains(t, err, "upgrade pulumi-journaling")
			put(t, w, "dev", `{"version":3,"checkpoint":{"latest":{"resources":"damaged"}}}`)
			restored(t, w, "dev", version)
		})
	}
}

func TestAResourceThatHasMovedGetsNoSecondOwner(t *testing.T) {
	for name, takeIn := range map[string]func(*testing.T, *jobs.World){
		"by an edit":    func(t *testing.T, w *jobs.World) { must(t, w.Job().Add("other", "c")) },
		"by upstream's": func(t *testing.T, w *jobs.World) { require.True(t, w.UpstreamEdit("other", jobs.Adding("other", "c"))) },
		"by an update that has not finished": func(t *testing.T, w *jobs.World) {
			require.Error(t, w.Job().KillAt(committing("other")).Up("other", "c", nil))
		},
		"by a stack that is between two names": func(t *testing.T, w *jobs.World) {
			must(t, w.Job().Add("other", "c"))
			require.Error(t, w.Job().KillAt(func(_ string, r intercept.Request) bool {
				return r.Writes() && r.Key == jobs.CheckpointKey("third")
			}).Rename("other", "third"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			jobs.Try(t, func(t *testing.T, w *jobs.World) {
				must(t, w.Job().Init("other"))
				must(t, w.Job().Edit("dev", jobs.Dropping("c")))
				takeIn(t, w)
				_, err := w.Job().Restore("dev", 3, false)
				shared, ok := errors.AsType[*owners.SharedError](err)
				require.True(t, ok, "got %v", err)
				assert.Equal(t, []owners.Owned{{URN: jobs.Resource("dev", "c").URN, ID: "c", Owner: "organization/app/other"}}, shared.Owned)
				assert.Equal(t, []string{"a", "b"}, w.Holds(main, "dev"))

				restored(t, w, "dev", 1)
				_, err = w.Job().Restore("dev", 3, true)
				must(t, err)
			})
		})
	}
}

// committing matches the write of a checkpoint that follows its guard.
func committing(stack string) func(string, intercept.Request) bool {
	return func(_ string, r intercept.Request) bool {
		return r.Writes() && r.Key == jobs.CheckpointKey(stack) && !bytes.Contains(r.Data, []byte("unfinishedJournal"))
	}
}

func TestNoCopyIsPutBackOverAMoveByUpstream(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		must(t, w.Job().Init("other"))
		require.True(t, w.UpstreamEdit("other", jobs.Adding("other", "c")) && w.UpstreamEdit("dev", jobs.Dropping("c")))
		put(t, w, "dev", "")
		require.ErrorAs(t, w.Job().Recover("dev", bridge.RecoverOptions{FromBackup: true}), new(*owners.SharedError))
		assert.Empty(t, w.Holds(main, "dev"))
	})
}

func TestTwoStacksCannotBothBringOneResourceBack(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		must(t, w.Job().Init("other"))
		must(t, w.Job().Edit("dev", jobs.Dropping("c")))
		must(t, w.Job().Add("other", "c"))
		must(t, w.Job().Edit("other", jobs.Dropping("c")))
		var restores sync.WaitGroup
		var refused atomic.Int32
		for stack, version := range map[string]int{"dev": 3, "other": 1} {
			j := w.Job()
			j.Hook = func(_ string, r intercept.Request) intercept.Reply {
				if r.Writes() && r.Key == jobs.CheckpointKey(stack) {
					time.Sleep(10 * time.Second)
				}
				return r.Send()
			}
			restores.Go(func() {
				if _, err := j.Restore(stack, version, false); errors.As(err, new(*owners.SharedError)) {
					refused.Add(1)
				}
			})
		}
		restores.Wait()
		assert.EqualValues(t, 1, refused.Load())
		assert.ElementsMatch(t, []string{"a", "b", "c"}, append(w.Holds(main, "dev"), w.Holds(main, "other")...))
	})
}

func TestAnEditByAnotherCLIOrByHandBecomesAVersion(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		require.True(t, w.UpstreamEdit("dev", jobs.Adding("dev", "imported")))
		restored(t, w, "dev", 1)
		put(t, w, "dev", strings.Replace(string(w.Object(main, jobs.CheckpointKey("dev"))), `"id":"a"`, `"id":"typed"`, 1))
		restored(t, w, "dev", 2)
		assert.Equal(t, []string{"1: a", "2: a b", "3: a b c", "4: a b c imported", "5: a", "6: typed", "7: a b"}, w.Versions(main, "dev"))
		assert.Len(t, w.Keys(main, keys.Backups), 3, "only the updates have backups")
	})
}

func TestPendingCreatesOutlastARestoreWithTheirProvider(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		provider := apitype.ResourceV3{URN: "urn:pulumi:dev::app::pulumi:providers:a::p", Type: "pulumi:providers:a", Custom: true, ID: "p"}
		must(t, w.Job().Edit("dev", func(state *apitype.DeploymentV3) {
			create := jobs.Resource("dev", "d")
			create.ID, create.Provider = "", string(provider.URN)+"::p"
			state.Resources = append(state.Resources, provider)
			state.PendingOperations = []apitype.OperationV2{{Type: apitype.OperationTypeCreating, Resource: create}}
		}))
		assert.Len(t, restored(t, w, "dev", 1).Carried, 1)
		assert.Equal(t, []string{"a", "p", "d?"}, w.Holds(main, "dev"))
		assert.Empty(t, restored(t, w, "dev", 4).Carried, "that version has the same create")
		assert.Equal(t, []string{"a", "b", "c", "p", "d?"}, w.Holds(main, "dev"))
	})
}

func TestAStackThatFailsTheIntegrityCheckComesBackForARepair(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		must(t, w.Job().Edit("dev", func(state *apitype.DeploymentV3) { jobs.Adding("dev", "d")(state); orphaning(state) }))
		_, err := w.Job().Restore("dev", 4, false)
		require.ErrorContains(t, err, "not a valid state")
		_, isCrash := snapshot.AsSnapshotIntegrityError(err)
		assert.False(t, isCrash)

		must(t, w.Job().Remove("dev"))
		assert.True(t, restored(t, w, "dev", 0).Invalid)
		assert.Equal(t, []string{"a", "b", "c", "d"}, w.Holds(main, "dev"))
		_, status, err := w.Job().Status("dev")
		require.NoError(t, err)
		assert.Equal(t, []string{"pulumi state repair --yes --stack organization/app/dev"}, status.Next)
	})
}

func TestARenameLeavesTheBackupsOfAnEarlierStackOfThatName(t *testing.T) {
	for name, c := range map[string]struct {
		remove func(*testing.T, *jobs.World)
		want   string
	}{
		"removed by this CLI": {func(t *testing.T, w *jobs.World) {
			must(t, w.Job().Add("dev", "edited"))
			must(t, w.Job().Remove("dev"))
		}, "5: a b c edited"},
		"updated and removed by upstream's": {func(t *testing.T, w *jobs.World) {
			require.True(t, w.UpstreamUp("dev", "d"))
			must(t, w.Stores[main].Delete(t.Context(), append(w.Keys(main, keys.Histories), jobs.CheckpointKey("dev"))...))
		}, "1: a b c d"},
	} {
		t.Run(name, func(t *testing.T) {
			jobs.Try(t, func(t *testing.T, w *jobs.World) {
				c.remove(t, w)
				must(t, w.Job().Init("dev"))
				must(t, w.Job().Up("dev", "x", nil))
				must(t, w.Job().Up("dev", "y", nil))
				must(t, w.Job().Rename("dev", "aside"))
				assert.Len(t, w.Keys(main, jobs.Layout("aside").BackupFolder()), 2)
				restored(t, w, "dev", 0)
				assert.Equal(t, []string{c.want}, w.Versions(main, "dev"))
			})
		})
	}
}

func TestAnUndeleteThatIsKilledBeforeItsVersionGivesNoNumberAgain(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		must(t, w.Job().Remove("dev"))
		j := w.Job().KillAt(jobs.Writing(keys.Histories))
		_, _ = j.Restore("dev", 0, false)
		must(t, w.Stores[main].Delete(t.Context(), w.Keys(main, keys.Locks)...))
		must(t, w.Job().Add("dev", "d"))
		assert.Equal(t, []string{"4: a b c", "5: a b c d"}, w.Versions(main, "dev"))
	})
}

func TestRemovingAStackThatHasLostItsCheckpointKeepsItsNewestVersion(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		jobs.Must(t, w.Job().Add("dev", "edited"))
		require.NoError(t, w.Stores[jobs.Main].Delete(t.Context(), jobs.CheckpointKey("dev")))
		jobs.Must(t, w.Job().Remove("dev"))
		_, err := w.Job().Restore("dev", 0, false)
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b", "c", "edited"}, w.Holds(jobs.Main, "dev"))
	})
}
