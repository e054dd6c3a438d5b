package bridge_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/journal"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/keys"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/bridge"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/reliable"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/jobs"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

const main = jobs.Main

var must = jobs.Must

func unlock(t *testing.T, w *jobs.World) {
	must(t, w.Stores[main].Delete(t.Context(), w.Keys(main, keys.Locks)...))
}

func put(t *testing.T, w *jobs.World, key, data string) {
	must(t, w.Stores[main].Put(t.Context(), key, []byte(data)))
}

// refusing returns a job whose store gives an error for some requests.
func refusing(w *jobs.World, err error, refuses func(intercept.Request) bool) *jobs.Job {
	j := w.Job()
	j.Hook = func(_ string, r intercept.Request) intercept.Reply {
		if refuses(r) {
			return intercept.Reply{Err: err}
		}
		return r.Send()
	}
	return j
}

func TestNoStackIsCreatedUnderANameThatARenameIsTaking(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		j, refusal := w.Job(), sync.OnceValue(func() error { return w.Job().Init("prod") })
		j.Hook = func(_ string, r intercept.Request) intercept.Reply {
			if r.Writes() && strings.HasSuffix(r.Key, ".idx") {
				assert.ErrorContains(t, refusal(), "the stack is currently locked by")
			}
			return r.Send()
		}
		must(t, j.Rename("dev", "prod"))
		assert.Equal(t, []string{"1: a", "2: a b", "3: a b c", "4: a b c"}, w.Versions(main, "prod"))
		assert.NotContains(t, strings.Join(w.Keys(main, ""), " "), "dev")
	})
}

func TestAKilledRenameSaysToRunItAgainAndKeepsPendingCreates(t *testing.T) {
	for _, at := range []string{".history.json", "prod.json.bak", "dev.json.renaming"} {
		jobs.Try(t, func(t *testing.T, w *jobs.World) {
			j := w.Job()
			require.Error(t, j.Up("dev", "d", func() { j.KillAt(jobs.Writing("")) }))
			unlock(t, w)
			must(t, w.Job().Recover("dev", bridge.RecoverOptions{}))
			require.Error(t, w.Job().KillAt(jobs.Writing(at)).Rename("dev", "prod"))
			unlock(t, w)
			advised := jobs.Advised(w.Job().Init("prod"))
			require.Equal(t, []string{"pulumi stack rename organization/app/prod --stack organization/app/dev"}, advised)
			must(t, w.Job().Paste(advised[0]))
			assert.Equal(t, []string{"a", "b", "c", "d?"}, w.Holds(main, "prod"))
			assert.Empty(t, w.Keys(main, jobs.Layout("dev").BesideCheckpoint()))
		})
	}
}

func TestARoleThatMayNotDeleteAStackIsRefusedARenameFirst(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		before := fixture.Dump(w.Stores[main], "")
		err := refusing(w, store.ErrDenied, func(r intercept.Request) bool {
			return strings.HasPrefix(string(r.Op), "delete") && strings.HasPrefix(r.Key, keys.Stacks)
		}).Rename("dev", "prod")
		require.ErrorContains(t, err, "nothing was changed")
		assert.Equal(t, before, fixture.Dump(w.Stores[main], ""))
	})
}

func TestARenameThatCannotFollowAURNLeavesNothingUnderTheNewName(t *testing.T) {
	for sound, unsound := range map[string]string{
		`"urn":"urn:pulumi:`: `"urn":"`,
		`"resources":[`:      `"pending_operations":[{"resource":{"urn":"logo"},"type":"creating"}],"resources":[`,
	} {
		jobs.Try(t, func(t *testing.T, w *jobs.World) {
			key := jobs.CheckpointKey("dev")
			damaged := strings.Replace(string(fixture.Dump(w.Stores[main], key)[key]), sound, unsound, 1)
			put(t, w, key, damaged)
			require.ErrorContains(t, w.Job().Rename("dev", "prod"), "malformed URN")
			assert.NotContains(t, strings.Join(w.Keys(main, ""), " "), "prod")
			assert.Equal(t, damaged, string(fixture.Dump(w.Stores[main], key)[key]))
		})
	}
}

