package resume_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/resume"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

const thingType = "cloud:index:Thing"

func web(inputs values) wanted { return wanted{name: "web", inputs: inputs} }

var db = wanted{name: "db"}

func nameless(values, string) {}

func listable(kind string) values {
	return values{"resources": values{kind: values{"listInputs": values{}}}}
}

// opaque has ids that the cloud assigns, and no names.
func opaque(t *testing.T, program ...wanted) *world {
	w := newWorld(t, thingType, program...)
	w.check, w.idOf = nameless, w.assigned
	return w
}

func TestARunWithNothingPendingMakesNoExtraCall(t *testing.T) {
	w := newWorld(t, thingType, web(nil))
	w.heals()
	assert.Equal(t, []string{"check", "create"}, w.calls)
	assert.NotContains(t, w.resource("web").Outputs, "__intent")
	w.heals()
	assert.Equal(t, []string{"check", "diff"}, w.calls)
}

func TestACreateKeepsItsNameThroughAnyNumberOfKills(t *testing.T) {
	w := newWorld(t, thingType, web(values{"policy": "open"}))
	var names []string
	w.kill("web", func(id string) { names = append(names, id); w.lost(id) })
	w.kill("web", func(id string) { names = append(names, id); delete(w.things[id], "policy") })
	w.kill("web", func(id string) { names = append(names, id); delete(w.things[id], "policy") })
	w.heals()
	assert.Equal(t, w.held(), slices.Compact(names))
	assert.Equal(t, "open", w.thing("web")["policy"])
}

func TestAHalfMadeResourceIsFinishedWhoeverDiffs(t *testing.T) {
	for _, leavesDiffs := range []bool{false, true} {
		w := newWorld(t, thingType, web(values{"policy": "private"}))
		w.leavesDiffs = leavesDiffs
		w.kill("web", func(id string) { delete(w.things[id], "policy") })
		w.heals()
		assert.Equal(t, "private", w.thing("web")["policy"])
		assert.NotContains(t, w.calls, "create")
	}
}

func TestAfterAClashItLooksAgain(t *testing.T) {
	w := newWorld(t, thingType, web(nil))
	w.kill("web", landed)
	w.onRead = func(plugin.ReadRequest) (*plugin.ReadResponse, error) {
		if slices.Contains(w.calls, "create") {
			return nil, nil
		}
		return shown("", nil), nil
	}
	w.heals()
	assert.Contains(t, w.calls, "create")
}

func TestAReplacementThatIsRevertedLeavesBoth(t *testing.T) {
	w := newWorld(t, thingType, web(values{"fixed": "blue"}))
	w.heals()
	original := w.held()
	w.program[0].inputs["fixed"] = "green"
	w.kill("web", landed)
	w.program[0].inputs["fixed"] = "blue"
	for _, mayRead := range []bool{true, false} {
		outcome, err := w.up()
		require.NoError(t, err)
		require.Len(t, outcome.Leftovers, 1)
		assert.Equal(t, search.Own, outcome.Leftovers[0].Verdict)
		assert.NotContains(t, original, string(outcome.Leftovers[0].Found.ID))
		assert.Equal(t, mayRead, slices.Contains(w.calls, "read"), "only the first run looks for a leftover")
		assert.Equal(t, original, w.held())
		assert.Len(t, w.things, 2)
	}

	w.program[0].inputs["fixed"] = "green"
	w.heals()
	assert.NotContains(t, w.calls, "create")
}

func TestALeftoverThatMadeNothingIsDropped(t *testing.T) {
	w := newWorld(t, thingType, db, web(nil))
	w.kill("web", w.lost)
	w.program = w.program[:1]
	w.heals()
}

func TestAChangedProgramUpdatesWhatItCanAndLeavesWhatItCannot(t *testing.T) {
	w := newWorld(t, thingType, web(values{"size": 1, "fixed": "a"}))
	w.kill("web", landed)
	killed := w.state
	w.program[0].inputs["size"] = 2
	w.heals()
	assert.EqualValues(t, 2, w.thing("web")["size"])

	w.state, w.program[0].inputs["fixed"] = killed, "b"
	outcome, err := w.up()
	require.NoError(t, err)
	assert.Len(t, outcome.Leftovers, 1)
	assert.Equal(t, "b", w.thing("web")["fixed"])
	assert.Len(t, w.things, 2)
}

