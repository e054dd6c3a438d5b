package bridge

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/command"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/intercept"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/advice"
)

func TestARunPausesAndResumesWithItsLock(t *testing.T) {
	for _, fault := range []error{errOutage, store.ErrDenied} {
		inWorld(t, func(t *testing.T, w *world) {
			j := w.start(writer)
			u := j.begin()
			answer := u.ask("a")
			rival := w.start(writer, waiting)
			served := later(func() error { _, err := rival.Lock(ctx); return err })
			for _, process := range []*job{j, rival} {
				process.failWith(func(intercept.Request) error { return fault })
			}
			result, intent := later(answer), later(func() error { _, err := u.intend("b"); return err })

			time.Sleep(9 * time.Second)
			require.Len(t, w.rescueFiles(), 1)
			require.Contains(t, j.said(), "The state store is failing")
			time.Sleep(9 * time.Minute)
			require.Empty(t, result)
			require.Empty(t, intent)

			j.reconnect()
			rival.reconnect()
			require.NoError(t, errors.Join(<-result, <-intent))
			time.Sleep(5 * time.Minute)
			require.Empty(t, w.rescueFiles(), "the store has the result")
			require.Equal(t, 1, strings.Count(j.said(), "The state store is back"))
			require.Empty(t, served)
			require.NoError(t, u.end())
			require.NoError(t, <-served)
			rival.Held().Unlock()
			w.requireAtRest("first", "a", "b?")
		})
	}
}

func TestOutOfPatienceARunStartsNothingAndStillStoresResults(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		j := w.start(writer)
		u := j.begin()
		quick, slow := u.ask("quick"), u.ask("slow")
		j.cutOff()
		started := time.Now()
		require.ErrorIs(t, quick(), errOutage)
		require.Equal(t, 10*time.Minute, time.Since(started))

		time.Sleep(time.Hour)
		j.reconnect()
		time.Sleep(5 * time.Second)
		_, err := u.intend("new")
		require.Error(t, err)
		require.NoError(t, slow())
		found, err := j.journal.Inspect(ctx)
		require.NoError(t, err)
		require.Len(t, found.Recovery.Deployment.Resources, 3, "a kill now would lose nothing")
		require.ErrorContains(t, u.end(), "cut short")
		w.requireAtRest("first", "quick", "slow")
	})
}

// strand leaves a journal that lacks the result of "a", and returns the run's error.
func (w *world) strand() error {
	j := w.start(writer)
	u := j.begin()
	answer := u.ask("a")
	j.cutOff()
	require.Error(w.t, answer())
	return u.end()
}

func TestTheNextRunOnTheMachineUsesTheRescueFile(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		err := w.strand()
		require.ErrorContains(t, err, "\n  pulumi state journal recover --rescue-file "+w.rescueFiles()[0]+" --take-over --stack")
		require.ErrorContains(t, err, "PULUMI_DIY_BACKEND_STORE_TIMEOUT")
		w.start(writer, waiting).lock().Unlock()
		w.requireAtRest("first", "a")
	})
}

func TestARescueFileThatCameAfterTheRecoveryIsUsedToo(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		u := w.start(writer).begin()
		answer := u.ask("a")
		w.cancel()
		w.start(writer).lock().Unlock()
		require.Error(t, answer())
		require.Error(t, u.end())

		j := w.start(writer)
		facts, err := j.Diagnose(ctx)
		require.NoError(t, err)
		require.Equal(t, advice.Interrupted, advice.For(facts).Condition)
		_, err = w.start(writer).LockToOverwrite(ctx, nil)
		require.ErrorContains(t, err, "recover --rescue-file "+w.rescueFiles()[0], "an edit would outdate the file")
		j.lock().Unlock()
		w.requireAtRest("first", "a")
	})
}

func TestAnEarlierCopyOfARescueFileDoesNotCostTheLaterOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		j := w.start(writer)
		u := j.begin()
		answerA, answerB := u.ask("a"), u.ask("b")
		j.cutOff()
		a := later(answerA)
		time.Sleep(2 * rescueAfter)
		earlier := w.copyOfRescueFile(func(text string) string { return text })
		require.Error(t, answerB())
		require.Error(t, <-a)
		require.Error(t, u.end())

		_, err := w.start(command.Traits{}).Recover(ctx, RecoverOptions{TakeOver: true, RescueFile: earlier})
		require.NoError(t, err)
		w.requireAtRest("first", "a", "b")
	})
}

func TestARescueFileWithNoEpochOverwritesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		require.Error(t, w.strand())
		file := w.copyOfRescueFile(func(text string) string { return strings.Replace(text, `"epoch":"`, `"epoch":"x`, 1) })
		_, err := w.start(command.Traits{}).Recover(ctx, RecoverOptions{TakeOver: true, RescueFile: file})
		require.ErrorContains(t, err, "does not say which run it is from")
	})
}

func (w *world) copyOfRescueFile(change func(string) string) (path string) {
	data, err := os.ReadFile(w.rescueFiles()[0])
	require.NoError(w.t, err)
	path = w.t.TempDir() + "/artifact.json"
	require.NoError(w.t, os.WriteFile(path, []byte(change(string(data))), 0o600))
	return path
}

func TestARescueFileFromElsewhereNeverOverwritesNewerState(t *testing.T) {
	for _, edited := range []bool{false, true} {
		inWorld(t, func(t *testing.T, w *world) {
			require.Error(t, w.strand())
			file := t.TempDir() + "/artifact.json"
			require.NoError(t, os.Rename(w.rescueFiles()[0], file))
			_, err := w.start(command.Traits{}).Recover(ctx, RecoverOptions{TakeOver: true})
			require.NoError(t, err)
			w.requireAtRest("first", "a?")
			if edited {
				require.NoError(t, w.start(writer).begin().end())
			}

			done, err := w.start(command.Traits{}).Recover(ctx, RecoverOptions{RescueFile: file})
			if edited {
				require.ErrorContains(t, err, "was not overwritten")
				w.requireAtRest("first") // It is a component, whose pending create the update has dropped.
			} else {
				require.NoError(t, err)
				require.NotNil(t, done.Rescued)
				w.requireAtRest("first", "a")
			}
		})
	}
}

func TestARoleThatLacksOneRightIsNotWaitedFor(t *testing.T) {
	writes := func(part string) func(intercept.Request) bool {
		return func(r intercept.Request) bool { return r.Writes() && strings.Contains(r.Key, part) }
	}
	inWorld(t, func(t *testing.T, w *world) {
		started := time.Now()
		j := w.start(writer)
		j.deny(writes("/journal/"))
		u := j.begin()
		_, err := u.intend("a")
		require.Error(t, err)
		require.ErrorContains(t, u.end(), "Nothing was changed. Grant the role")
		w.requireAtRest("first")
		require.Less(t, time.Since(started), 2*time.Second)

		j = w.start(writer)
		j.deny(writes(".bak"))
		u = j.begin()
		require.NoError(t, errors.Join(u.ask("a")(), u.end()))
		require.Contains(t, j.said(), ".bak was not written")

		j = w.start(writer, off)
		j.deny(func(r intercept.Request) bool { return strings.Contains(r.Key, "/journal/") })
		exists, err := j.Select(ctx)
		require.NoError(t, err)
		require.True(t, exists)
		j.lock().Unlock()
		require.Empty(t, j.said())
		require.Less(t, time.Since(started), 2*time.Second)
	})
}

func TestARoleThatMayDeleteOnlyLocksGetsOneNote(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, name := range []string{"a", "b", "c", "d"} {
			j := w.start(writer)
			j.deny(func(r intercept.Request) bool { return r.Op == intercept.Delete && !strings.Contains(r.Key, "/locks/") })
			u := j.begin()
			require.NoError(t, errors.Join(u.ask(name)(), u.end()))
			require.Equal(t, 1, strings.Count(j.said(), "warning"), j.said())
			require.Contains(t, j.said(), "clean-up is denied")
		}
		w.start(writer).lock().Unlock()
		require.Empty(t, w.keys(".pulumi/journal/"))
		w.requireAtRest("first", "a", "b", "c", "d")
	})
}
