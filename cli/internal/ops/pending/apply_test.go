package pending

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhereAnOperationEndsUp(t *testing.T) {
	const old = "web-0a0a0a0"
	withUser := func(w *world, name string) {
		w.has(name, old, named(old))
		w.has("user", "u", named("u")).Dependencies = []resource.URN{resource.URN(urnPrefix + name)}
		w.exists(drawn, named(drawn))
	}
	for name, c := range map[string]struct {
		want  []string
		stage func(*world)
	}{
		"a replacement": {[]string{"web " + old, "user u after web", "creating web"}, func(w *world) {
			withUser(w, "web")
			w.replacing("web", named(drawn))
		}},
		"a replacement after its delete": {[]string{"web " + drawn, "user u after web"}, func(w *world) {
			withUser(w, "web")
			w.state.Resources[1].PendingReplacement = true
			delete(w.things, old)
			w.replacing("web", named(drawn))
		}},
		"a replacement under a new name": {[]string{"former " + old, "user u after former", "creating web"}, func(w *world) {
			withUser(w, "former")
			w.replacing("web", named(drawn)).Aliases = []resource.URN{urnPrefix + "former"}
		}},
		"a replacement that needs a later resource": {[]string{"web " + old, "db db-77c01ab", "creating web"}, func(w *world) {
			w.has("web", old, named(old))
			withSibling(w)
			w.exists(drawn, named(drawn))
			w.replacing("web", named(drawn)).Dependencies = []resource.URN{urnPrefix + "db"}
		}},
		"a create that a later run repeated": {[]string{"web " + old, "user u after web", "creating web"}, func(w *world) {
			withUser(w, "web")
			w.creating("web", named(drawn))
		}},
		"two creates of one URN": {[]string{"web " + old, "creating web"}, func(w *world) {
			made(w, "web", old, named(old))
			made(w, "web", drawn, named(drawn))
		}},
		"a create whose dependency has gone": {[]string{"web " + drawn}, func(w *world) {
			w.exists(drawn, named(drawn))
			w.creating("web", named(drawn)).Dependencies = []resource.URN{urnPrefix + "gone"}
		}},
		"deletes": {[]string{"kept k"}, func(w *world) {
			w.has("kept", "k", named("k"))
			w.pends(apitype.OperationTypeDeleting, w.state.Resources[1])
			w.pends(apitype.OperationTypeDeleting, *w.has("gone", "g", named("g")))
			delete(w.things, "g")
		}},
		"a delete before a replacement": {[]string{"web " + old + " to replace", "user u after web"}, func(w *world) {
			withUser(w, "web")
			w.pends(apitype.OperationTypeDeleting, w.state.Resources[1])
			delete(w.things, old)
		}},
		"a delete, seen with another account's credentials": {[]string{"kept k", "gone g", "deleting gone g"}, func(w *world) {
			w.has("kept", "k", named("k"))
			w.pends(apitype.OperationTypeDeleting, *w.has("gone", "g", named("g")))
			clear(w.things)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.stage(w)
			_, after := w.resolve()
			assert.ElementsMatch(t, c.want, outline(after))
		})
	}
}

func TestASecretStaysSecretWhereverTheProviderPutsIt(t *testing.T) {
	w := newWorld(t)
	w.creating("web", named(drawn, "env", values{"a": secret("the-first"), "b": secret("the-second")}, "user", secret("admin"), "role", "admin"))
	w.onRead = func(r plugin.ReadRequest) (values, error) {
		if r.ID != drawn {
			return nil, nil
		}
		marked := resource.MakeSecret(resource.NewProperty("the-first")).V
		return named(drawn, "env", values{"a": marked, "b": "the-second"}, "copies", []any{"the-second"}, "role", "admin"), nil
	}
	_, after := w.resolve()
	require.Len(t, after.Resources, 2)
	stored, err := json.Marshal(after)
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "the-")
	assert.Equal(t, "admin", after.Resources[1].Inputs["role"], "what was plain is no secret")
}