func TestAFixedNameIsNeverTakenUnasked(t *testing.T) {
	w := newWorld(t, thingType, web(values{"name": "web-7dc859f"})) // It has just the shape of a generated one.
	w.kill("web", landed)
	w.stops("may be older")
	w.options.TakesMatches = true
	w.heals()
}

func TestAFixedNameThatOverwritesIsRepeated(t *testing.T) {
	w := newWorld(t, thingType, web(values{"name": "site"}))
	w.overwrites = true
	w.kill("web", landed)
	w.heals()
	assert.Contains(t, w.calls, "create")
}

func TestWhatAnotherCLILeftIsOursOnlyByTheProvidersMark(t *testing.T) {
	for _, isMarked := range []bool{false, true} {
		w := newWorld(t, thingType, web(nil))
		w.check = func(inputs values, drawn string) {
			if inputs["name"] = drawn; isMarked {
				inputs["__defaults"] = []any{"name"}
			}
		}
		w.kill("web", landed)
		w.state.PendingOperations[0].Resource.Outputs = nil
		if isMarked {
			w.heals()
		} else {
			w.stops("may be older")
		}
	}
}

func TestADefaultIsNoGeneratedName(t *testing.T) {
	w := newWorld(t, thingType, web(nil))
	w.check = func(inputs values, _ string) { inputs["name"] = "web-default" }
	w.kill("web", landed)
	w.stops("may be older")
}

func TestWithNoWayToSearchItStopsUntilAPersonAnswers(t *testing.T) {
	w := opaque(t, web(values{"size": "large"}))
	w.kill("web", landed)
	w.options.DryRun = true
	outcome, err := w.up()
	require.NoError(t, err)
	require.Len(t, outcome.Stops, 1)

	w.options.DryRun = false
	w.stops("no way to search")
	w.options.Answers = map[int]resume.Answer{outcome.Stops[0].Number(): {ID: "res-9"}}
	w.stops("does not find it")
	w.options.Answers = map[int]resume.Answer{outcome.Stops[0].Number(): {ID: resource.ID(w.ids()[0])}}
	w.heals()
}

func TestACreateThatRunsHaveGonePastBlocksNone(t *testing.T) {
	w := opaque(t, db, web(nil))
	w.kill("web", w.lost)
	for _, program := range [][]wanted{{db}, {db, web(nil)}, {db, web(values{"fixed": "new"})}} {
		w.program = program
		outcome, err := w.up()
		require.NoError(t, err)
		assert.Len(t, outcome.Leftovers, 1)
		assert.Len(t, w.state.PendingOperations, 1)
	}
}

func TestARepeatOnTrustKeepsTheRecordIfTheIDWasAssigned(t *testing.T) {
	w := newWorld(t, thingType, web(nil))
	w.idOf = w.assigned
	w.kill("web", w.lost)
	outcome, err := w.up()
	require.NoError(t, err)
	assert.Len(t, outcome.Leftovers, 1)
}

func TestACompleteSearchIsMadeAgainAsTheRunEnds(t *testing.T) {
	for _, landsLate := range []bool{false, true} {
		w := opaque(t, web(values{"size": "large"}))
		w.schema, w.things["theirs"] = listable(thingType), values{"size": "small"}
		w.kill("web", w.lost)
		if !landsLate {
			w.heals("theirs")
			continue
		}
		w.onCreate = func(values) values { w.things["late"] = values{"size": "large"}; return nil }
		outcome, err := w.up()
		require.NoError(t, err)
		require.Len(t, outcome.Leftovers, 1)
		assert.EqualValues(t, "late", outcome.Leftovers[0].Found.ID)
	}
}

func TestOnlyAMatchBeneathAParentOfTheSameRunIsOurs(t *testing.T) {
	for _, isParentOlder := range []bool{false, true} {
		w := opaque(t, wanted{name: "db", inputs: values{"size": "huge"}})
		w.schema = listable(thingType)
		if isParentOlder {
			w.heals()
		}
		w.program = append(w.program, web(values{"parent": "@db", "size": "large"}))
		w.kill("web", func(id string) { delete(w.things[id], "size") })
		if isParentOlder {
			w.stops("does not show size")
		} else {
			w.heals()
			assert.Equal(t, "large", w.thing("web")["size"])
		}
	}
}

