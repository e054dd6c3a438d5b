package resume_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

const awsType = "aws:index:Thing"

func TestTheWrongAccountIsNoProofOfAbsence(t *testing.T) {
	w := newWorld(t, thingType, db, web(nil))
	w.kill("web", landed)
	theirs := w.things
	w.things = map[string]values{}
	w.stops("check its credentials")
	w.things = theirs
	w.heals()
}

func TestTheWrongAccountDropsNoResourceOfAPendingDelete(t *testing.T) {
	w := newWorld(t, thingType, db, web(nil))
	w.heals()
	held := w.held()
	w.program = w.program[:1]
	w.kill("web", landed)
	w.program, w.things = append(w.program, web(nil)), map[string]values{}
	for range 2 { // A delete there would succeed.
		outcome, err := w.up()
		require.Error(t, err)
		assert.Len(t, outcome.Unseen, 1)
		assert.Equal(t, held, w.held())
		assert.Contains(t, w.resource("web").InitErrors, search.InterruptedDelete)
		w.program = w.program[:1]
	}
}

func TestAProviderOfAnotherAccountSettlesNothing(t *testing.T) {
	w := newWorld(t, thingType, db, web(nil))
	w.kill("web", landed)
	w.things, w.program[1].provider = map[string]values{}, "elsewhere"
	outcome, err := w.up()
	require.NoError(t, err)
	require.Len(t, outcome.Leftovers, 1)
	assert.NotEqual(t, outcome.Leftovers[0].Create.Inputs["name"].V, w.thing("web")["name"])
}

func TestWhatARunMakesInTheWrongAccountProvesNothing(t *testing.T) {
	other := wanted{name: "other"}
	for _, programs := range [][2][]wanted{{{db, other}, {db, other}}, {{db, other, web(nil)}, {db, other, web(nil)}}, {{other}, {other, web(nil)}}} {
		w := newWorld(t, thingType, db, web(nil))
		w.kill("web", landed)
		w.things = map[string]values{}
		for _, w.program = range programs {
			outcome, _ := w.up()
			require.Len(t, slices.Concat(outcome.Stops, outcome.Leftovers), 1)
			require.Len(t, w.state.PendingOperations, 1)
		}
	}
}

func TestARunThatDeletesAllElseStillKnowsItsAccount(t *testing.T) {
	w := newWorld(t, thingType, web(values{"fixed": "blue"}))
	w.heals()
	w.program[0] = web(values{"fixed": "green"})
	w.onDelete = func() { w.victim = "web" }
	w.kill("nothing yet", landed)
	w.onDelete, w.program[0] = nil, web(values{"fixed": "blue"})
	w.heals()
}

func TestTheWrongAccountDoesNotDropTheOnlyResourceOfAPendingUpdate(t *testing.T) {
	w := newWorld(t, thingType, web(values{"access": "private"}))
	w.heals()
	held := w.held()
	w.program[0].inputs["access"] = "public"
	w.kill("web", landed)
	w.things = map[string]values{}
	outcome, err := w.up()
	require.Error(t, err)
	assert.Len(t, outcome.Unseen, 1)
	assert.Equal(t, held, w.held())
	assert.Empty(t, w.things)
}

func TestATwinInTheWrongAccountIsNoMatch(t *testing.T) {
	w := newWorld(t, thingType, db, web(values{"name": "site"}))
	w.kill("web", landed)
	w.things, w.options.TakesMatches = map[string]values{"site": w.things["site"]}, true
	assert.Nil(t, w.stops("check its credentials").Stops[0].Found)
}

func TestInAStackWithNoResourceTheEnvironmentTellsTheAccount(t *testing.T) {
	for _, lands := range []bool{true, false} {
		t.Setenv("AWS_PROFILE", "prod")
		w := newWorld(t, awsType, web(nil))
		if w.kill("web", landed); !lands {
			clear(w.things)
		}
		theirs := w.things
		w.things = map[string]values{}
		for _, profile := range []string{"dev", ""} {
			t.Setenv("AWS_PROFILE", profile)
			assert.True(t, w.stops("profile prod").Stops[0].IsBlind)
		}
		t.Setenv("AWS_PROFILE", "prod")
		w.things = theirs
		w.heals()
	}
}

func TestWhatIsFoundIsTakenWhateverTheEnvironmentSays(t *testing.T) {
	t.Setenv("AWS_PROFILE", "ci")
	w := newWorld(t, awsType, web(nil))
	w.kill("web", landed)
	t.Setenv("AWS_PROFILE", "laptop")
	w.heals()
}

func TestARunThatWasKilledInTheWrongAccountKeepsItsRecordAndBlocksNone(t *testing.T) {
	t.Setenv("AWS_PROFILE", "prod")
	w := newWorld(t, awsType, db)
	w.heals()
	t.Setenv("AWS_PROFILE", "dev")
	w.program = append(w.program, web(nil))
	w.kill("web", w.lost)
	t.Setenv("AWS_PROFILE", "prod")
	outcome, err := w.up()
	require.NoError(t, err)
	require.Len(t, outcome.Leftovers, 1)
	assert.Contains(t, strings.Join(outcome.Leftovers[0].Evidence, "\n"), "profile dev")
	assert.Len(t, w.held(), 2)

	_, err = w.up()
	require.NoError(t, err)
	assert.Len(t, w.state.PendingOperations, 1)
}

func TestAResourceThatTheKilledRunFoundGoneIsNoWitness(t *testing.T) {
	w := newWorld(t, thingType, db)
	w.heals()
	w.things, w.refreshes, w.program = map[string]values{}, true, []wanted{web(nil)}
	w.kill("web", w.lost)
	w.refreshes = false
	w.heals()
}

func TestARetryInTheWrongAccountStopsAsTheFirstTryDid(t *testing.T) {
	t.Setenv("AWS_PROFILE", "prod")
	w := newWorld(t, awsType, web(nil))
	w.kill("web", landed)
	t.Setenv("AWS_PROFILE", "dev")
	w.things, w.program = map[string]values{}, []wanted{db, web(nil)}
	_, err := w.up()
	require.Error(t, err)
	require.Len(t, w.held(), 1)
	w.stops("profile prod")
}

func TestTwinsOfEverythingAreNoMatchWhereTheEnvironmentDiffers(t *testing.T) {
	t.Setenv("AWS_PROFILE", "prod")
	w := newWorld(t, awsType, wanted{name: "db", inputs: values{"name": "db"}}, web(values{"name": "site"}))
	w.kill("web", landed)
	t.Setenv("AWS_PROFILE", "dev")
	w.options.TakesMatches = true
	w.stops("profile prod")
}

func TestAPendingUpdateIsNotRepeatedOnATwin(t *testing.T) {
	w := newWorld(t, thingType, web(values{"name": "site", "access": "private"}))
	w.onCreate = func(thing values) values { thing["arn"] = "arn:prod:site"; return nil }
	w.heals()
	w.program[0].inputs["access"] = "public"
	w.kill("web", landed)
	w.things["site"] = values{"name": "site", "access": "theirs", "arn": "arn:dev:site"}
	outcome, err := w.up()
	require.Error(t, err)
	assert.Len(t, outcome.Unseen, 1)
	assert.Equal(t, "theirs", w.things["site"]["access"])
}

func TestARefreshBelievesThatEverythingIsGone(t *testing.T) {
	w := newWorld(t, thingType, db, web(values{"access": "private"}))
	w.heals()
	w.program[1].inputs["access"] = "public"
	w.kill("web", landed)
	w.things, w.refreshes = map[string]values{}, true
	w.heals()
}
