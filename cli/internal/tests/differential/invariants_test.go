package differential

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	lt "github.com/pulumi/pulumi/pkg/v3/engine/lifecycletest/framework"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/asset"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// deployed returns a stack on which a program has run. Each run of these tests is also compared at every point.
func deployed(t *testing.T, p program) (*testStack, *cloud, *outcome) {
	s, c := newStack(t, apitype.TypedDeployment{}), &cloud{}
	return s, c, s.must(c.up(p))
}

func named(t *testing.T, deployment *apitype.DeploymentV3, name string) apitype.ResourceV3 {
	i := slices.IndexFunc(deployment.Resources, func(state apitype.ResourceV3) bool { return state.URN.Name() == name })
	require.GreaterOrEqual(t, i, 0, "the state has no %s", name)
	return deployment.Resources[i]
}

func TestChangedSecretsManagerIsReadableAtEveryPoint(t *testing.T) {
	p := program{{name: "a", inputs: props("v", secret("a"))}, {name: "b", inputs: props("v", secret("b"))}}
	s, c, first := deployed(t, p)
	s.key, c.quirks = keyed{key: "second"}, map[string]quirk{"a": drifted}
	refresh := c.up(p)
	refresh.op = engine.Refresh
	refresh.options.Targets = deploy.NewUrnTargetsFromUrns([]resource.URN{named(t, first.Deployment, "a").URN})
	out := s.must(refresh)
	for _, state := range append(out.crashes, out.TypedDeployment) {
		_, err := decrypted(state)
		require.NoError(t, err)
	}
	assert.JSONEq(t, `"second"`, string(out.Deployment.SecretsProviders.State))
}

func TestUpWithRefreshKeepsReferencesToAliases(t *testing.T) {
	family := func(name, formerly string) program {
		return program{
			{name: name, formerly: formerly, kind: componentType},
			{name: "between"},
			{name: "child", parent: name, dependsOn: []string{name}},
		}
	}
	s, c, _ := deployed(t, family("old", ""))
	up := c.up(family("new", "old"))
	up.options.Refresh = true
	for _, state := range s.must(up).crashes {
		child := named(t, state.Deployment, "child")
		require.NotEmpty(t, child.Parent)
		require.Equal(t, []resource.URN{child.Parent}, child.Dependencies)
	}
}

func TestReplaceWithAndViewOfFollowAliases(t *testing.T) {
	p := func(name, formerly string) program {
		return program{{name: name, formerly: formerly, inputs: props("viewed", true)}, {name: "b", replaceWith: name}}
	}
	s, c, _ := deployed(t, p("old", ""))
	out := s.must(c.up(p("new", "old")))
	for _, state := range out.crashes {
		assert.True(t, has(state.Deployment, named(t, state.Deployment, "b").ReplaceWith[0]))
		assert.True(t, has(state.Deployment, named(t, state.Deployment, "view-of-id-1").ViewOf))
	}
}

func TestImportThenUpdateOnAStackThatWasNeverUpdated(t *testing.T) {
	d := declared{name: "a", inputs: props("zone", "a", "size", "b")}
	d.options.ImportID = "imported"
	_, _, out := deployed(t, program{d})
	require.Positive(t, out.seen["end import"])
	assert.Equal(t, "b", named(t, out.Deployment, "a").Inputs["size"])
}

func TestImportCommand(t *testing.T) {
	s, c, _ := deployed(t, program{{name: "a"}})
	c.quirks = map[string]quirk{"bad": fails}
	r := c.up(nil)
	r.op = lt.ImportOp([]deploy.Import{{Type: thingType, Name: "good", ID: "1"}, {Type: thingType, Name: "bad", ID: "2"}})
	out := s.do(r)
	require.Error(t, out.engineErr)
	assert.EqualValues(t, "1", named(t, out.Deployment, "good").ID)
}

func TestProvidersAddedToAnOldState(t *testing.T) {
	urn := resource.NewURN(stackName, projectName, "", thingType, "a")
	s := newStack(t, apitype.TypedDeployment{Deployment: &apitype.DeploymentV3{
		Resources: []apitype.ResourceV3{{URN: urn, Type: thingType, Custom: true, ID: "old"}},
	}})
	out := s.must((&cloud{}).up(program{{name: "b"}, {name: "a"}}))
	require.Positive(t, out.seen["write"])
	assert.NotEmpty(t, named(t, out.Deployment, "a").Provider)
}

func TestRefreshThatRenumbersTheBaseDifferently(t *testing.T) {
	p := program{{name: "a", inputs: props("viewed", true)}, {name: "b"}}
	s, c, _ := deployed(t, p)
	c.quirks = map[string]quirk{"a": viewFails}
	up := c.up(p)
	up.options.Refresh, up.faulty = true, true
	// The engine drops the view from its base although the view's step failed.
	assert.Len(t, s.do(up).Deployment.Resources, 3)
}

func TestByteStringSurvivesARunThatDoesNotTouchIt(t *testing.T) {
	_, c, first := deployed(t, program{{name: "a"}})
	first.Version, first.Features = apitype.DeploymentSchemaVersionLatest, []string{"byteString"}
	out := newStack(t, first.TypedDeployment).must(c.up(program{{name: "a"}, {name: "b"}}))
	for _, state := range append(out.crashes, out.TypedDeployment) {
		assert.Equal(t, first.Features, state.Features)
	}
}

