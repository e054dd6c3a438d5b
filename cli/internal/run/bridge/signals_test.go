package bridge

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAfterAnySignalARunStartsNothingAndCommits(t *testing.T) {
	for _, signals := range [][]os.Signal{
		{os.Interrupt}, {syscall.SIGTERM}, {syscall.SIGHUP, syscall.SIGHUP}, {os.Interrupt, os.Interrupt, os.Interrupt},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			j := w.start(writer)
			u := j.begin()
			answer, _ := u.ask("slow"), u.ask("hung")
			for _, sig := range signals {
				j.signal(sig)
				time.Sleep(time.Minute)
			}
			_, err := u.intend("new")
			require.ErrorIs(t, err, errInterrupted)
			require.NoError(t, answer())
			require.ErrorContains(t, u.end(), "cut short")
			require.Nil(t, j.death())
			w.requireAtRest("first", "slow", "hung?")
			_, err = j.Lock(ctx)
			require.ErrorIs(t, err, errInterrupted)
		})
	}
}

func TestASignalDuringAnOutageLeavesARescueFileAndEndsTheRun(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		j := w.start(writer)
		u := j.begin()
		answer := u.ask("a")
		j.cutOff()
		result := later(answer)
		j.signal(os.Interrupt)
		time.Sleep(time.Second)
		require.Len(t, w.rescueFiles(), 1)
		time.Sleep(5 * time.Second)
		require.Contains(t, j.said(), "press Ctrl-C to stop")
		j.signal(os.Interrupt)
		signalled := time.Now()
		require.Error(t, <-result)
		require.ErrorContains(t, u.end(), "--rescue-file")
		require.Less(t, time.Since(signalled), 10*time.Second)
	})
}

func TestAnIntentThatWaitedDoesNotStartAfterASignal(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		j := w.start(writer)
		u := j.begin()
		require.NoError(t, u.ask("a")())
		j.cutOff()
		intent := later(func() error { _, err := u.intend("b"); return err })
		j.signal(os.Interrupt)
		synctest.Wait()
		j.reconnect()
		require.ErrorIs(t, <-intent, errInterrupted)
		require.Error(t, u.end())
		w.requireAtRest("first", "a")
	})
}

func TestASignalAtAPromptReleasesTheLockAndEndsTheProcess(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		j := w.start(writer)
		j.lock()
		j.signal(syscall.SIGHUP)
		time.Sleep(idleGrace + time.Second)
		require.Equal(t, syscall.SIGTERM, j.death())
		w.requireAtRest("first")
	})
}

func TestASignalEndsAWaitForTheLock(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		holder, j := w.start(writer).lock(), w.start(writer, waiting)
		waited := later(func() error { _, err := j.Lock(ctx); return err })
		time.Sleep(time.Minute)
		j.signal(os.Interrupt)
		require.ErrorIs(t, <-waited, errInterrupted)
		holder.Unlock()
		w.requireAtRest("first")
	})
}
