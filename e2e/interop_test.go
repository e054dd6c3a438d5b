package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed"
	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// onSharedStores runs a test on every store that upstream's CLI can write to.
func onSharedStores(t *testing.T, test func(*testing.T, *stack)) {
	t.Parallel()
	for _, kind := range servers.Kinds() {
		if kind == servers.Rapid {
			continue
		}
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, newStack(t, kind))
		})
	}
}

func TestInteropTakingTurns(t *testing.T) {
	onSharedStores(t, func(t *testing.T, s *stack) {
		// Each CLI decrypts and changes what the other wrote.
		for i, cli := range []testbed.CLI{ours, upstream, ours} {
			s.Program.Resources = testbed.Chain(testbed.Resources(2+i, testbed.Values{
				"turn": i, "replace": i / 2, "password": testbed.Secret(secretText),
			}))
			result := s.succeed(cli, "up")
			state := s.checkpoint()
			require.Len(t, state.Names(), 2+i)
			require.Empty(t, state.PendingOperations)
			require.Empty(t, testbed.Audit(state, s.Provider.Things(), result.Seen))
		}
		assert.Empty(t, s.keys(".pulumi/journal/"))
		assertNoSecretIsStored(s)

		assert.Equal(t, s.export(upstream, "--show-secrets"), s.export(ours, "--show-secrets"))
		s.succeed(upstream, "destroy")
		assert.Empty(t, s.Provider.Things())

		var history []struct{ Kind, Result string }
		require.NoError(t, json.Unmarshal([]byte(s.succeed(upstream, "stack", "history", "--json").Stdout), &history))
		assert.Equal(t, []struct{ Kind, Result string }{
			{"destroy", "succeeded"}, {"update", "succeeded"}, {"update", "succeeded"}, {"update", "succeeded"},
		}, history)
	})
}

func TestInteropUpstreamRefusesAnUnfinishedStack(t *testing.T) {
	onSharedStores(t, func(t *testing.T, s *stack) {
		s.Program.Resources = testbed.Chain(testbed.Resources(3, testbed.Values{"password": testbed.Secret(secretText)}))
		s.killAt(testbed.Before(testbed.Create, "r2"), ours, "up")
		s.cancel()

		guard := s.object(s.CheckpointKey())
		for _, args := range [][]string{{"up"}, {"stack", "export"}} {
			assert.Contains(t, s.fail(upstream, args...).Output(), "unfinished-journal-v1", args)
		}
		assert.Equal(t, guard, s.object(s.CheckpointKey()))
		assert.Equal(t, []string{"r0", "r1"}, s.Provider.Names())

		s.recoverJournal()
		result := s.succeed(upstream, "up")
		assert.Equal(t, []string{"r0", "r1", "r2"}, s.Provider.Names(), "upstream should create only what was missing")
		assert.Empty(t, testbed.Audit(s.checkpoint(), s.Provider.Things(), result.Seen))
	})
}

func TestInteropEachLocksOutTheOther(t *testing.T) {
	t.Parallel()
	s := newStack(t, servers.S3)
	for i, turn := range []struct{ holder, other testbed.CLI }{{ours, upstream}, {upstream, ours}} {
		s.Program.Resources = testbed.Resources(1+i, nil)
		process, gate := s.startUntil(testbed.Before(testbed.Create), turn.holder, "up")
		// A guard is found before the lock is.
		assert.Regexp(t, "the stack is currently locked by|unfinished-journal-v1", s.fail(turn.other, "destroy").Output())
		gate.Open()
		require.NoError(t, process.Wait().Err())
		assert.Len(t, s.Provider.Things(), 1+i)
		assert.Empty(t, testbed.Audit(s.checkpoint(), s.Provider.Things(), process.Seen()))
	}
}
