package resume_test

import (
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/heal/search"
)

// doomed has "site" in its state as `adopt --to-delete` leaves it, and a program that asks for that name again.
func doomed(t *testing.T) *world {
	w := newWorld(t, thingType, db, web(values{"name": "site", "size": 1}))
	w.heals()
	site := &w.state.Resources[slices.IndexFunc(w.state.Resources, func(r apitype.ResourceV3) bool { return r.ID == "site" })]
	site.Delete, site.InitErrors = true, []string{search.Leftover}
	w.program[1].inputs["size"] = 2
	return w
}

func TestALeftoverWithWhichTheProgramClashesIsTakenBack(t *testing.T) {
	w := doomed(t)
	w.heals()
	assert.EqualValues(t, 2, w.thing("web")["size"])
	assert.NotContains(t, w.calls, "delete")
}

func TestALeftoverIsSparedForAnotherProviderOfItsCloud(t *testing.T) {
	w := doomed(t)
	w.overwrites, w.program[1].provider = true, "explicit"
	w.heals()
	assert.NotContains(t, w.calls, "delete")
}

func TestARunThatFailsLeavesNoMarkOnWhatItTookBack(t *testing.T) {
	w := doomed(t)
	w.things["taken"] = values{}
	w.program = append(w.program, wanted{name: "clashing", inputs: values{"name": "taken"}})
	_, err := w.up()
	require.Error(t, err)
	assert.Len(t, w.held(), 2)
	assert.False(t, w.resource("web").Delete)
}
