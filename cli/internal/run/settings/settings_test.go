package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func load(t *testing.T, variables map[string]string) (Settings, error) {
	for _, name := range []string{
		JournalingVar, LockTimeoutVar, LockLeaseVar, StoreTimeoutVar, RescueDirVar, launcherVar, PendingCreatesVar, PendingWaitVar,
		OlderCommitsVar, EmptyReferencesVar, HoldPassVar, "PULUMI_DISABLE_JOURNALING", "PULUMI_SKIP_CHECKPOINTS",
	} {
		t.Setenv(name, variables[name])
	}
	return Load()
}

func TestDefaults(t *testing.T) {
	s, err := load(t, nil)
	require.NoError(t, err)
	assert.Equal(t, Settings{
		OffBecause: JournalingVar + " is not true", LockLease: time.Minute, StoreTimeout: 10 * time.Minute, PendingWait: 5 * time.Second,
		OlderCommits: RefuseIfQueued, EmptyReferences: []string{},
	}, s)
}

func TestValuesAsEnvFilesLeaveThem(t *testing.T) {
	s, err := load(t, map[string]string{
		JournalingVar: "'True'", LockTimeoutVar: "10 min\r", LockLeaseVar: ` "90S" `, RescueDirVar: "\"/my rescues\"\r",
		StoreTimeoutVar: "1 hour", PendingCreatesVar: "'Adopt'\r", PendingWaitVar: "0",
		OlderCommitsVar: "Allow ", EmptyReferencesVar: "net/dev, net/prod\r",
	})
	require.NoError(t, err)
	assert.Equal(t, Settings{
		LockTimeout: 10 * time.Minute, LockLease: 90 * time.Second, StoreTimeout: time.Hour, RescueDir: "/my rescues", PendingCreates: Adopt,
		OlderCommits: Allow, EmptyReferences: []string{"net/dev", "net/prod"},
	}, s)
}

func TestTheSwitch(t *testing.T) {
	for want, texts := range map[bool][]string{true: {"true", "TRUE", "1", "yes", "On"}, false: {"false", "0", "NO", "off", " "}} {
		for _, text := range texts {
			s, err := load(t, map[string]string{JournalingVar: text})
			require.NoError(t, err)
			assert.Equal(t, want, s.Journaling(), text)
		}
	}
}

func TestOnlyUpstreamsSwitchForJournalsTurnsJournalingOff(t *testing.T) {
	for name, want := range map[string]string{"PULUMI_DISABLE_JOURNALING": "PULUMI_DISABLE_JOURNALING is set", "PULUMI_SKIP_CHECKPOINTS": ""} {
		s, err := load(t, map[string]string{JournalingVar: "true", name: "true"})
		require.NoError(t, err)
		assert.Equal(t, want, s.OffBecause)
	}
}

func TestNonsenseNamesItsVariable(t *testing.T) {
	for name, texts := range map[string][]string{
		JournalingVar: {"ture", "2"}, LockTimeoutVar: {"600", "-1m", "forever"}, LockLeaseVar: {"0", "999ms", "25h"},
	} {
		for _, text := range texts {
			_, err := load(t, map[string]string{name: text})
			assert.ErrorContains(t, err, name+` is "`+text+`": use `)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "250ms": 250 * time.Millisecond, "1h30m": 90 * time.Minute, "1 hour 30 mins": 90 * time.Minute,
		"1.5H": 90 * time.Minute, "30d": 720 * time.Hour, "2 weeks": 336 * time.Hour,
	} {
		got, err := ParseDuration(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "5", "m", "1h30", "3 months", "1e3s", "1,5h", "-5s", "99999w"} {
		_, err := ParseDuration(text)
		assert.Error(t, err, text)
	}
}
