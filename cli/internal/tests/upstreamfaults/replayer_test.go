package upstreamfaults

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type entry = apitype.JournalEntry

func urn(name string) resource.URN { return resource.NewURN("dev", "project", "", "a:b:C", name) }

func urns(name string) []resource.URN { return []resource.URN{urn(name)} }

func state(name string, aliases ...resource.URN) apitype.ResourceV3 {
	return apitype.ResourceV3{URN: urn(name), Type: "a:b:C", Aliases: aliases}
}

func holding(states ...apitype.ResourceV3) *apitype.DeploymentV3 {
	return &apitype.DeploymentV3{Resources: states}
}

func made(operation int64, s apitype.ResourceV3) entry {
	return entry{Kind: apitype.JournalEntryKindSuccess, OperationID: operation, State: &s}
}

// renamed puts "new" in the place of the base's first resource, "old".
func renamed() entry {
	e := made(1, state("new", urn("old")))
	e.RemoveOld = new(int64(0))
	return e
}

var refreshed = entry{Kind: apitype.JournalEntryKindRefreshSuccess}

func tryReplay(base *apitype.DeploymentV3, entries ...entry) (deployment *apitype.DeploymentV3, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	replayer := backend.NewJournalReplayer(base)
	for _, e := range entries {
		e.Version = 1
		if err := replayer.Add(e); err != nil {
			return nil, err
		}
	}
	typed, err := replayer.GenerateDeployment()
	return typed.Deployment, err
}

func replay(t *testing.T, base *apitype.DeploymentV3, entries ...entry) *apitype.DeploymentV3 {
	t.Helper()
	deployment, err := tryReplay(base, entries...)
	require.NoError(t, err, fixed)
	return deployment
}

func TestUpstreamStillPrunesAliasedReferencesAfterARefresh(t *testing.T) {
	child := state("child")
	child.Parent = urn("old")
	require.Equal(t, urn("new"), replay(t, holding(state("old"), child), renamed()).Resources[1].Parent)
	rebuilt := entry{Kind: apitype.JournalEntryKindRebuiltBaseState}
	assert.Empty(t, replay(t, holding(state("old"), child), refreshed, rebuilt, renamed()).Resources[1].Parent, fixed)
}

func TestUpstreamStillIgnoresAliasesInReplaceWith(t *testing.T) {
	other := state("other")
	other.ReplaceWith = urns("old")
	assert.Equal(t, urns("old"), replay(t, holding(state("old"), other), renamed()).Resources[1].ReplaceWith, fixed)
}

func TestUpstreamStillRewritesTheBaseInPlace(t *testing.T) {
	other := state("other")
	other.Dependencies = urns("old")
	replay(t, holding(state("old"), other), renamed())
	assert.Equal(t, urns("new"), other.Dependencies, fixed)
}

func TestUpstreamStillGivesNoStateIfOneDoesNotNormalize(t *testing.T) {
	_, err := tryReplay(holding(), made(1, state("a", urn("old"))), made(2, state("b", urn("old"))))
	assert.Error(t, err, fixed)
	malformed := state("a", urn("old"))
	malformed.Provider = "no reference"
	_, err = tryReplay(holding(), made(1, malformed))
	assert.Error(t, err, fixed)
}

func TestUpstreamStillTakesAnUnknownOperationForTheFirst(t *testing.T) {
	removal := entry{Kind: apitype.JournalEntryKindSuccess, OperationID: 3, RemoveNew: new(int64(99))}
	left := replay(t, holding(), made(1, state("a")), made(2, state("b")), removal).Resources
	assert.Equal(t, []apitype.ResourceV3{state("b")}, left, fixed)
}

func TestUpstreamStillTakesAMissingStateForADelete(t *testing.T) {
	unchanged := entry{Kind: apitype.JournalEntryKindSuccess, RemoveOld: new(int64(0))}
	assert.Empty(t, replay(t, holding(state("a")), unchanged).Resources, fixed)
}

func TestUpstreamStillKeepsAParentThatComesLater(t *testing.T) {
	child := state("child")
	child.Parent = urn("parent")
	assert.Error(t, snapshot.VerifyIntegrity(replay(t, holding(child, state("parent")), refreshed)), fixed)
}

func TestUpstreamStillShufflesPendingOperations(t *testing.T) {
	var begun []entry
	for i := range 50 {
		operation := &apitype.OperationV2{Resource: state(fmt.Sprint(i)), Type: apitype.OperationTypeCreating}
		begun = append(begun, entry{Kind: apitype.JournalEntryKindBegin, OperationID: int64(i), Operation: operation})
	}
	var firsts []resource.URN
	for range 50 {
		firsts = append(firsts, replay(t, holding(), begun...).PendingOperations[0].Resource.URN)
	}
	assert.Greater(t, len(slices.Compact(firsts)), 1, fixed)
}

func TestUpstreamStillKeepsUnusedExtensions(t *testing.T) {
	base := &apitype.DeploymentV3{Extensions: map[apitype.ExtensionRef]apitype.Extension{"unused": {}}}
	assert.NotEmpty(t, replay(t, base).Extensions, fixed)
}

func TestUpstreamStillLosesSnippetsToANewBase(t *testing.T) {
	set := entry{Kind: apitype.JournalEntryKindSnippets, Snippets: make([]apitype.SnippetV1, 1)}
	require.Len(t, replay(t, holding(), set).Snippets, 1)
	assert.Empty(t, replay(t, holding(), set, entry{Kind: apitype.JournalEntryKindWrite, NewSnapshot: holding()}).Snippets, fixed)
}

func TestUpstreamStillForgetsThatTheBaseNeedsByteStrings(t *testing.T) {
	secretive := state("a")
	secretive.Outputs = map[string]any{"bytes": map[string]any{resource.SigKey: resource.SecretSig, "ciphertext": "opaque"}}
	typed, err := backend.NewJournalReplayer(holding(secretive)).GenerateDeployment()
	require.NoError(t, err)
	assert.Empty(t, typed.Features, fixed)
}