func TestAnOutputThatOnlyCreateGivesIsNeverSeenEmpty(t *testing.T) {
	w := newWorld(t, thingType, web(nil), wanted{name: "user", inputs: values{"token": "@web.token"}})
	w.schema = values{"resources": values{thingType: values{"properties": values{"token": values{}}}}}
	w.onCreate = func(thing values) values { return values{"token": "token of " + thing["name"].(string)} }
	w.kill("web", landed)
	outcome, err := w.up()
	require.Error(t, err)
	assert.Len(t, outcome.Unusable, 1)
	assert.True(t, w.resource("web").Taint)
	assert.Len(t, w.things, 1)

	w.heals()
	assert.Equal(t, "token of "+string(w.resource("web").ID), w.thing("user")["token"])
}

func TestASecretStaysOneWhereverReadPutsIt(t *testing.T) {
	w := newWorld(t, thingType, web(values{"password": &resource.Secret{Element: resource.NewProperty("hunter2")}}))
	w.kill("web", func(id string) { w.things[id]["copies"] = []any{"hunter2"} })
	w.heals()
	stored, err := json.Marshal(w.state)
	require.NoError(t, err)
	assert.Contains(t, string(stored), "copies")
	assert.NotContains(t, string(stored), "hunter2")
}

func TestAnUpdateThatIsRevertedIsUndone(t *testing.T) {
	for name, onRead := range map[string]func(plugin.ReadRequest) (*plugin.ReadResponse, error){
		"read":     nil,
		"not read": func(plugin.ReadRequest) (*plugin.ReadResponse, error) { return nil, errors.New("expired") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, thingType, web(values{"access": "private"}))
			w.heals()
			w.program[0].inputs["access"] = "public"
			w.kill("web", landed)
			w.program[0].inputs["access"], w.onRead = "private", onRead
			w.heals()
			assert.Contains(t, w.calls, "update")
			if assert.Empty(t, w.resource("web").InitErrors); onRead == nil {
				assert.Equal(t, "private", w.thing("web")["access"])
			}
		})
	}
}

func TestADeleteThatIsRevertedIsUndone(t *testing.T) {
	for _, isSlow := range []bool{false, true} {
		w := newWorld(t, thingType, db, web(nil))
		w.heals()
		w.program = w.program[:1]
		reads := 0
		w.kill("web", func(id string) {
			w.onRead = func(r plugin.ReadRequest) (*plugin.ReadResponse, error) {
				if reads++; isSlow && string(r.ID) == id && reads < 3 {
					return shown(r.ID, values{"status": "DELETING"}), nil
				}
				return nil, nil
			}
		})
		w.program = append(w.program, web(nil))
		w.heals()
	}
}

func TestAReplacedResourceThatIsGoneIsNotDeletedAgain(t *testing.T) {
	w := newWorld(t, thingType, db, web(values{"fixed": "blue"}))
	w.heals()
	old := w.resource("web").ID
	w.program[1] = web(values{"fixed": "green"})
	w.onDelete = func() { w.victim = "web" }
	w.kill("nothing yet", landed)
	require.Nil(t, w.things[string(old)])
	w.onDelete = nil
	w.heals()
	assert.NotContains(t, w.calls, "delete")
}

func TestAFixedNameThatIsRevertedAndAskedForAgainStopsWithAdvice(t *testing.T) {
	w := newWorld(t, thingType, db, web(values{"name": "site"}))
	w.kill("web", landed)
	w.program = w.program[:1]
	_, err := w.up()
	require.NoError(t, err)
	w.program = append(w.program, web(values{"name": "site"}))
	w.stops("site is there")
}

func TestACreateFollowsTheProgramToAnotherProviderOfItsCloud(t *testing.T) {
	for _, others := range [][]wanted{nil, {db}} {
		w := newWorld(t, thingType, append(others, web(nil))...)
		w.kill("web", landed)
		w.program[len(others)].provider = "explicit"
		w.heals()
		assert.NotContains(t, w.calls, "create")
	}
}