func TestALongRenameShowsItsProgress(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		j := w.Job()
		j.Hook = func(_ string, r intercept.Request) intercept.Reply {
			if r.Op == intercept.Copy {
				time.Sleep(4 * time.Second)
			}
			return r.Send()
		}
		must(t, j.Rename("dev", "prod"))
		assert.Contains(t, j.Said(), "Renaming organization/app/dev: 4 of 9")
	})
}

func TestNoStackIsCreatedOverOneThatHasLostItsCheckpoint(t *testing.T) {
	for _, startsAfresh := range []bool{false, true} {
		jobs.Try(t, func(t *testing.T, w *jobs.World) {
			must(t, w.Stores[main].Delete(t.Context(), jobs.CheckpointKey("dev")))
			err := w.Job().Init("dev")
			require.ErrorContains(t, err, "pulumi stack rm --force --preserve-config --stack organization/app/dev")
			if startsAfresh {
				must(t, w.Job().Remove("dev"))
				must(t, w.Job().Init("dev"))
				assert.Empty(t, w.Versions(main, "dev"))
			} else {
				must(t, w.Job().Paste(jobs.Advised(err)[0]))
				assert.Equal(t, []string{"a", "b", "c"}, w.Holds(main, "dev"))
			}
		})
	}
}

func TestACheckpointThatIsJSONAndDoesNotParseIsDamagedForEveryCommand(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		put(t, w, jobs.CheckpointKey("dev"), `{"version":3,"checkpoint":{"latest":{"resources":[{"custom":"yes"}]}}}`)
		_, status, err := w.Job().Status("dev")
		require.NoError(t, err)
		assert.Equal(t, advice.Damaged, status.Condition)
		assert.Equal(t, status.Next, jobs.Advised(w.Job().Up("dev", "d", nil)))

		declined := errors.New("declined")
		require.ErrorIs(t, w.Job().Recover("dev", bridge.RecoverOptions{FromBackup: true, Confirm: func(*journal.Source) error { return declined }}), declined)
		assert.Empty(t, w.Holds(main, "dev"))
		must(t, w.Job().Paste(status.Next[0]))
		assert.Equal(t, []string{"a", "b", "c"}, w.Holds(main, "dev"))
	})
}

func TestAKillLeavesNoHalfOfAVersionAndSkipsNoNumber(t *testing.T) {
	for _, at := range []string{".idx", ".checkpoint.json", ".history.json"} {
		jobs.Try(t, func(t *testing.T, w *jobs.World) {
			_ = w.Job().KillAt(jobs.Writing(at)).Add("dev", "d")
			assert.Equal(t, []string{"1: a", "2: a b", "3: a b c"}, w.Versions(main, "dev"), at)
			unlock(t, w)
			must(t, w.Job().Add("dev", "e"))
			assert.Equal(t, []string{"4: a b c d", "5: a b c d e"}, w.Versions(main, "dev")[3:], at)
		})
	}
}

func TestNumbersHoldWhileTheHistoryIsInAnArchiveTier(t *testing.T) {
	for _, refusal := range []error{store.ErrDenied, store.ErrRejected} {
		jobs.Try(t, func(t *testing.T, w *jobs.World) {
			must(t, w.Job().Prune("dev", 2))
			archived := w.Keys(main, keys.Histories)
			job := func() *jobs.Job {
				return refusing(w, refusal, func(r intercept.Request) bool { return r.Op == intercept.Read && slices.Contains(archived, r.Key) })
			}
			for _, id := range []string{"d", "e"} {
				require.ErrorIs(t, job().Run("state log", "dev", func(s *bridge.Stack) error {
					_, err := s.History(t.Context())
					return err
				}), history.ErrNumbersUnknown)
				must(t, job().Up("dev", id, nil))
			}
			assert.Equal(t, []string{"2: a b", "3: a b c", "4: a b c d", "5: a b c d e"}, w.Versions(main, "dev"))
		})
	}
}

