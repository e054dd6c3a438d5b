package bridge

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/command"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/lease"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/tests/simulation/fixture"
)

func (w *world) cancel() { require.NoError(w.t, w.store.Delete(ctx, w.keys(".pulumi/locks/")...)) }

func TestOnlyAWritersSelectionLocksAndRecovers(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		require.Error(t, w.strand())
		w.cancel()
		before := fixture.Dump(w.store, "")
		j := w.start(writer)
		export, err := j.Export(ctx)
		require.NoError(t, err)
		require.Contains(t, string(export.Deployment), `::a"`)
		_, err = w.start(command.Traits{OnlyLooks: true}).Select(ctx)
		require.NoError(t, err)
		require.Equal(t, before, fixture.Dump(w.store, ""))

		_, err = j.Select(ctx)
		require.NoError(t, err)
		j.lock().Unlock()
		require.NotNil(t, j.Held(), "the command keeps its place until it ends")
		j.backend.Invocation.End()
		w.requireAtRest("first", "a")
	})
}

func TestAJobThatQueuedBehindARemovalFindsNoStack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		remover := w.start(writer).lock()
		selecting, locking := w.start(writer, waiting), w.start(command.Traits{Locks: true}, waiting)
		selected := later(func() error {
			exists, err := selecting.Select(ctx)
			return errors.Join(err, map[bool]error{true: errors.New("it exists")}[exists])
		})
		_, err := locking.Select(ctx)
		require.NoError(t, err)
		locked := later(func() error { _, err := locking.Lock(ctx); return err })
		require.NoError(t, remover.Remove(false))
		remover.Unlock()
		require.NoError(t, <-selected)
		require.EqualError(t, <-locked, "no stack named 'dev' found")
		require.Empty(t, w.keys(".pulumi/locks/"))
	})
}

func TestACancelledRunStartsNothingAfterThreeSeconds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		u := w.start(writer).begin()
		require.NoError(t, u.ask("a")())
		w.cancel()
		time.Sleep(3 * time.Second)
		_, err := u.intend("b")
		require.ErrorIs(t, err, lease.ErrLost)
		require.ErrorContains(t, u.end(), "cut short")
		w.requireAtRest("first", "a")
	})
}

func TestARunThatWasOvertakenBeforeItChangedAnythingSaysToRunItAgain(t *testing.T) {
	for _, atThePrompt := range []time.Duration{0, time.Minute} {
		inWorld(t, func(t *testing.T, w *world) {
			j := w.start(writer)
			locked := j.lock()
			w.cancel()
			rival := w.start(writer).begin()
			require.NoError(t, errors.Join(rival.ask("a")(), rival.end()))
			time.Sleep(atThePrompt)

			run, err := locked.Begin(ctx, anUpdate)
			if err == nil {
				u := &update{t, locked, run, run.SnapshotManager(nil)}
				_, err = u.intend("b")
				require.Error(t, err)
				err = u.end()
			} else {
				locked.Unlock()
			}
			require.ErrorContains(t, err, "run the command again")
			require.NotContains(t, err.Error(), "rescue")
			w.requireAtRest("first", "a")
		})
	}
}

func TestNoWorseStateOverwritesTheBak(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		write := func(names ...string) {
			locked := w.start(writer).lock()
			defer locked.Unlock()
			_, err := locked.Write(fixture.State(names...))
			require.NoError(t, err)
		}
		good := fixture.Dump(w.store, stateKey)[stateKey]
		write("twice", "twice")
		locked := w.start(writer).lock()
		_, err := locked.Begin(ctx, anUpdate)
		require.ErrorContains(t, err, "duplicate resource")
		require.NoError(t, locked.Remove(false))
		locked.Unlock()
		require.NoError(t, w.store.Delete(ctx, w.keys(".pulumi/history/")...))
		write()
		write()
		u := w.start(writer).begin()
		require.NoError(t, errors.Join(u.ask("a")(), u.end()))
		require.Equal(t, string(good), string(fixture.Dump(w.store, stateKey)[stateKey+".bak"]))
	})
}

func TestAnImportFailsIfTheStateChangedAfterItWasRead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		j := w.start(writer)
		_, err := j.Read(ctx)
		require.NoError(t, err)
		rival := w.start(writer).begin()
		require.NoError(t, errors.Join(rival.ask("a")(), rival.end()))
		_, err = j.LockToOverwrite(ctx, nil)
		require.ErrorContains(t, err, "run the command again")
		w.requireAtRest("first", "a")
	})
}

func TestAMoveKeepsNoStackWhileItWaitsForTheOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		require.Error(t, w.strand())
		j := w.start(command.Traits{Locks: true, ReadsFirst: true, TwoStacks: true}, waiting)
		_, err := j.Select(ctx)
		require.NoError(t, err)
		w.requireAtRest("first", "a")
	})
}