func TestUnchangedResourcesCostAlmostNothing(t *testing.T) {
	var p program
	for i := range 10 {
		p = append(p, declared{name: fmt.Sprint("r", i), inputs: props("text", strings.Repeat("x", 4096), "v", secret(""))})
	}
	s, c, _ := deployed(t, p)
	out := s.must(c.up(p))
	assert.Zero(t, out.seen["acknowledged"]-1, "only the test's own flush may reach the store")
	assert.Less(t, len(bytes.Join(out.records, nil)), 150*(len(p)+1))
}

func TestAnElidedEntryThatDiffersIsExact(t *testing.T) {
	file := func(path string) property.Map {
		return props("file", property.New(&asset.Asset{Sig: asset.AssetSig, Hash: "same", Path: path}))
	}
	for name, edit := range map[string]func(*declared){
		"secret output":   func(d *declared) { d.options.AdditionalSecretOutputs = []resource.PropertyKey{"address"} },
		"source position": func(d *declared) { d.options.SourcePosition = "file:///main.go#7" },
		"asset path":      func(d *declared) { d.inputs = file("moved") },
		"null":            func(d *declared) { d.inputs = d.inputs.Set("absent", property.New(property.Null)) },
	} {
		t.Run(name, func(t *testing.T) {
			d := declared{name: "a", inputs: file("first")}
			s, c, before := deployed(t, program{d})
			edit(&d)
			after := s.must(c.up(program{d}))
			assert.Equal(t, 1, c.changes)
			assert.Error(t, identical(before.TypedDeployment, after.TypedDeployment), "the edit changed nothing")
		})
	}
}

// everyKind is a program before and after an edit that makes the engine send each kind of entry.
func everyKind() (before, after program) {
	hidden := props("v", secret(""))
	before = program{
		{name: "component", kind: componentType}, {name: "child", parent: "component", inputs: hidden},
		{name: "same", inputs: hidden}, {name: "updated", inputs: hidden.Set("viewed", property.New(true))},
		{name: "replaced", inputs: hidden}, {name: "deleted", inputs: props("viewed", true)},
	}
	after = program{
		{name: "component", kind: componentType, migrates: [2]string{"child", "moved"}, outputs: props("o", 1.0)},
		{name: "moved", parent: "component", inputs: hidden}, before[2],
		{name: "updated", inputs: before[3].inputs.Set("v", secret("2")), dependsOn: []string{"same"}},
		{name: "replaced", inputs: hidden.Set("zone", property.New("b"))},
		{name: "created", inputs: hidden.Set("viewed", property.New(true))}, {name: "extended", kind: extensionType},
	}
	return before, after
}

// requireNothingLost checks that the commit has just the resources that exist, and nothing pending.
func requireNothingLost(t *testing.T, c *cloud, out *outcome) {
	t.Helper()
	require.NoError(t, out.Integrity)
	for _, op := range out.Deployment.PendingOperations {
		// When its owner's result is refused, the engine never reports a view's. That one is rightly left pending.
		require.NotEmpty(t, op.Resource.ViewOf, "a refused intent must be forgotten: %s", op.Resource.URN)
	}
	saved := map[resource.ID]bool{}
	for _, state := range out.Deployment.Resources {
		if strings.HasPrefix(string(state.ID), "id-") {
			saved[state.ID] = true
		}
	}
	require.Equal(t, c.live, saved)
	_, err := decrypted(out.TypedDeployment)
	require.NoError(t, err)
}

// forEachFault repeats an update under --continue-on-error, with a fault at each point in turn until there is none left.
func forEachFault(t *testing.T, inject func(s *testStack, r *run, at int)) {
	before, after := everyKind()
	for at := 1; ; at++ {
		s, c := newStack(t, apitype.TypedDeployment{}), &cloud{}
		first, up := c.up(before), c.up(after)
		first.faulty, up.faulty, up.options.ContinueOnError, up.options.Refresh = true, true, true, true
		s.must(first)
		inject(s, &up, at)
		t.Log("fault at", at)
		out := s.do(up)
		requireNothingLost(t, c, out)
		if out.recorderErr == nil && out.engineErr == nil {
			require.Greater(t, at, 5)
			return
		}
	}
}

func TestJournalErrorsNeitherPanicNorHangNorLose(t *testing.T) {
	t.Parallel()
	forEachFault(t, func(_ *testStack, r *run, at int) { r.failAt = at })
}

func TestStoppedRunLosesNothing(t *testing.T) {
	t.Parallel()
	forEachFault(t, func(_ *testStack, r *run, at int) {
		var asked atomic.Int64
		r.mayBegin = func() error {
			if asked.Add(1) >= int64(at) {
				return errStorage
			}
			return nil
		}
	})
}

func TestEncryptionFailureLosesNoResource(t *testing.T) {
	t.Parallel()
	for name, lasts := range map[string]int64{"once": 1, "for good": 1 << 30} {
		t.Run(name, func(t *testing.T) {
			forEachFault(t, func(s *testStack, _ *run, at int) {
				var calls atomic.Int64
				s.key.broken = func() bool {
					since := calls.Add(1) - int64(at)
					return since >= 0 && since < lasts
				}
			})
		})
	}
}