func TestAPendingUpdateIsRefreshed(t *testing.T) {
	w := newWorld(t)
	w.has("web", "w", named("w"))
	w.pends(apitype.OperationTypeUpdating, thing("web", named("w", "size", 2.0)))
	w.exists("w", named("w", "size", 2.0))
	_, after := w.resolve()
	assert.Equal(t, []string{"web w"}, outline(after))
	assert.EqualValues(t, 2, after.Resources[1].Outputs["size"])
}

func TestAdoptingKeepsOptionsAndSecrets(t *testing.T) {
	w := newWorld(t)
	pending := w.creating("web", named(drawn, "password", secret("the-password")))
	pending.Protect, pending.RetainOnDelete, pending.AdditionalSecretOutputs = true, true, []resource.PropertyKey{"token"}
	w.exists(drawn, named(drawn, "password", "the-password", "token", "the-token", "address", "10.0.0.1"))
	_, after := w.resolve()
	state := after.Resources[1]
	assert.True(t, state.Protect && state.RetainOnDelete)
	assert.Equal(t, "10.0.0.1", state.Outputs["address"])
	assert.Contains(t, state.Outputs, "token")
	stored, err := json.Marshal(after)
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "the-")
}

func TestAdoptByID(t *testing.T) {
	stage := func() *world {
		w := newWorld(t)
		w.has("db", "i-0", named("db"))
		made(w, "a", "i-1", named("a"))
		made(w, "b", "i-2", named("b"))
		return w
	}
	for want, pairs := range map[string][]Pair{
		"has no pending create":        {{"db", "i-1"}},
		"the provider does not find":   {{"a", "i-1"}, {"b", "i-9"}},
		"the state has it as":          {{"a", "i-0"}},
		"it is also given for":         {{"a", "i-1"}, {"b", "i-1"}},
		"another id is given for the":  {{"a", "i-1"}, {"a", "i-2"}},
		"id for " + urnPrefix + "a is": {{"a", " "}},
	} {
		findings, err := stage().open().Adopt(t.Context(), pairs)
		assert.ErrorContains(t, err, want)
		assert.Len(t, findings, len(pairs)-1)
	}

	w := stage()
	w.exists("i-1", named("a", "size", 5.0))
	session := w.open()
	findings, err := session.Adopt(t.Context(), []Pair{{urnPrefix + "a", "i-1"}, {"a", "i-1 "}})
	require.NoError(t, err)
	assert.Contains(t, Explain(findings), "differs in size")
	after := w.apply(session, findings)
	assert.Equal(t, []string{"db i-0", "a i-1", "creating b"}, outline(after))
	assert.EqualValues(t, 5, after.Resources[2].Inputs["size"], "the next update must see the difference")
}

func TestAClaimThatIsNotAdoptedIsACreateAgain(t *testing.T) {
	w := newWorld(t)
	w.pends("importing", thing("claimed", nil)).ID = "i-1"
	w.pends("importing", thing("imported", nil)).ImportID = "i-2"
	assert.Equal(t, []Pair{{urnPrefix + "claimed", "i-1"}}, Claimed(&w.state))
	assert.Equal(t, []string{"creating claimed", "importing imported"}, outline(w.apply(w.open(), nil)))
}

func TestClear(t *testing.T) {
	w := newWorld(t)
	w.creating("a", nil)
	w.creating("b", nil)
	w.creating("b", nil).URN = "urn:pulumi:dev::p::cloud:index:Other::b"
	after, cleared, err := Clear(&w.state, []string{"a", urnPrefix + "b"})
	require.NoError(t, err)
	assert.Len(t, cleared, 2)
	assert.Equal(t, w.state.PendingOperations[2:], after.PendingOperations)
	_, _, err = Clear(&w.state, []string{"b"})
	assert.ErrorContains(t, err, "is the name of several")
}