func TestWithJournalingOffAnEditNeedsNoConditions(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		j := refusing(w, store.ErrUnsupported, func(r intercept.Request) bool { return r.Op == intercept.Create || r.Op == intercept.Replace })
		require.ErrorContains(t, j.Add("dev", "d"), "Journaling needs conditional writes")
		j.Settings.OffBecause = "of the test"
		must(t, j.Add("dev", "d"))
		assert.Equal(t, []string{"a", "b", "c", "d"}, w.Holds(main, "dev"))
	})
}

func TestACommandThatOnlyLooksCannotWrite(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		require.ErrorIs(t, w.Job().Run("state verify", "dev", func(s *bridge.Stack) error {
			return s.Versions().Optional().Delete(t.Context(), jobs.CheckpointKey("dev"))
		}), reliable.ErrReadOnly)
		assert.NotEmpty(t, w.Holds(main, "dev"))
	})
}

// strand leaves a run that created d and then lost the store. It returns that job, and its rescue file.
func strand(t *testing.T, w *jobs.World) (*jobs.Job, string) {
	j := w.Job()
	require.Error(t, j.Up("dev", "d", func() { j.KillAt(jobs.Writing("")) }))
	unlock(t, w)
	files, err := filepath.Glob(filepath.Join(j.Settings.RescueDir, "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	return j, files[0]
}

func TestARehearsalOnACopyOfTheBackendKeepsTheRescueFile(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		stranded, file := strand(t, w)
		for key, data := range fixture.Dump(w.Stores[main], "") {
			require.NoError(t, w.Stores[jobs.Mirror].Put(t.Context(), key, data))
		}
		for _, url := range []string{jobs.Mirror, main} {
			assert.FileExists(t, file)
			j := w.Job().At(url)
			j.Settings = stranded.Settings
			must(t, j.Recover("dev", bridge.RecoverOptions{}))
			assert.Equal(t, []string{"a", "b", "c", "d"}, w.Holds(url, "dev"))
		}
		assert.NoFileExists(t, file)
	})
}

func TestARescueFileThatNoLongerFitsIsRefusedAndItsResultsBecomePending(t *testing.T) {
	for name, c := range map[string]struct {
		stack  string
		change func(*testing.T, *jobs.World)
		want   string
	}{
		"another job": {"dev", func(t *testing.T, w *jobs.World) { must(t, w.Job().Up("dev", "e", nil)) }, "a b c e d?d"},
		"a rename":    {"prod", func(t *testing.T, w *jobs.World) { must(t, w.Job().Rename("dev", "prod")) }, "a b c d?d"},
		"a hand edit": {"dev", func(t *testing.T, w *jobs.World) {
			key := jobs.CheckpointKey("dev")
			put(t, w, key, strings.Replace(string(w.Object(main, key)), `"id":"a"`, `"id":"typed"`, 1))
		}, "b c typed d?d"},
		"a move": {"dev", func(t *testing.T, w *jobs.World) {
			must(t, errors.Join(w.Job().Edit("dev", jobs.Dropping("a")), w.Job().Init("other"), w.Job().Add("other", "a")))
		}, "b c d?d"},
	} {
		t.Run(name, func(t *testing.T) {
			jobs.Try(t, func(t *testing.T, w *jobs.World) {
				_, file := strand(t, w)
				must(t, w.Job().Recover("dev", bridge.RecoverOptions{}))
				c.change(t, w)
				before := w.Object(main, jobs.CheckpointKey(c.stack))
				err := w.Job().Recover(c.stack, bridge.RecoverOptions{RescueFile: file})
				require.ErrorIs(t, err, journal.ErrNewerState)
				assert.Equal(t, before, w.Object(main, jobs.CheckpointKey(c.stack)))
				for range 2 {
					must(t, w.Job().Paste(jobs.Advised(err)[0]))
					assert.Equal(t, c.want, strings.Join(w.Holds(main, c.stack), " "))
				}
			})
		})
	}
}

func TestARescueFileIsNotForALaterStackOfTheSameName(t *testing.T) {
	jobs.Try(t, func(t *testing.T, w *jobs.World) {
		_, file := strand(t, w)
		must(t, errors.Join(w.Job().Rename("dev", "prod"), w.Job().Init("dev")))
		require.ErrorContains(t, w.Job().Recover("dev", bridge.RecoverOptions{RescueFile: file, AsPending: true}), "an earlier stack")
	})
}
