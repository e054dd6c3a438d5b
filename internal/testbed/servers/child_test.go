package servers

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAChildEndsWhenItsLifelineCloses(t *testing.T) {
	c, err := startChild(t.Context(), "sleep", func(string) (childSpec, error) {
		return childSpec{args: []string{"600"}, ready: func(context.Context) error { return nil }}, nil
	})
	require.NoError(t, err)
	require.NoError(t, c.lifeline.Close()) // As the system does when a test process dies.
	select {
	case <-c.exited:
		require.NoDirExists(t, c.folder)
	case <-time.After(time.Minute):
		t.Fatal("the child is still running")
	}
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	_, err := startChild(t.Context(), "bin/no-such-emulator", nil)
	require.ErrorContains(t, err, "make servers")

	_, err = startChild(t.Context(), "sh", func(string) (childSpec, error) {
		never := func(context.Context) error { return context.DeadlineExceeded }
		return childSpec{args: []string{"-c", "echo bad flag"}, ready: never}, nil
	})
	require.ErrorContains(t, err, "bad flag")
}
