package replay

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const rebuilt = `{"version":1,"kind":7}`

func aliasOf(name string) string { return `,"aliases":["` + prefix + name + `"]` }

func id(id string) string { return `,"custom":true,"id":"` + id + `"` }

func dependsOn(name string) string { return `,"dependencies":["` + prefix + name + `"]` }

func names(result Result) (names []string) {
	for _, state := range result.Deployment.Resources {
		names = append(names, string(state.URN[len(prefix):]))
	}
	return names
}

func text(t *testing.T, result Result) string {
	deployment := *result.Deployment
	deployment.Manifest.Time = time.Time{}
	data, err := json.Marshal([]any{deployment, result.Steps, result.Features})
	require.NoError(t, err)
	return string(data)
}

func TestPeekAndLaterRecordsLeaveEachOtherAlone(t *testing.T) {
	records := []string{
		success(1, state("user", dependsOn("old")+`,"propertyDependencies":{"p":["`+prefix+`old"]},"replaceWith":["`+prefix+`old"]`)),
		`{"version":1,"kind":9,"snippets":[{"uuid":"u","references":{"r":"` + prefix + `old"}}]}`,
		`{"version":1,"kind":0,"operationID":2,"operation":{"type":"creating","resource":` + state("first", "") + `}}`,
		success(2, state("first", aliasOf("old")+`,"sourcePosition":"main.go#1"`)),
		// The alias passes to another resource, so references that a peek had followed would now be wrong.
		`{"version":1,"kind":1,"operationID":3,"removeNew":2,"state":` + state("second", aliasOf("old")) + `}`,
		`{"version":1,"kind":1,"operationID":4,"deleteNew":1}`,
		rebuilt,
		success(5, state("last", "")),
	}
	r := start(t)
	var peeks []Result
	for _, record := range records {
		require.NoError(t, r.AddStored([][]byte{[]byte(record)}))
		peek, err := r.Peek()
		require.NoError(t, err)
		peeks = append(peeks, peek)
	}
	final, err := r.Finish()
	require.NoError(t, err)

	assert.Equal(t, text(t, replayed(t, records...)), text(t, final))
	for i, peek := range peeks {
		assert.Equal(t, text(t, replayed(t, records[:i+1]...)), text(t, peek), "after record %d", i+1)
	}
	assert.Equal(t, []resource.URN{prefix + "first"}, peeks[3].Deployment.Resources[0].Dependencies)
	assert.Equal(t, "main.go#1", peeks[3].Deployment.Resources[1].SourcePosition)
	assert.Equal(t, []resource.URN{prefix + "second"}, final.Deployment.Resources[1].Dependencies)
}

func TestAStateThatUpstreamCannotNormalizeIsKept(t *testing.T) {
	const provider = "urn:pulumi:dev::p::pulumi:providers:a::p"
	for name, c := range map[string]struct{ first, second, problem string }{
		"a shared alias":                 {aliasOf("old") + id("1"), aliasOf("old") + id("2"), "have the same alias"},
		"a malformed provider reference": {"", `,"provider":"nonsense"`, "failed to parse provider reference"},
		"an alias of a provider":         {`,"aliases":["` + provider + `"]`, `,"provider":"` + provider + `::id"`, "provider reference"},
	} {
		for _, between := range []string{`{"version":1,"kind":2}`, rebuilt} {
			result := replayed(t, success(1, state("a", c.first)), success(2, state("b", c.second)), between, success(3, state("c", "")))
			require.ErrorContains(t, result.Integrity, c.problem, name)
			assert.Equal(t, result.Integrity.Error(), result.Deployment.Metadata.IntegrityErrorMetadata.Error, name)
			assert.ElementsMatch(t, []string{"a", "b", "c", "base"}, names(result), name)
			assert.NotContains(t, text(t, result), "aliases", name)
			assert.NotContains(t, text(t, result), "hidden", name)
		}
	}
}

func TestOtherAliasesAreFollowedBesideASharedOne(t *testing.T) {
	result := replayed(t, success(1, state("a", aliasOf("old"))), success(2, state("b", aliasOf("old"))),
		success(3, state("c", aliasOf("other"))), success(4, state("user", `,"dependencies":["`+prefix+`old","`+prefix+`other"]`)))
	assert.Equal(t, []resource.URN{prefix + "a", prefix + "c"}, result.Deployment.Resources[2].Dependencies)
}

func TestASharedAliasLeavesOneRecordOfOneResource(t *testing.T) {
	claims := []string{
		success(1, state("a", aliasOf("old")+id("1"))), success(2, state("b", aliasOf("old")+id("1"))),
		success(3, state("user", dependsOn("b"))),
	}
	result := replayed(t, claims...)
	assert.Equal(t, []string{"a", "user", "base"}, names(result))
	assert.Equal(t, []resource.URN{prefix + "a"}, result.Deployment.Resources[1].Dependencies)

	result = replayed(t, claims[0], claims[1],
		`{"version":1,"kind":0,"operationID":3,"operation":{"type":"updating","resource":`+state("b", "")+`}}`,
		`{"version":1,"kind":1,"operationID":3,"removeNew":2,"state":`+state("b", aliasOf("old")+id("1"))+`}`)
	assert.Equal(t, []string{"b", "base"}, names(result), "the one that was updated stays")
}

func TestAStateThatPanicsTheCheckIsKept(t *testing.T) {
	result := replayed(t, success(1, `{"urn":"bad","type":"a:b:C"}`), success(2, state("child", `,"parent":"bad"`)))
	require.Error(t, result.Integrity)
	assert.Len(t, result.Deployment.Resources, 3)
}

func TestOnlyFinishedStepsOfRealResourcesAreChanges(t *testing.T) {
	assert.True(t, Step{Outcome: Done, URN: prefix + "a"}.IsChange())
	assert.False(t, Step{Outcome: Pending, URN: prefix + "a"}.IsChange())
	assert.False(t, Step{Outcome: Done, URN: "urn:pulumi:dev::p::pulumi:pulumi:Stack::p-dev"}.IsChange())
	assert.False(t, Step{Outcome: Done, URN: "urn:pulumi:dev::p::a:b:C$pulumi:providers:a::eu"}.IsChange())
}
